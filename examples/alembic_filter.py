"""Keeps what gridindex generates out of Alembic's autogenerate.

In env.py, pass include_object=gridindex_filter(connection) to context.configure.
"""

from typing import Any, Callable

from sqlalchemy import text

GENERATED_TABLES = """
    SELECT relname FROM pg_class JOIN pg_trigger ON tgrelid = pg_class.oid
    WHERE tgfoid = to_regproc('gridindex_internal.refuse_write')
    UNION SELECT 'spatial_ref_sys'
"""
CONVERTED_TABLES = """
    SELECT cell.relname, parent.relname
    FROM pg_inherits JOIN pg_class parent ON parent.oid = inhparent
                     JOIN pg_class cell ON cell.oid = inhrelid
    WHERE pg_get_partkeydef(parent.oid) LIKE '%cell_key(%'
"""


def gridindex_filter(connection: Any) -> Callable[..., bool]:
    cells = dict(connection.execute(text(CONVERTED_TABLES)).all())
    generated = {*connection.scalars(text(GENERATED_TABLES)), *cells}
    converted = set(cells.values())

    def include(item: Any, name: str, kind: str, reflected: bool, other: Any) -> bool:
        if kind == "table":
            return name not in generated
        if kind == "index" and item.table.name in converted:
            # Its keys look like plain indexes, so keep those that it has.
            return not reflected and not (item.unique and other is not None)
        return True

    return include

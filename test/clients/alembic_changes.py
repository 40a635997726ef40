"""Prints what Alembic's autogenerate proposes, before and after models change."""

import json
import sys

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from geoalchemy2 import Geometry
from sqlalchemy import Column, Index, Integer, MetaData, Table, Text, create_engine

sys.path.append("examples")
from alembic_filter import gridindex_filter  # noqa: E402

metadata = MetaData()
tables = [
    Table(name, metadata,
          Column("id", Integer, primary_key=True),
          Column("name", Text, unique=True),
          Column("code", Text, unique=True, index=True),
          Column("kind", Text, index=True),
          Column("geom", Geometry("POINT", 4326, spatial_index=name != "wells")))
    for name in ("lamps", "posts", "wells")
]


def proposals(connection):
    options = {"include_object": gridindex_filter(connection), "compare_type": True}
    context = MigrationContext.configure(connection, opts=options)
    changes = compare_metadata(context, metadata)
    return sorted(f"{c[0]} {getattr(c[-1], 'name', c[-1])}" for c in changes)


with create_engine("postgresql+psycopg2://", future=True).begin() as connection:
    metadata.create_all(connection)
    connection.exec_driver_sql("""
        CREATE EXTENSION IF NOT EXISTS gridindex;
        INSERT INTO posts (geom)
        SELECT ST_Point(n, n, 4326) FROM generate_series(1, 9) n;
        SELECT grid_partition('lamps', 2, 2), word_index('lamps', 'name');
        SELECT grid_convert('posts', 2);
        SELECT grid_convert('wells', 2)""")
    unchanged = proposals(connection)

    connection.exec_driver_sql("CREATE TABLE old_cells ()")
    for table in tables[:2]:
        table.append_column(Column("height", Integer))
        Index(f"{table.name}_height", table.c.height)
    print(json.dumps([unchanged, proposals(connection)]))

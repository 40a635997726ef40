"""The entries of the GNU Collaborative International Dictionary of English."""

import functools
import gzip
import string
from pathlib import Path

from .database import Database

# Where Debian's dict-gcide puts them.
TEXT = Path("/usr/share/dictd/gcide.dict.dz")
INDEX = Path("/usr/share/dictd/gcide.index")

DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"


def index_number(digits: str) -> int:
    return functools.reduce(lambda n, digit: 64 * n + DIGITS.index(digit), digits, 0)


@functools.cache
def entries() -> list[tuple[int, str]]:
    """Numbered from 1.  Headwords that share an entry give it once."""
    if not TEXT.is_file():
        raise SystemExit(f"bench: {TEXT} is missing; install dict-gcide")
    text = gzip.decompress(TEXT.read_bytes())
    spans = set()
    for line in INDEX.read_text(errors="replace").splitlines():
        _, start, length = line.split("\t")
        spans.add((index_number(start), index_number(length)))
    return [(number, text[start:start + length].decode(errors="replace"))
            for number, (start, length) in enumerate(sorted(spans), 1)]


def create_table(db: Database, table: str, copies: int = 1) -> None:
    """A vacuumed table (id, body) with each entry that many times."""
    db.execute(f"CREATE TABLE {table} (id int, body text)")
    db.insert(table, entries())
    db.execute(f"""
        INSERT INTO {table}
        SELECT id + copy * {len(entries())}, body
        FROM generate_series(1, {copies - 1}) copy, {table} ORDER BY 1;
        ALTER TABLE {table} ADD PRIMARY KEY (id)""")
    db.execute(f"VACUUM (FREEZE, ANALYZE) {table}")

"""Writes to a table with a grid against writes to the same table without."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from ..database import Database
from ..harness import Bench, Contender

BASE_ROWS = 200_000
BULK_ROWS = 100_000
TRANSACTIONS = 2_000
LAYOUTS = [(7, 4), (32, 32)]
TARGET = 2.5

# Writes to the table of the given name.
Write = Callable[[str], None]


def create_table(db: Database, table: str, points: str) -> None:
    db.execute(f"""
        CREATE TABLE {table} AS SELECT * FROM {points} WHERE id <= {BASE_ROWS};
        ALTER TABLE {table} ADD PRIMARY KEY (id);
        CREATE INDEX ON {table} USING gist (geom)""")
    db.execute(f"VACUUM (FREEZE, ANALYZE) {table}")


def create_gridded(db: Database, table: str, points: str,
                   columns: int, rows: int) -> None:
    create_table(db, table, points)
    db.execute("SELECT grid_partition(%s, %s, %s)", table, columns, rows)


def check_and_drop(db: Database, table: str, expected: int) -> None:
    actual = db.value(f"SELECT count(*) FROM {table}")
    if actual != expected:
        raise SystemExit(f"bench: {table} has {actual} rows, not {expected}")
    if db.value("SELECT to_regclass(%s)", f"{table}_grid"):
        for problem, detail in db.rows("SELECT * FROM grid_verify(%s)", table):
            raise SystemExit(f"bench: {table}: {problem}: {detail}")
    db.execute(f"DROP TABLE {table}")


def side(db: Database, table: str, create: Write, write: Write,
         expected: int) -> Contender:
    """A contender whose every run starts on a newly made table."""
    def renew() -> None:
        check_and_drop(db, table, expected)
        create(table)

    create(table)
    return Contender(table, lambda: write(table), renew)


def race(bench: Bench, title: str, points: str, write: Write, added: int) -> None:
    db = bench.db
    tables: dict[str, Write] = {"no_grid": partial(create_table, db, points=points)}
    for columns, rows in LAYOUTS:
        tables[f"cells_{columns * rows}"] = partial(
            create_gridded, db, points=points, columns=columns, rows=rows)

    plain, *gridded = bench.compare(title, *(
        side(db, table, create, write, BASE_ROWS + added)
        for table, create in tables.items()))
    for (columns, rows), seconds in zip(LAYOUTS, gridded):
        bench.at_most(f"slowdown, {columns * rows:,} cells",
                      seconds / plain, TARGET, "x")
    db.execute(f"DROP TABLE {', '.join(tables)}")


def new_rows(points: str, count: int, after: int = BASE_ROWS) -> str:
    return f"SELECT * FROM {points} WHERE id > {after} AND id <= {after + count}"


def one_row_inserts(db: Database, table: str, rows: list[tuple[object, ...]]) -> None:
    for row in rows:
        db.execute(f"INSERT INTO {table} VALUES (%s, %s, %s, %s)", *row)


def one_row_updates(db: Database, table: str, rows: list[tuple[object, ...]]) -> None:
    for number, (*_, geom) in enumerate(rows):
        db.execute(f"UPDATE {table} SET geom = %s WHERE id = %s", geom, number + 1)


def one_row_deletes(db: Database, table: str) -> None:
    for number in range(TRANSACTIONS):
        db.execute(f"DELETE FROM {table} WHERE id = %s", number + 1)


def psql(command: str) -> None:
    subprocess.run(["psql", "-X", "-q", "-c", command], check=True)


@contextmanager
def copy_file(query: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.tsv")
        psql(f"\\copy ({query}) TO '{path}'")
        yield path


def run(bench: Bench) -> None:
    db = bench.db
    points = bench.layers.points(BASE_ROWS + BULK_ROWS)
    bulk = new_rows(points, BULK_ROWS)
    rows = db.rows(new_rows(points, TRANSACTIONS))

    race(bench, f"INSERT of {BULK_ROWS:,} points", points,
         lambda table: db.execute(f"INSERT INTO {table} {bulk}"), BULK_ROWS)
    with copy_file(bulk) as path:
        race(bench, f"COPY of {BULK_ROWS:,} points", points,
             lambda table: psql(f"\\copy {table} FROM '{path}'"), BULK_ROWS)
    race(bench, f"{TRANSACTIONS:,} transactions that insert a point", points,
         partial(one_row_inserts, db, rows=rows), TRANSACTIONS)
    race(bench, f"{TRANSACTIONS:,} transactions that move a point", points,
         partial(one_row_updates, db, rows=rows), 0)
    race(bench, f"{TRANSACTIONS:,} transactions that delete a point", points,
         partial(one_row_deletes, db), -TRANSACTIONS)

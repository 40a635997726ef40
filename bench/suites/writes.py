"""Writes to a table with a grid against writes to the same table without."""

import itertools
import subprocess
import tempfile
from collections.abc import Callable

from ..database import Database
from ..harness import Bench, Contender

BASE_ROWS = 200_000
BULK_ROWS = 100_000
TRANSACTIONS = 2_000
PLAIN = "no_grid"
GRIDDED = {"cells_28": (7, 4), "cells_1024": (32, 32)}
TARGET = 2.5

# Takes a table's name and the number of the round.
Write = Callable[[str, int], None]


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


def race(bench: Bench, title: str, write: Write) -> None:
    """Every table gets the same writes, so they stay equal as they grow."""
    def side(table: str) -> Contender:
        rounds = itertools.count()
        return Contender(table, lambda: write(table, next(rounds)))

    plain, *gridded = bench.compare(title, *map(side, [PLAIN, *GRIDDED]))
    for (columns, rows), seconds in zip(GRIDDED.values(), gridded):
        bench.at_most(f"slowdown, {columns * rows:,} cells",
                      seconds / plain, TARGET, "x")


def new_rows(points: str, count: int, after: int = BASE_ROWS) -> str:
    return f"SELECT * FROM {points} WHERE id > {after} AND id <= {after + count}"


def psql(command: str) -> None:
    subprocess.run(["psql", "-X", "-q", "-c", command], check=True)


def one_row_writes(bench: Bench, points: str) -> None:
    """Inserts points, moves them and deletes them again."""
    db = bench.db
    batches = [db.rows(new_rows(points, TRANSACTIONS, BASE_ROWS + n * TRANSACTIONS))
               for n in range(bench.runs)]

    def insert(table: str, number: int) -> None:
        for row in batches[number]:
            db.execute(f"INSERT INTO {table} VALUES (%s, %s, %s, %s)", *row)

    def move(table: str, number: int) -> None:
        for (key, *_), (*_, geom) in zip(batches[number], reversed(batches[number])):
            db.execute(f"UPDATE {table} SET geom = %s WHERE id = %s", geom, key)

    def delete(table: str, number: int) -> None:
        for key, *_ in batches[number]:
            db.execute(f"DELETE FROM {table} WHERE id = %s", key)

    for write in insert, move, delete:
        race(bench, f"{TRANSACTIONS:,} transactions that {write.__name__} a point",
             write)


def bulk_writes(bench: Bench, points: str) -> None:
    batches = [new_rows(points, BULK_ROWS, BASE_ROWS + n * BULK_ROWS)
               for n in range(2 * bench.runs)]
    race(bench, f"INSERT of {BULK_ROWS:,} points",
         lambda table, n: bench.db.execute(f"INSERT INTO {table} {batches[n]}"))

    with tempfile.TemporaryDirectory() as folder:
        for n, batch in enumerate(batches[bench.runs:]):
            psql(f"\\copy ({batch}) TO '{folder}/{n}'")
        race(bench, f"COPY of {BULK_ROWS:,} points",
             lambda table, n: psql(f"\\copy {table} FROM '{folder}/{n}'"))


def run(bench: Bench) -> None:
    final_rows = BASE_ROWS + 2 * bench.runs * BULK_ROWS
    points = bench.layers.points(final_rows)
    create_table(bench.db, PLAIN, points)
    for table, (columns, rows) in GRIDDED.items():
        create_gridded(bench.db, table, points, columns, rows)

    one_row_writes(bench, points)
    bulk_writes(bench, points)
    for table in PLAIN, *GRIDDED:
        check_and_drop(bench.db, table, final_rows)

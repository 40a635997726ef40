"""Memory of huge statements, and the cost of a write after a million others."""

from contextlib import closing
from functools import partial

from ..database import Database
from ..harness import Bench, Contender
from ..memory import PeakMemory
from .writes import BASE_ROWS, check_and_drop, create_gridded, new_rows

STATEMENT_ROWS = 5_000_000
WORK_MEM_MB = 16
# The log of changes and a batch of copies may each fill work_mem.
MEMORY_TARGET_MB = 2 * WORK_MEM_MB + 32

PAST_WRITES = 1_000_000
TIMED_WRITES = 20_000
WRITES_PER_VACUUM = 100_000
GROWTH_TARGET = 1.25


def measure_memory(bench: Bench, label: str, statement: str) -> None:
    # A used backend could hide growth in memory that it had freed and kept.
    with closing(Database()) as db:
        db.execute(f"SET work_mem = '{WORK_MEM_MB}MB'")
        db.execute("SELECT postgis_lib_version()")
        with PeakMemory(db.value("SELECT pg_backend_pid()")) as peak:
            db.execute(statement)
    bench.at_most(f"peak memory, {label}", peak.backend_megabytes,
                  MEMORY_TARGET_MB, "MB")


def huge_statements(bench: Bench, points: str) -> None:
    print(f"\n{STATEMENT_ROWS:,} rows a statement, work_mem = {WORK_MEM_MB}MB",
          flush=True)
    create_gridded(bench.db, "huge", points, 7, 4)
    measure_memory(bench, "INSERT",
                   f"INSERT INTO huge {new_rows(points, STATEMENT_ROWS)}")
    measure_memory(bench, "UPDATE",
                   f"UPDATE huge SET name = 'new' WHERE id > {BASE_ROWS}")
    measure_memory(bench, "DELETE", f"DELETE FROM huge WHERE id > {BASE_ROWS}")
    check_and_drop(bench.db, "huge", BASE_ROWS)


def move_points(db: Database, table: str, points: str, count: int) -> None:
    """One-row transactions, with no round trip or flush to hide their cost."""
    db.execute(f"""
        DO $$
        DECLARE
            moved int;
            place int;
        BEGIN
            FOR n IN 1 .. {count} LOOP
                SET LOCAL synchronous_commit = off;
                moved := 1 + floor(random() * {BASE_ROWS});
                place := 1 + floor(random() * {BASE_ROWS});
                UPDATE {table} SET geom = (SELECT geom FROM {points} WHERE id = place)
                WHERE id = moved;
                COMMIT;
            END LOOP;
        END $$""")


def cost_over_time(bench: Bench, points: str) -> None:
    db = bench.db
    tables = {"young": "a new grid", "aged": f"after {PAST_WRITES:,} writes"}
    for table in tables:
        create_gridded(db, table, points, 7, 4)
    db.execute("SELECT setseed(0.4)")
    for _ in range(PAST_WRITES // WRITES_PER_VACUUM):
        # In place of autovacuum, which the benchmark's cluster turns off.
        db.execute("VACUUM")
        move_points(db, "aged", points, WRITES_PER_VACUUM)

    young, aged = bench.compare(
        f"{TIMED_WRITES:,} transactions that move a point",
        *(Contender(label, partial(move_points, db, table, points, TIMED_WRITES))
          for table, label in tables.items()))
    bench.at_most("growth in cost", aged / young, GROWTH_TARGET, "x")
    for table in tables:
        check_and_drop(db, table, BASE_ROWS)


def run(bench: Bench) -> None:
    points = bench.layers.points(BASE_ROWS + STATEMENT_ROWS)
    huge_statements(bench, points)
    cost_over_time(bench, points)

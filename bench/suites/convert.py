"""A table partitioned in place, against the plain table with GiST."""

from ..database import Database
from ..harness import Bench, Contender
from . import build, windows, writes

POINT_COUNT = 2_000_000
CELL_COUNTS = (64, 1024)
BULK_ROWS = 100_000
PLAIN = "unconverted"


def copy_table(db: Database, source: str, table: str) -> None:
    db.execute(f"""
        DROP TABLE IF EXISTS {table};
        CREATE TABLE {table} AS TABLE {source};
        ALTER TABLE {table} ADD PRIMARY KEY (id)""")
    db.execute(f"VACUUM (FREEZE, ANALYZE) {table}")


def convert(db: Database, table: str, cells: int | None) -> None:
    db.execute("SELECT count(*) FROM grid_convert(%s, %s)", table, cells)


def conversion(bench: Bench, points: str) -> None:
    db = bench.db

    def check_and_undo() -> None:
        build.check_row_count(db, points, "converting")
        copy_table(db, points, "converting")

    copy_table(db, points, "converting")
    build.race(bench, f"Converting {POINT_COUNT:,} points, default cells",
               Contender("grid_convert", lambda: convert(db, "converting", None),
                         check_and_undo),
               build.plain_copy(db, points), target=1)
    db.execute("DROP TABLE converting")


def queries(bench: Bench, table: str, cells: int, boxes: list[str]) -> None:
    ratio = windows.race(
        bench, f"Windows of 20 rows, {cells:,} cells",
        [(windows.QUERY.format(table, box), windows.QUERY.format(PLAIN, box))
         for box in boxes])
    bench.at_most("time over the table's", ratio, 1.3, "x")
    windows.generic_plans(bench, table, PLAIN, cells, boxes)
    windows.nearest(bench, table, PLAIN, cells)


def inserts(bench: Bench, points: str, tables: dict[int, str]) -> None:
    batches = [writes.new_rows(points, BULK_ROWS, n * BULK_ROWS)
               for n in range(bench.runs)]

    def side(table: str) -> Contender:
        remaining = iter(batches)
        return Contender(table, lambda: bench.db.execute(f"""
            INSERT INTO {table}
            SELECT id + {POINT_COUNT}, name, country, ST_Translate(geom, 0.01, 0.01)
            FROM ({next(remaining)}) new"""))

    plain, *converted = bench.compare(f"INSERT of {BULK_ROWS:,} points",
                                      *map(side, [PLAIN, *tables.values()]))
    for (cells, table), seconds in zip(tables.items(), converted):
        build.check_row_count(bench.db, PLAIN, table)
        bench.at_most(f"slowdown, {cells:,} cells", seconds / plain, 2, "x")


def overflow(bench: Bench) -> None:
    db = bench.db
    copy_table(db, bench.layers.shorelines(), "shores")
    convert(db, "shores", None)
    print("\nShorelines, default cells", flush=True)
    bench.at_most("rows in the overflow cell", db.value("""
        SELECT 100 * coalesce(sum(record_count) FILTER (WHERE cell_id = 0), 0)::float8
               / sum(record_count)
        FROM shores_master"""), 2, "%")
    db.execute("DROP TABLE shores")


def run(bench: Bench) -> None:
    db = bench.db
    points = bench.layers.points(POINT_COUNT)
    overflow(bench)
    conversion(bench, points)

    copy_table(db, points, PLAIN)
    db.execute(f"CREATE INDEX ON {PLAIN} USING gist (geom)")
    boxes = windows.find_windows(db, PLAIN, 20)
    tables = {cells: f"converted_{cells}" for cells in CELL_COUNTS}
    for cells, table in tables.items():
        copy_table(db, points, table)
        convert(db, table, cells)
        db.execute("CHECKPOINT")
        queries(bench, table, cells, boxes)
    inserts(bench, points, tables)
    for table in PLAIN, *tables.values():
        db.execute(f"DROP TABLE {table}")

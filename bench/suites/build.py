"""grid_partition against a plain indexed copy and hand-written partitioning."""

from ..database import Database
from ..harness import Bench, Contender

POINT_COUNT = 2_000_000


def check_row_count(db: Database, source: str, result: str) -> None:
    expected, actual = db.rows(
        f"SELECT (SELECT count(*) FROM {source}), (SELECT count(*) FROM {result})")[0]
    if actual != expected:
        raise SystemExit(f"bench: {result} has {actual} rows, {source} {expected}")


def drop_table(db: Database, source: str, table: str) -> None:
    check_row_count(db, source, table)
    db.execute(f"DROP TABLE {table}")


def drop_grid(db: Database, source: str) -> None:
    check_row_count(db, source, f"{source}_grid")
    db.execute("SELECT grid_drop(%s)", source)


def grid(db: Database, source: str, columns: int, rows: int) -> Contender:
    return Contender(
        "grid_partition",
        lambda: db.execute("SELECT grid_partition(%s, %s, %s)", source, columns, rows),
        lambda: drop_grid(db, source))


def plain_copy(db: Database, source: str) -> Contender:
    return Contender(
        "CREATE TABLE AS + primary key + GiST",
        lambda: db.execute(f"""
            CREATE TABLE plain AS SELECT * FROM {source};
            ALTER TABLE plain ADD PRIMARY KEY (id);
            CREATE INDEX ON plain USING gist (geom)"""),
        lambda: drop_table(db, source, "plain"))


def partition_by_hand(db: Database, source: str, columns: int, rows: int) -> None:
    """Good SQL for points: no empty partitions, and indexes after the load."""
    db.execute("BEGIN")
    x1, y1, x2, y2 = db.rows(f"""
        SELECT ST_XMin(box), ST_YMin(box), ST_XMax(box), ST_YMax(box)
        FROM (SELECT ST_Extent(geom) AS box FROM {source}) extent""")[0]
    cell = f"""
        (least(width_bucket(ST_Y(geom), {y1}, {y2}, {rows}), {rows}) - 1) * {columns}
        + least(width_bucket(ST_X(geom), {x1}, {x2}, {columns}), {columns})"""
    partitions = "".join(
        f"CREATE TABLE by_hand_{n} PARTITION OF by_hand FOR VALUES IN ({n});"
        for n, in db.rows(f"SELECT {cell} FROM {source} GROUP BY 1"))
    db.execute(f"""
        CREATE TABLE by_hand (LIKE {source}, cell_id int) PARTITION BY LIST (cell_id);
        {partitions}
        INSERT INTO by_hand SELECT *, {cell} FROM {source};
        ALTER TABLE by_hand ADD PRIMARY KEY (id, cell_id);
        CREATE INDEX ON by_hand USING gist (geom);
        COMMIT""")


def hand_written(db: Database, source: str, columns: int, rows: int) -> Contender:
    return Contender(
        "hand-written SQL partitioning",
        lambda: partition_by_hand(db, source, columns, rows),
        lambda: drop_table(db, source, "by_hand"))


def race(bench: Bench, title: str, ours: Contender, peer: Contender,
         target: float) -> None:
    our_seconds, peer_seconds = bench.compare(title, ours, peer)
    bench.at_least("speed-up", peer_seconds / our_seconds, target, "x")


def run(bench: Bench) -> None:
    db = bench.db
    points = bench.layers.points(POINT_COUNT)
    race(bench, f"{POINT_COUNT:,} points, 7 x 4",
         grid(db, points, 7, 4), plain_copy(db, points), target=3)
    race(bench, f"{POINT_COUNT:,} points, 32 x 32",
         grid(db, points, 32, 32), hand_written(db, points, 32, 32), target=2)

    lines = bench.layers.shorelines()
    race(bench, f"{db.value(f'SELECT count(*) FROM {lines}'):,} shorelines, 7 x 4",
         grid(db, lines, 7, 4), plain_copy(db, lines), target=2)

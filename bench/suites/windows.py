"""Queries on a table that has a grid, against the same table with only its indexes.

Each run opens new connections, which load nothing, and uses each window once.
"""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from ..database import Database
from ..harness import Bench
from ..sides import cpu_seconds

POINT_COUNT = 2_000_000
PLAIN = "table with GiST"
CLUSTERED = "the same, CLUSTERed"

Centre = tuple[float, float]

WINDOW = "SELECT count(*), sum(id) FROM {table} WHERE ST_Intersects(geom, {window})"
JOIN = """SELECT a.id, count(*) FROM admin1 a JOIN {table} p
          ON ST_Contains(a.geom, p.geom) GROUP BY 1 ORDER BY 1"""

# Martin prepares its query, and searches by the box of the tile and its margin.
MARTIN = """
    PREPARE tile (int, int, int) AS
    SELECT length(ST_AsMVT(tile, 'layer', 4096, 'geom')) > 0, count(*) FROM (
        SELECT ST_AsMVTGeom(ST_Transform(ST_CurveToLine(geom::geometry), 3857),
                            ST_TileEnvelope($1, $2, $3), 4096, 64, true) AS geom,
               id, name
        FROM {table}
        WHERE geom && ST_Expand(ST_Transform(ST_TileEnvelope($1, $2, $3), 4326),
                                360 / 64.0 / 2 ^ $1)) tile"""

# pg_tileserv sends the bounds as constants in a subquery, and has a limit.
TILESERV = """
    SELECT length(ST_AsMVT(tile, 'layer', 4096, 'geom')) > 0, count(*) FROM (
        SELECT ST_AsMVTGeom(ST_Transform(ST_Force2D(t.geom), 3857),
                            bounds.clip, 4096, 256) AS geom, id, name
        FROM {table} t, (SELECT ST_TileEnvelope({tile}) AS clip,
                                ST_TileEnvelope({tile}, margin => 0.0625) AS query
                        ) bounds
        WHERE ST_Intersects(t.geom, ST_Transform(bounds.query, 4326))
        LIMIT 50000) tile"""


@dataclass
class Race:
    """Queries round some of the rows, in which {table} stands for each side."""

    title: str
    query: Callable[[Centre], str]
    count: int
    target: float
    setup: str = "SELECT"


def square(centre: Centre, side: float) -> str:
    x, y, half = centre[0], centre[1], side / 2
    return f"ST_MakeEnvelope({x - half}, {y - half}, {x + half}, {y + half}, 4326)"


def window(side: float, more: str = "") -> Callable[[Centre], str]:
    return lambda centre: WINDOW.replace("{window}", square(centre, side)) + more


def circle(centre: Centre) -> str:
    return WINDOW.replace(
        "{window}", f"ST_Buffer(ST_Point({centre[0]}, {centre[1]}, 4326), 2)")


def tile_at(centre: Centre, zoom: int) -> str:
    latitude = math.radians(max(-85, min(85, centre[1])))
    across = min((centre[0] + 180) / 360, 0.999999)
    down = (1 - math.asinh(math.tan(latitude)) / math.pi) / 2
    return f"{zoom}, {int(across * 2**zoom)}, {int(down * 2**zoom)}"


def tile_races(layer: str, zoom: int, count: int) -> list[Race]:
    return [
        Race(f"Martin's tiles of {layer} at zoom {zoom}",
             lambda centre: f"EXECUTE tile({tile_at(centre, zoom)})",
             count, 0.9, MARTIN),
        Race(f"pg_tileserv's tiles of {layer} at zoom {zoom}",
             lambda centre: TILESERV.replace("{tile}", tile_at(centre, zoom)),
             count, 0.9)]


def centres(db: Database, table: str, count: int, turn: int) -> list[Centre]:
    """Rows from all over the table, and others in each turn."""
    rows = db.rows(f"""
        SELECT ST_XMin(geom), ST_YMin(geom) FROM {table}
        WHERE id IN (SELECT 1 + abs(hashint4(n)) %% (SELECT max(id) FROM {table})
                     FROM generate_series(%s + 1, %s) n)
        ORDER BY hashint4(id)""", turn * count, (turn + 1) * count)
    return [(x, y) for x, y in rows]


def clock_for(db: Database, cpu_time: bool) -> Callable[[], float]:
    if cpu_time:
        return partial(cpu_seconds, db.value("SELECT pg_backend_pid()"))
    return time.perf_counter


def run_once(race: Race, sides: Sequence[str], queries: list[str],
             cpu_time: bool) -> list[float]:
    """Each side's mean time.  They take turns, so that other load slows all alike."""
    seconds = [0.0] * len(sides)
    with ExitStack() as stack:
        connections = [stack.enter_context(closing(Database())) for _ in sides]
        for db, table in zip(connections, sides):
            # PostGIS takes long to load, and workers slow the table's middling windows.
            db.execute("""SELECT ST_Transform(ST_Point(0, 0, 4326), 3857);
                          SET max_parallel_workers_per_gather = 0; SET jit = off""")
            db.execute(race.setup.format(table=table))
        clocks = [clock_for(db, cpu_time) for db in connections]
        for number, query in enumerate(queries):
            answers = []
            for step in range(len(sides)):
                side = (number + step) % len(sides)
                start = clocks[side]()
                answers.append(connections[side].rows(query.format(table=sides[side])))
                seconds[side] += (clocks[side]() - start) / len(queries)
            if any(answer != answers[0] for answer in answers):
                raise SystemExit(f"bench: the sides disagree on {query}")
    return seconds


def run_races(bench: Bench, name: str, layer: str, races: Sequence[Race]) -> None:
    sides = {name: name, PLAIN: f"{layer}_plain", CLUSTERED: f"{layer}_clustered"}
    for race in races:
        if not bench.wants(race.title):
            continue
        runs = [run_once(race, list(sides.values()),
                         [race.query(centre) for centre
                          in centres(bench.db, layer, race.count, turn)],
                         bench.options.cpu_time)
                for turn in range(bench.runs)]
        print(f"\n{race.title}", flush=True)
        for label, seconds in zip(sides, zip(*runs)):
            bench.note(label, f"{statistics.median(seconds) * 1000:8.3f} ms")
        bench.at_least("speed over the table's",
                       statistics.median(run[1] / run[0] for run in runs),
                       race.target, "x")


def pages(bench: Bench, layer: str) -> None:
    """Pages that are read if the table is far larger than the cache, or else used."""
    db = bench.db
    size = float(db.value("""SELECT pg_total_relation_size(%s)::float8 /
                             pg_size_bytes(current_setting('shared_buffers'))""",
                          f"{layer}_plain"))
    kinds = ["Read"] if size >= 5 else ["Read", "Hit"]
    queries = [window(3)(centre) for centre in centres(db, layer, 100, 0)]
    print(f"\nPages for windows of 3 degrees, on {size:.1f} times shared_buffers")
    db.execute("SET max_parallel_workers_per_gather = 0")
    means = []
    for label, table in ((layer, layer), (PLAIN, f"{layer}_plain"),
                         (CLUSTERED, f"{layer}_clustered")):
        plans = [db.value("EXPLAIN (ANALYZE, BUFFERS, TIMING OFF, FORMAT JSON) "
                          + query.format(table=table))[0]["Plan"] for query in queries]
        means.append(statistics.mean(
            sum(plan[f"Shared {kind} Blocks"] for kind in kinds) for plan in plans))
        bench.note(label, f"{means[-1]:8.0f} pages {'read' if size >= 5 else 'used'}")
    db.execute("RESET max_parallel_workers_per_gather")
    bench.at_most("pages over the table's", means[0] / means[1], 0.1, "x")


def join(bench: Bench, layer: str) -> None:
    bench.layers.named("admin1")
    race = Race("Join to admin1, all with GridJoin", lambda _: JOIN, 1, 1.6,
                "LOAD 'gridindex'")
    run_races(bench, layer, layer, [race])


def make_sides(db: Database, layer: str, *indexes: str) -> None:
    """Give a layer two twins, and all three the same indexes."""
    if db.exists(f"{layer}_clustered"):
        return
    for table in (f"{layer}_plain", f"{layer}_clustered"):
        db.execute(f"""CREATE TABLE {table} AS TABLE {layer};
                       ALTER TABLE {table} ADD PRIMARY KEY (id)""")
    for table in (layer, f"{layer}_plain", f"{layer}_clustered"):
        for number, index in enumerate(("USING gist (geom)", *indexes)):
            db.execute(f"CREATE INDEX {table}_windows_{number} ON {table} {index}")
    db.execute(f"CLUSTER {layer}_clustered USING {layer}_clustered_windows_0")
    db.execute(f"VACUUM ANALYZE {layer}, {layer}_plain, {layer}_clustered")


def drop_sides(db: Database, layer: str) -> None:
    db.execute(f"""SELECT grid_drop('{layer}');
                   DROP TABLE {layer}_plain, {layer}_clustered;
                   DROP INDEX IF EXISTS {layer}_windows_0, {layer}_windows_1""")


def points(bench: Bench) -> None:
    db = bench.db
    layer = bench.layers.points(POINT_COUNT)
    make_sides(db, layer, "(country)")
    db.execute("SELECT grid_partition(%s, replace => true); CHECKPOINT", layer)
    rare = db.value(f"""SELECT country FROM {layer} GROUP BY 1
                        ORDER BY abs(count(*) - 150), 1 LIMIT 1""")
    run_races(bench, layer, layer, [
        Race("Windows of 1.2 degrees", window(1.2), 200, 3),
        Race("Windows of 12 degrees", window(12), 20, 5),
        Race("Circles of 4 degrees", circle, 40, 3),
        *tile_races("points", 8, 30), *tile_races("points", 13, 1000)])
    if bench.wants("Join to admin1"):
        join(bench, layer)
    if bench.wants("Pages"):
        pages(bench, layer)
    run_races(bench, f"{layer}_grid", layer, [
        Race("Windows of 1.2 degrees, on the view", window(1.2), 200, 3),
        Race("Lookups by key", lambda centre: "SELECT * FROM {table} WHERE id = "
             f"{hash(centre[0]) % POINT_COUNT}", 2000, 0.9),
        Race("Wide windows and a rare country", window(200, f" AND country = '{rare}'"),
             300, 0.9),
        Race("The 5 nearest", lambda centre: "SELECT id FROM {table} ORDER BY geom <-> "
             f"ST_Point({centre[0]}, {centre[1]}, 4326) LIMIT 5", 1000, 0.9)])

    tiny = Race("Tiny windows on 1,024 cells", window(0.02), 2000, 0.9)
    if bench.wants(tiny.title):
        db.execute("SELECT grid_partition(%s, cells => 1024, replace => true)", layer)
        run_races(bench, f"{layer}_grid", layer, [tiny])
    drop_sides(db, layer)


def lines(bench: Bench) -> None:
    layer = bench.layers.shorelines()
    races = [Race("Windows of 12 degrees on lines", window(12), 30, 2),
             *tile_races("lines", 7, 30), *tile_races("lines", 12, 1000)]
    if any(bench.wants(race.title) for race in races):
        make_sides(bench.db, layer)
        bench.db.execute("SELECT grid_partition(%s, replace => true)", layer)
        run_races(bench, layer, layer, races)
        drop_sides(bench.db, layer)


def run(bench: Bench) -> None:
    points(bench)
    lines(bench)

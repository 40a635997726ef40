"""GridJoin against PostGIS's default plan, PostGIS tuned by hand, and Shapely."""

import time
from dataclasses import dataclass
from typing import Any

from psycopg2.errors import QueryCanceled

from ..database import Database
from ..harness import Bench, Contender

try:
    import shapely  # type: ignore
    HAS_SHAPELY = int(shapely.__version__.split(".")[0]) >= 2
except ImportError:
    HAS_SHAPELY = False

POINTS = "points_2000000"
SERIAL = "SET LOCAL max_parallel_workers_per_gather = 0;"
POSTGIS = "SET LOCAL gridindex.enable_join = off;"
LOW_MEMORY = "SET LOCAL work_mem = '4MB';"

# Stand-ins for real layers: regions round some of the cities, and wavy lines.
SEEDED_REGIONS = """
SELECT (row_number() OVER ())::int AS id, ST_Segmentize(geom, {step}) AS geom
FROM ST_Dump((SELECT ST_VoronoiPolygons(ST_Collect(geom))
              FROM cities WHERE id <= {count}))
"""
SEEDED = {
    "countries": SEEDED_REGIONS.format(count=250, step=0.05),
    "admin1": SEEDED_REGIONS.format(count=4600, step=0.05),
    "rivers": """
        SELECT id, (SELECT ST_MakeLine(ST_Translate(geom, v / 100.0, sin(v / 5.0) / 10)
                                       ORDER BY v)
                    FROM generate_series(1, 200) v) AS geom
        FROM cities WHERE id <= 1500""",
}


@dataclass
class Join:
    many: str
    few: str
    # Speed-ups over the default plan, hand tuning and Shapely
    targets: tuple[float, float, float]
    distance: float | None = None
    grid_targets: tuple[float, float, float] | None = None

    @property
    def condition(self) -> str:
        if self.distance is None:
            return "ST_Intersects(b.geom, a.geom)"
        return f"ST_DWithin(b.geom, a.geom, {self.distance})"

    def query(self, many: str | None = None) -> str:
        return (f"SELECT count(*) FROM {many or self.many} a "
                f"JOIN {self.few} b ON {self.condition}")

    def hand_tunings(self) -> dict[str, str]:
        def probing(outer: str, inner: str) -> str:
            return (f"SELECT count(*) FROM {outer}, LATERAL "
                    f"(SELECT FROM {inner} WHERE {self.condition} OFFSET 0) pairs")

        tunings = {}
        if self.distance is None and self.many != self.few:
            # A pair counts once per piece, which spares the peer a DISTINCT.
            tunings["ST_Subdivide"] = probing(f"{self.few}_pieces b", f"{self.many} a")
        tunings[f"{self.few} outside"] = probing(f"{self.few} b", f"{self.many} a")
        tunings[f"{self.many} outside"] = probing(f"{self.many} a", f"{self.few} b")
        return tunings


JOINS = [
    Join(POINTS, "countries", (25, 4, 3), grid_targets=(50, 8, 6)),
    Join(POINTS, "admin1", (25, 4, 3), grid_targets=(50, 8, 6)),
    Join("shorelines", "admin1", (25, 3, 2)),
    Join(POINTS, "cities", (25, 4, 1.2), distance=0.01),
    Join("rivers", "admin1", (8, 2, 1)),
    Join("admin1", "admin1", (8, 2, 1)),
]


def prepare(bench: Bench) -> None:
    db = bench.db
    bench.layers.shorelines()
    bench.layers.points(2_000_000)
    for table, rows in SEEDED.items():
        db.execute(f"CREATE TABLE IF NOT EXISTS {table} AS {rows}")
    for table in ("countries", "admin1"):
        db.execute(f"CREATE TABLE {table}_pieces AS "
                   f"SELECT id, ST_Subdivide(geom, 64) AS geom FROM {table}")
    for table in (POINTS, "cities", "shorelines", *SEEDED):
        db.execute(f"CREATE INDEX {table}_peer ON {table} USING gist (geom)")
    db.execute("SELECT grid_partition(%s, 7, 4)", POINTS)
    db.execute("VACUUM (FREEZE, ANALYZE)")


def clean_up(db: Database) -> None:
    db.execute("SELECT grid_drop(%s)", POINTS)
    db.execute("DROP TABLE countries_pieces, admin1_pieces")
    for table in (POINTS, "cities", "shorelines", *SEEDED):
        db.execute(f"DROP INDEX {table}_peer")


def contender(db: Database, label: str, sql: str, repeats: int = 1) -> Contender:
    return Contender(label, lambda: db.execute(sql), repeats=repeats)


def shapely_contender(db: Database, join: Join) -> Contender:
    """The shapes are in memory beforehand.  Those of the query get prepared."""
    def load(table: str) -> Any:
        rows = db.rows(f"SELECT ST_AsBinary(geom) FROM {table}")
        return shapely.from_wkb([bytes(row[0]) for row in rows])

    indexed, queries = load(join.many), load(join.few)
    predicate = "intersects" if join.distance is None else "dwithin"
    return Contender("Shapely", lambda: shapely.STRtree(indexed).query(
        queries, predicate=predicate, distance=join.distance))


def time_postgis(db: Database, sql: str, limit: float) -> float | None:
    """The seconds of one run, or None if it was stopped at the limit."""
    start = time.perf_counter()
    timeout = f"SET LOCAL statement_timeout = {int(limit * 1000) + 1};"
    try:
        db.execute(POSTGIS + timeout + sql)
    except QueryCanceled:
        return None
    return time.perf_counter() - start


def judge_postgis(bench: Bench, peer: str, queries: dict[str, str],
                  ours: dict[str, tuple[float, float]]) -> None:
    """`ours` has the seconds and the target of each of our variants."""
    best = 1.02 * max(seconds * target for seconds, target in ours.values())
    bound = ", more than"
    for label, sql in queries.items():
        taken = time_postgis(bench.db, sql, best)
        bench.note(label, f"{taken or best:8.2f} s   {'' if taken else 'stopped'}")
        if taken:
            best, bound = min(best, taken), ""
    for name, (seconds, target) in ours.items():
        bench.at_least(f"{name} over {peer}{bound}", best / seconds, target, "x")


def measure(bench: Bench, join: Join) -> None:
    db = bench.db
    variants = {"table": (join.query(), join.targets)}
    if join.grid_targets:
        variants["grid"] = (join.query(f"{join.many}_grid"), join.grid_targets)
    contenders = [contender(db, "table, 4 MB", SERIAL + LOW_MEMORY + join.query())]
    for name, (sql, _) in variants.items():
        contenders += [contender(db, name, SERIAL + sql),
                       contender(db, f"{name}, with workers", sql)]
    if HAS_SHAPELY:
        contenders.append(shapely_contender(db, join))

    pairs = {db.value(sql) for sql, _ in variants.values()}
    pairs.add(db.value(LOW_MEMORY + join.query()))
    if len(pairs) > 1:
        raise SystemExit(f"bench: the counts of {join.query()} differ: {pairs}")
    title = f"{join.many} x {join.few}, {pairs.pop():,} pairs"
    medians = bench.compare(title, *contenders)
    seconds = {each.label: median for each, median in zip(contenders, medians)}

    bench.at_most("time at 4 MB over 64 MB",
                  seconds["table, 4 MB"] / seconds["table"], 2, "x")
    judge_postgis(bench, "default",
                  {"PostGIS's default plan, with workers": join.query()},
                  {name: (seconds[f"{name}, with workers"], targets[0])
                   for name, (_, targets) in variants.items()})
    judge_postgis(bench, "hand tuning",
                  {label: SERIAL + sql for label, sql in join.hand_tunings().items()},
                  {name: (seconds[name], targets[1])
                   for name, (_, targets) in variants.items()})
    for name, (_, targets) in variants.items() if HAS_SHAPELY else ():
        bench.at_least(f"{name} over Shapely",
                       seconds["Shapely"] / seconds[name], targets[2], "x")


def measure_few_rows(bench: Bench, source: str, indexed: str, count: int) -> None:
    db = bench.db
    db.execute(f"""CREATE TABLE sample AS
                   SELECT geom FROM {source} ORDER BY hashint4(id) LIMIT {count};
                   ANALYZE sample""")
    sql = Join("sample", indexed, (1, 1, 1)).query()
    title = f"{count:,} of {source} x {indexed}"
    if db.rows(f"EXPLAIN {sql}") == db.rows(f"{POSTGIS} EXPLAIN {sql}"):
        bench.at_most(f"{title}: same plan", 1, 1.2, "x")
    else:
        repeats = max(2, 20 // count)
        ours, theirs = bench.compare(
            title, contender(db, "chosen plan", sql, repeats),
            contender(db, "PostGIS's plan", POSTGIS + sql, repeats))
        bench.at_most("time over PostGIS's", ours / theirs, 1.2, "x")
    db.execute("DROP TABLE sample")


def measure_growth(bench: Bench) -> None:
    small, large = bench.compare("Ten times the points x admin1", *(
        contender(bench.db, table, SERIAL + JOINS[1].query(table))
        for table in (bench.layers.points(200_000), POINTS)))
    bench.at_most("growth in time", large / small, 12, "x")


def run(bench: Bench) -> None:
    prepare(bench)
    if not HAS_SHAPELY:
        print("\nShapely 2 is not installed, so its targets are skipped")
    for join in JOINS:
        measure(bench, join)
    measure_growth(bench)
    for source, indexed in (("cities", "admin1"), ("cities", "countries"),
                            ("rivers", "shorelines"), ("admin1", POINTS)):
        for count in (1, 10, 1000):
            measure_few_rows(bench, source, indexed, count)
    clean_up(bench.db)

"""A table partitioned in place, against the plain table with GiST, and CLUSTERed."""

import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..database import Database
from ..harness import Bench, Contender
from . import build, writes

POINT_COUNT = 2_000_000
BULK_ROWS = 100_000
PLAIN = "unconverted"
CLUSTERED = "clustered"
CELL_COUNTS = {"converted_64": 64, "converted_1024": 1024}
SIDES = (PLAIN, CLUSTERED, *CELL_COUNTS)

# For each side.  The first half only fills the connection's caches.
KEY_TRANSACTIONS = 6000
BY_KEY = {
    "reads": "SELECT * FROM {} WHERE id = :id",
    "updates": "UPDATE {} SET name = 'n' || :id WHERE id = :id",
    "moves": "UPDATE {} SET geom = ST_Translate(geom, 0, 0.0001) WHERE id = :id",
}

TENANT = "gridindex_bench_tenant"
POLICIES = {
    "a policy": "country::text IS DISTINCT FROM current_setting('application_name')",
    "a policy with a subquery": "(country::text IN (TABLE embargoes)) IS NOT TRUE",
}

WINDOW = """SELECT count(*), sum(id) FROM {{}}
            WHERE ST_Intersects(geom, ST_Expand('{}'::geometry, {}))"""
NEAREST = "SELECT id FROM {{}} ORDER BY geom <-> '{}'::geometry LIMIT 10"
KEY_LIST = "SELECT id, name, country FROM {{}} WHERE id IN ({})"
PAGE = "SELECT id, name, country FROM {{}} WHERE id > {} ORDER BY id LIMIT 20"
BEST_ROWS = """SELECT id, name, country FROM {{0}} WHERE {{0}}_matches(id, '{0}')
               ORDER BY {{0}}_score(id, '{0}') DESC, id LIMIT 5"""
LATERAL = """SELECT sum(near.id) FROM probes_{0}, LATERAL (
                 SELECT id FROM {{}} ORDER BY geom <-> spot LIMIT 5) near"""
# Boxes are often equally near, so only their distances are sure to agree.
LATERAL_BOXES = """SELECT sum(gap) FROM probes_{0}, LATERAL (
                       SELECT geom <#> spot AS gap FROM {{}} ORDER BY 1 LIMIT 5) near"""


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


def report(bench: Bench, title: str, seconds: Sequence[float],
           target: float | None) -> None:
    """Gives each side's time, and a conversion's speed over the first two sides'."""
    print(f"\n{title}", flush=True)
    for side, taken in zip(SIDES, seconds):
        bench.note(side, f"{taken * 1000:8.3f} ms")
    for cells, taken in zip(CELL_COUNTS.values(), seconds[2:]):
        label = f"speed over the table's, {cells:,} cells"
        if target is None:
            bench.note(label, f"{seconds[0] / taken:8.2f} x")
        else:
            bench.at_least(label, seconds[0] / taken, target, "x")
        bench.note("  over the CLUSTERed table's", f"{seconds[1] / taken:8.2f} x")


def race(bench: Bench, title: str, queries: Sequence[str],
         target: float | None) -> None:
    """The sides take turns query by query, so that other load slows all alike."""
    if not bench.wants(title):
        return
    totals = [0.0] * len(SIDES)
    for query in queries:
        timings: list[list[float]] = [[] for _ in SIDES]
        answers = set()
        for _ in range(bench.runs):
            for side, seconds in zip(SIDES, timings):
                start = time.perf_counter()
                rows = bench.db.rows(query.format(side))
                seconds.append(time.perf_counter() - start)
                answers.add(tuple(rows if "ORDER BY" in query else sorted(rows)))
        if len(answers) > 1:
            raise SystemExit(f"bench: the sides disagree on {query}")
        totals = [total + statistics.median(seconds)
                  for total, seconds in zip(totals, timings)]
    report(bench, title, [total / len(queries) for total in totals], target)


def queries(bench: Bench) -> None:
    db = bench.db
    spots = f"SELECT ST_Translate(geom, 0.01, 0.01) AS spot FROM {PLAIN} WHERE id <="
    centres = [spot for spot, in db.rows(f"{spots} 200")]

    # Workers would slow the table's middling windows many times over.
    db.execute("SET max_parallel_workers_per_gather = 0")
    for title, reach, count, target in (("Windows of tens of rows", 0.02, 200, 0.77),
                                        ("Windows of thousands of rows", 0.6, 40, 3),
                                        ("Windows of 12 degrees", 6, 4, None)):
        race(bench, title, [WINDOW.format(centre, reach) for centre in centres[:count]],
             target)
    race(bench, "The 10 nearest", [NEAREST.format(centre) for centre in centres], None)
    for count in 100, 2_000:
        db.execute(f"CREATE TABLE probes_{count} AS {spots} {count}")
        db.execute(f"ANALYZE probes_{count}")
        race(bench, f"LATERAL, the 5 nearest to {count:,} points",
             [LATERAL.format(count)], 1)
        race(bench, f"LATERAL, the 5 nearest boxes to {count:,} points",
             [LATERAL_BOXES.format(count)], 1)
        db.execute(f"DROP TABLE probes_{count}")
    keys = random.Random(1)
    race(bench, "A list of 50 keys",
         [KEY_LIST.format(", ".join(map(str, keys.sample(range(1, POINT_COUNT), 50))))
          for _ in range(200)], 0.7)
    race(bench, "A page of 20 rows by key",
         [PAGE.format(keys.randrange(POINT_COUNT)) for _ in range(200)], None)
    race(bench, "A scan of all rows", ["SELECT count(*), sum(id) FROM {}"], None)
    db.execute("RESET max_parallel_workers_per_gather")


def word_search(bench: Bench) -> None:
    """The indexes are dropped again, since they would slow the writes."""
    title = "The 5 best rows for a word"
    if not bench.wants(title):
        return
    db = bench.db
    words = db.rows(f"""SELECT substring(name FROM '[A-Za-z]{{3,}}') FROM {PLAIN}
                        WHERE id <= 50 AND name ~ '[A-Za-z]{{3}}'""")
    for side in SIDES:
        db.execute("SELECT word_index(%s, 'name')", side)
    race(bench, title, [BEST_ROWS.format(word) for word, in words], None)
    for side in SIDES:
        db.execute("SELECT word_drop(%s)", side)


def by_key(bench: Bench, title: str, statement: str, mode: str,
           role: str = "none") -> None:
    """One client picks a side for each transaction, and pgbench logs its time.

    Commits do not wait for the disk, which would hide any difference.
    """
    if not bench.wants(title):
        return
    timings: list[list[float]] = [[] for _ in SIDES]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side in SIDES:
            (folder / side).write_text(
                f"\\set id random(1, {POINT_COUNT})\n{statement.format(side)}\n")
        subprocess.run(["pgbench", "--no-vacuum", "--log", f"--protocol={mode}",
                        f"--transactions={KEY_TRANSACTIONS * len(SIDES)}",
                        *(f"--file={side}" for side in SIDES)],
                       cwd=folder, check=True, stdout=subprocess.DEVNULL,
                       env=os.environ | {
                           "PGOPTIONS": f"-c synchronous_commit=off -c role={role}"})
        lines = next(folder.glob("pgbench_log.*")).read_text().splitlines()
    for line in lines[len(lines) // 2:]:
        _, _, microseconds, script = line.split()[:4]
        timings[int(script)].append(int(microseconds) / 1e6)
    report(bench, title, [statistics.median(seconds) for seconds in timings], 0.7)


def under_policies(bench: Bench) -> None:
    """The policies hide no row, since a hidden key costs the conversion less."""
    db = bench.db
    db.execute(f"""
        DROP ROLE IF EXISTS {TENANT};
        CREATE ROLE {TENANT};
        CREATE TABLE embargoes AS SELECT 'nowhere' AS country;
        ANALYZE embargoes;
        GRANT USAGE ON SCHEMA {db.value("SELECT current_schema")} TO {TENANT};
        GRANT ALL ON embargoes, {", ".join(SIDES)} TO {TENANT}""")
    for policy, condition in POLICIES.items():
        titles = {f"pgbench, {name} by key under {policy}, {mode}": (name, mode)
                  for name in ("reads", "updates") for mode in ("simple", "prepared")}
        for side in SIDES if any(map(bench.wants, titles)) else ():
            db.execute(f"""
                ALTER TABLE {side} ENABLE ROW LEVEL SECURITY;
                DROP POLICY IF EXISTS own ON {side};
                CREATE POLICY own ON {side} USING ({condition})""")
        for title, (name, mode) in titles.items():
            by_key(bench, title, BY_KEY[name], mode, TENANT)
    db.execute(f"DROP OWNED BY {TENANT}; DROP ROLE {TENANT}")
    db.execute("DROP TABLE embargoes CASCADE")


def inserts(bench: Bench, points: str) -> None:
    batches = [writes.new_rows(points, BULK_ROWS, n * BULK_ROWS)
               for n in range(bench.runs)]

    def side(table: str) -> Contender:
        remaining = iter(batches)
        return Contender(table, lambda: bench.db.execute(f"""
            INSERT INTO {table}
            SELECT id + {POINT_COUNT}, name, country, ST_Translate(geom, 0.01, 0.01)
            FROM ({next(remaining)}) new"""))

    plain, *converted = bench.compare(f"INSERT of {BULK_ROWS:,} points",
                                      *map(side, [PLAIN, *CELL_COUNTS]))
    for (table, cells), seconds in zip(CELL_COUNTS.items(), converted):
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


def make_sides(db: Database, points: str) -> None:
    for side in SIDES:
        copy_table(db, points, side)
        if side in CELL_COUNTS:
            convert(db, side, CELL_COUNTS[side])
        else:
            db.execute(f"CREATE INDEX {side}_boxes ON {side} USING gist (geom)")
        if side == CLUSTERED:
            db.execute(f"CLUSTER {side} USING {side}_boxes")
        db.execute(f"VACUUM ANALYZE {side}")
    db.execute("CHECKPOINT")


def run(bench: Bench) -> None:
    points = bench.layers.points(POINT_COUNT)
    if bench.wants("Converting"):
        overflow(bench)
        conversion(bench, points)

    make_sides(bench.db, points)
    queries(bench)
    word_search(bench)
    for name, statement in BY_KEY.items():
        for mode in "simple", "extended", "prepared":
            by_key(bench, f"pgbench, {name} by key, {mode}", statement, mode)
    if bench.wants("INSERT"):
        inserts(bench, points)
    under_policies(bench)
    for side in SIDES:
        bench.db.execute(f"DROP TABLE {side}")

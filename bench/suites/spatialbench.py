"""Queries after Apache Sedona's SpatialBench, against SedonaDB and DuckDB spatial."""

import csv
import math
import os
import statistics
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from psycopg2.errors import QueryCanceled

from ..harness import Bench
from ..peers import PROGRAMS, Answer, Peer, is_installed
from ..sides import OURS, POSTGIS, Session, Statement
from ..taxi_queries import QUERIES, SEDONA, TABLES, TaxiQuery, shape_columns

GENERATOR = PROGRAMS / "spatialbench-cli"
US, PLAIN, NO_BTREE = "gridindex", "PostGIS alone", "no B-tree"
PEERS = ["SedonaDB", "DuckDB"]

# A query that takes this long is not repeated.
LONG_SECONDS = 10

# The engines round averages differently.
TOLERANCE = {"rel_tol": 1e-6, "abs_tol": 1e-6}


def generate(folder: Path, table: str, scale: float) -> None:
    """Makes a table's file, unless it is there."""
    path, unfinished = folder / f"{table}.csv", folder / "unfinished"
    if not path.exists():
        # The number of buildings goes with the scale's logarithm, and falls to zero.
        scale = max(scale, 1) if table == "building" else scale
        (unfinished / path.name).unlink(missing_ok=True)
        subprocess.run([GENERATOR, "--scale-factor", str(scale), "--tables", table,
                        "--format", "csv", "--output-dir", unfinished], check=True)
        (unfinished / path.name).rename(path)


def write_files(bench: Bench, folder: Path) -> None:
    """Every engine loads these.  SpatialBench's own zones would be a download."""
    folder.mkdir(parents=True, exist_ok=True)
    for table in ("customer", "building", "trip"):
        generate(folder, table, bench.options.scale)
    with (folder / "zone.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(TABLES["zone"])
        writer.writerows(bench.db.rows(f"""
            SELECT id, name, ST_AsText(geom, 30)
            FROM {bench.layers.named("admin1")} ORDER BY id"""))


def load(session: Session, folder: Path, table: str) -> None:
    """Makes an indexed table in one transaction, unless it is there."""
    if session.has(table):
        return
    name, columns = f'"{session.schema}".{table}', TABLES[table]
    statements = [
        f"CREATE TABLE {name} ({', '.join(map(' '.join, columns.items()))})",
        f"COPY {name} FROM STDIN (FORMAT csv, HEADER, FREEZE, ENCODING UTF8)",
        f"ALTER TABLE {name} ADD PRIMARY KEY ({next(iter(columns))})",
        *(f"CREATE INDEX ON {name} USING gist ({column})"
          for column in shape_columns(table)),
        f"ANALYZE {name}"]
    with (folder / f"{table}.csv").open() as file:
        subprocess.run(["psql", "-X", "-q", "-1", "-v", "ON_ERROR_STOP=1",
                        *(f"--command={sql}" for sql in statements)],
                       stdin=file, check=True)


def btree_name(query: TaxiQuery) -> str:
    return f"{query.name.split()[0].lower()}_btree"


def start_peers(bench: Bench, folder: Path, stack: ExitStack) -> list[Peer]:
    peers = []
    for name in PEERS:
        if is_installed(name):
            peers.append(Peer(name, folder))
            stack.callback(peers[-1].stop)
            bench.note(name, peers[-1].start())
        else:
            bench.note(name, "not installed")
    return peers


def time_limit(bench: Bench, query: TaxiQuery) -> float:
    return query.limit * max(1, bench.options.scale)


def run_here(session: Session, statement: Statement, side: str,
             limit: float) -> Answer | None:
    try:
        seconds, rows = session.run(statement, side, limit)
    except QueryCanceled:
        return None
    return seconds, list(rows.elements())


def same_value(ours: object, theirs: object) -> bool:
    if isinstance(ours, timedelta) and isinstance(theirs, timedelta):
        return abs(ours - theirs) <= timedelta(milliseconds=5)
    if isinstance(ours, int) or ours is None:
        return ours == theirs
    if isinstance(ours, float | Decimal) and isinstance(theirs, float | Decimal | int):
        return math.isclose(ours, theirs, **TOLERANCE)
    return ours == theirs


def difference(ours: list[tuple[Any, ...]], theirs: list[tuple[Any, ...]]) -> str:
    """Rounding can reorder rows, so they are matched by their keys, which lead."""
    unlike = [(our, their) for our, their in zip_longest(sorted(ours), sorted(theirs))
              if not (our and their and all(map(same_value, our, their)))]
    if not unlike:
        return ""
    return (f"{len(theirs):,} rows for our {len(ours):,}, first unlike at "
            f"{unlike[0][1]} for our {unlike[0][0]}")


def time_in_turn(engines: dict[str, Callable[[], Answer | None]],
                 runs: int) -> dict[str, list[Answer]]:
    """An engine that was stopped gets no answers.  Its first run warms it up."""
    answers: dict[str, list[Answer]] = {name: [] for name in engines}
    turns = list(engines)
    for number in range(1 + runs):
        for name in list(turns):
            answer = engines[name]()
            is_last = not answer or answer[0] > LONG_SECONDS
            if answer and (number or is_last):
                answers[name].append(answer)
            if is_last:
                turns.remove(name)
        turns.reverse()
    return answers


def compare_results(bench: Bench, rows: dict[str, list[tuple[Any, ...]]]) -> None:
    """PostGIS must agree.  A peer may differ if another engine bears us out."""
    faults = {name: difference(rows[US], rows[name]) for name in rows if name != US}
    if not faults:
        bench.note("result", "not compared: no other engine gave one")
    is_borne_out = any(not fault for name, fault in faults.items() if name != NO_BTREE)
    for name, fault in faults.items():
        if fault and name in PEERS and is_borne_out:
            bench.note(f"result against {name}", f"it has {fault}")
        else:
            bench.check(f"result against {name}", fault)


def measure(bench: Bench, session: Session, peers: list[Peer],
            query: TaxiQuery) -> dict[str, float]:
    """Returns each engine's median.  That of a stopped engine is infinite."""
    print(f"\n{query.name}", flush=True)
    home_zone = session.db.value(f"""
        SELECT quote_literal(z_name) FROM zone
        ORDER BY z_boundary <-> 'SRID=4326;{SEDONA}' LIMIT 1""")
    store = "CREATE UNLOGGED TABLE result AS " if query.digest else ""
    statement = Statement(f"{store}{query.text(None, home_zone)}", outcome=query.digest)
    limit = time_limit(bench, query)

    engines: dict[str, Callable[[], Answer | None]] = {
        US: partial(run_here, session, statement, OURS, limit)}
    if query.btree:
        bench.note("we have, unlike the peers, a B-tree on", query.btree)
        without = replace(statement, setup=f"DROP INDEX {btree_name(query)}")
        engines[NO_BTREE] = partial(run_here, session, without, OURS, limit)
    for peer in peers:
        if sql := query.text(peer.name, home_zone):
            engines[peer.name] = partial(peer.run, sql, query.digest, limit)
    has_our_nodes = bool(session.plan(statement, analyze=False).nodes)
    if has_our_nodes and not bench.options.alone:
        engines[PLAIN] = partial(run_here, session, statement, POSTGIS, limit)

    answers, medians = time_in_turn(engines, bench.runs), {}
    for name, runs in answers.items():
        seconds = [taken for taken, _ in runs]
        medians[name] = statistics.median(seconds or [math.inf])
        if runs:
            bench.note_times(name, seconds, in_ms=True)
        else:
            bench.note(name, f"stopped at {limit:g} s")
    bench.note("our nodes", str(session.plan(
        statement, analyze=has_our_nodes and medians[US] < LONG_SECONDS)))
    if answers[US]:
        _, rows = answers[US][0]
        bench.note("rows", f"{rows[0][0] if query.digest else len(rows):8,}")
        compare_results(bench, {name: runs[0][1] for name, runs in answers.items()
                                if runs})
    return medians


def geometric_mean(ratios: list[float]) -> float:
    """Unlike that of `statistics`, this takes a ratio of 0."""
    return math.pow(math.prod(ratios), 1 / len(ratios))


def summarise(bench: Bench, results: list[tuple[TaxiQuery, dict[str, float]]]) -> None:
    def column(seconds: float | None) -> str:
        text = "-" if seconds is None else f"{seconds:.3f}".replace("inf", "stopped")
        return f"{text:>14}"

    engines = [US, PLAIN, *PEERS]
    print("\nSeconds, and our speed-up over the faster peer; * marks the spatial joins")
    bench.note("", "".join(f"{name:>14}" for name in engines))
    joins, joins_without = [], []
    for query, medians in results:
        peers = [medians[name] for name in PEERS if name in medians]
        # A stopped peer took at least the limit.  If we were stopped, we get 0.
        best = min([*peers, time_limit(bench, query)])
        rows = {query.name + " *" * query.is_join: medians}
        if query.btree:
            rows["  without its B-tree"] = {
                name: medians[NO_BTREE if name == US else name]
                for name in medians if name != PLAIN}
        for label, row in rows.items():
            line = "".join(column(row.get(name)) for name in engines)
            if peers and (speed_up := best / row[US]):
                line += f"{speed_up:8.2f} x{' or more' * (min(peers) == math.inf)}"
            bench.note(label, line)
        if peers and query.is_join:
            joins.append(best / medians[US])
            joins_without.append(best / medians.get(NO_BTREE, medians[US]))

    if joins:
        print(f"\nOver {len(joins)} spatial joins, against the faster peer")
        bench.at_least("geometric mean of the speed-ups", geometric_mean(joins), 2, "x")
        bench.at_least("least speed-up", min(joins), 1, "x")
    if joins != joins_without:
        bench.note("the mean without B-trees",
                   f"{geometric_mean(joins_without):8.2f} x")
        bench.note("the least without B-trees", f"{min(joins_without):8.2f} x")


def run(bench: Bench) -> None:
    options = bench.options
    if not GENERATOR.exists():
        print('\nSpatialBench is skipped: run "scripts/install-deps peers" first')
        return
    folder = options.cache / f"{options.scale:g}"
    write_files(bench, folder)
    session = Session(f"spatialbench_{options.scale:g}")
    # The peers use every core.
    session.db.execute(f"SET max_parallel_workers_per_gather = {os.cpu_count()}")
    for table in TABLES:
        load(session, folder, table)
    for query in QUERIES:
        if query.btree:
            session.db.execute(
                f"CREATE INDEX IF NOT EXISTS {btree_name(query)} ON {query.btree}")
    # A scan of a large table would not leave it in the shared buffers.
    session.db.execute("CREATE EXTENSION IF NOT EXISTS pg_prewarm SCHEMA public")
    session.db.execute("SELECT pg_prewarm(name) FROM unnest(%s) name", list(TABLES))
    session.db.execute("CHECKPOINT")

    print(f"\nSpatialBench at scale factor {options.scale:g}: {session.settings()}")
    bench.note("zones, in place of SpatialBench's",
               f"the {session.db.value('SELECT count(*) FROM zone'):,} "
               f"{'real' if bench.folder else 'seeded'} polygons of admin1")
    with ExitStack() as stack:
        peers = [] if options.alone else start_peers(bench, folder, stack)
        summarise(bench, [(query, measure(bench, session, peers, query))
                          for query in QUERIES if bench.wants(query.name)])
    session.db.close()

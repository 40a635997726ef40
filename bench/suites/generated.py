"""Generated queries: each must give PostGIS's rows, and none may be much slower."""

import statistics
import time
from collections import Counter
from dataclasses import dataclass, field, replace

import psycopg2
from psycopg2.errors import FeatureNotSupported, QueryCanceled

from ..generator import Query, Table, draw_query
from ..harness import Bench
from ..sides import OURS, POSTGIS, Rows, Session, Statement, difference

MOST_RATIO = 1.15
WORST_SHOWN = 10
MEMBERS = 3

# A query that takes PostGIS longer is tried again on fewer rows.
POSTGIS_SECONDS = 0.25
OUR_SECONDS = 5

# The least pairs of runs, and the seconds to fill with them.  A query goes on to
# the next stage only while it seems too slow.
STAGES = [(1, 0.05), (3, 0.2), (7, 0.6)]
# Noise does not reach this ratio in the second stage, so it needs no third.
CLEAR_RATIO = 2


@dataclass
class Result:
    query: Query
    fault: str = ""
    has_rows: bool = False
    # Whether PostGIS refuses the statement, and ran the form's workaround
    is_refused: bool = False
    nodes: list[str] = field(default_factory=list)
    # Our seconds and PostGIS's, from runs that followed each other
    pairs: list[tuple[float, float]] = field(default_factory=list)

    @property
    def ratio(self) -> float:
        return statistics.median(ours / theirs for ours, theirs in self.pairs)


class Samples:
    """Makes the tables that queries name, as samples of the layers."""

    def __init__(self, bench: Bench, session: Session) -> None:
        self._bench = bench
        self._session = session

    def create(self, table: Table) -> None:
        if self._session.has(table.name):
            return
        db, rank = self._session.db, "nearness" if table.local else "lot"
        shape = "geom::geography" if table.geography == "geog" else "geom"
        key = "(geom::geography)" if table.geography == "cast" else "geom"
        rows = f"""
            SELECT (row_number() OVER (ORDER BY lot))::int AS id, tag, name, {shape}
            FROM {self._ranked(table.layer.name)} JOIN {self._source(table.layer.name)}
                 USING (id)
            WHERE {rank} <= {table.rows} ORDER BY lot"""
        for name in self._store(table, rows):
            if table.indexed:
                db.execute(f"""ALTER TABLE {name} ADD PRIMARY KEY (id);
                               CREATE INDEX ON {name} USING gist ({key})""")
            if table.btrees:
                db.execute(f"""CREATE INDEX ON {name} (tag);
                               CREATE INDEX ON {name} (name)""")
            if table.analyzed or table.written:
                db.execute(f"VACUUM (ANALYZE {table.analyzed}) {name}")

    def _store(self, table: Table, rows: str) -> list[str]:
        """Makes a table of a query's rows.  Returns the tables that need indexes."""
        db, name = self._session.db, table.name
        if not table.members:
            db.execute(f"CREATE TABLE {name} AS {rows}")
            return [name]
        db.execute(f"CREATE TEMPORARY TABLE sample AS {rows}")
        members = [f"{name}{number}" for number in range(MEMBERS)]
        is_partitioned = table.members == "partitions"
        db.execute(f"CREATE TABLE {name} (LIKE sample)"
                   + (" PARTITION BY HASH (id)" if is_partitioned else ""))
        for number, member in enumerate(members):
            if is_partitioned:
                db.execute(f"""CREATE TABLE {member} PARTITION OF {name} FOR VALUES
                               WITH (MODULUS {MEMBERS}, REMAINDER {number})""")
            else:
                db.execute(f"""CREATE TABLE {member} () INHERITS ({name});
                               INSERT INTO {member}
                               SELECT * FROM sample WHERE id % {MEMBERS} = {number}""")
        if is_partitioned:
            db.execute(f"INSERT INTO {name} TABLE sample")
        db.execute("DROP TABLE sample")
        return [name] if is_partitioned else [*members, name]

    def _source(self, layer: str) -> str:
        layers = self._bench.layers
        return layers.points(200_000) if layer == "points" else layers.named(layer)

    def _ranked(self, layer: str) -> str:
        """Ranks a layer's rows by lot, and by nearness to a city of the seed's."""
        table, seed = f"{layer}_ranks", self._bench.options.seed
        if not self._session.has(table):
            self._session.db.execute(f"""
                CREATE TABLE {table} AS
                SELECT id, (hashint4extended(id, 0) & 65535)::int % 100 AS tag,
                       row_number() OVER (ORDER BY hashint4extended(id, {seed})) AS lot,
                       row_number() OVER (ORDER BY geom <#> centre, id) AS nearness
                FROM {self._source(layer)},
                     (SELECT geom AS centre FROM {self._source("cities")}
                      ORDER BY hashint4extended(id, {seed}) LIMIT 1) city;
                CREATE INDEX ON {table} (lot);
                CREATE INDEX ON {table} (nearness);
                ANALYZE {table}""")
        return table


class Trial:
    """One query on its tables.  Making it runs PostGIS's side, which may raise."""

    def __init__(self, session: Session, query: Query) -> None:
        self._session = session
        self._query = query
        self._shape = ""
        if query.form.shape:
            self._shape = session.db.value(
                f"SELECT geom FROM {query.b.name} WHERE id = 1")
        self._template = query.form.sql
        self._ours = self._theirs = query.statement(self._shape)
        try:
            _, self._expected = session.run(self._theirs, POSTGIS, POSTGIS_SECONDS)
        except FeatureNotSupported:
            if not query.form.workaround:
                raise
            self._template = query.form.workaround
            self._theirs = query.statement(self._shape, self._template)
            _, self._expected = session.run(self._theirs, POSTGIS, POSTGIS_SECONDS)

    def result(self) -> Result:
        result = Result(self._query, has_rows=bool(self._expected),
                        is_refused=self._theirs != self._ours)
        try:
            result.nodes = self._session.plan(self._ours, analyze=False).nodes
            _, rows = self._session.run(self._ours, OURS, OUR_SECONDS)
            result.fault = self._fault(rows)
            for stage, (least_pairs, seconds) in enumerate(STAGES):
                result.pairs = self._time(least_pairs, seconds)
                if result.ratio <= MOST_RATIO or stage and result.ratio > CLEAR_RATIO:
                    break
        except QueryCanceled:
            result.fault = f"stopped after {OUR_SECONDS} s"
        except psycopg2.DatabaseError as error:
            if not error.pgcode:
                raise SystemExit(f"bench: lost the server in {self._query.sql()}")
            result.fault = f"error: {error.diag.message_primary}"
        return result

    def _fault(self, rows: Rows) -> str:
        if not self._query.limit or rows == self._expected:
            return difference(rows, self._expected)
        if rows.total() != self._expected.total():
            return f"{rows.total()} rows for PostGIS's {self._expected.total()}"

        # Under a LIMIT, any rows of the whole result are right.
        wanted = " OR ".join("id IS NULL" if key is None else f"id = {key}"
                             for key in {row[0] for row in rows})
        whole = replace(self._query, limit=None).statement(
            self._shape, f"SELECT * FROM ({self._template}) whole WHERE {wanted}")
        _, allowed = self._session.run(whole, POSTGIS)
        return difference(rows, rows & allowed)

    def _time(self, least_pairs: int, seconds: float) -> list[tuple[float, float]]:
        turns: list[tuple[str, Statement]] = [(POSTGIS, self._theirs),
                                              (OURS, self._ours)]
        pairs: list[tuple[float, float]] = []
        end = time.monotonic() + seconds
        while len(pairs) < least_pairs or time.monotonic() < end:
            taken = {side: self._session.run(statement, side, OUR_SECONDS, False)[0]
                     for side, statement in turns}
            pairs.append((taken[OURS], taken[POSTGIS]))
            turns.reverse()
        return pairs


def try_query(session: Session, samples: Samples, query: Query) -> Result | str:
    """Returns the result, or else why PostGIS gave none to compare with."""
    while True:
        samples.create(query.a)
        samples.create(query.b)
        try:
            return Trial(session, query).result()
        except QueryCanceled:
            if query.smaller() == query:
                return "too slow on one row"
            query = query.smaller().smaller()
        except psycopg2.InternalError as error:
            # GEOS refuses some invalid polygons.
            return str(error.diag.message_primary)[:60]


def show(result: Result, verdict: str) -> None:
    print(f"  {result.query.name}\n"
          f"      {verdict}; our nodes: {', '.join(result.nodes) or 'none'}\n"
          f"      {result.query.sql()};", flush=True)
    if result.is_refused:
        print("      PostGIS cannot run this, and was timed on a UNION ALL instead.")


def report(bench: Bench, results: list[Result]) -> None:
    timed = sorted((result for result in results if result.pairs),
                   key=lambda result: -result.ratio)
    too_slow = sum(result.ratio > MOST_RATIO for result in timed)
    print("\nThe worst ratios of our time to PostGIS's")
    for result in timed[:max(WORST_SHOWN, too_slow)]:
        ours, theirs = (1000 * statistics.median(side) for side in zip(*result.pairs))
        show(result, f"{result.ratio:.2f}x, {ours:.2f} ms against {theirs:.2f} ms")

    print("\nBy form: queries, those with our nodes, and the best and worst ratio")
    for form in sorted({result.query.form.name for result in timed}):
        own = [result for result in timed if result.query.form.name == form]
        bench.note(form, f"{len(own):8} {sum(bool(each.nodes) for each in own):4} "
                         f"{own[-1].ratio:8.2f} {own[0].ratio:8.2f}")

    print(f"\n{len(results)} queries, "
          f"{sum(result.has_rows for result in results)} of them with rows")
    bench.note("refused by PostGIS, and rewritten for it",
               f"{sum(result.is_refused for result in results):8}")
    bench.at_most("wrong, failed or stopped",
                  sum(bool(result.fault) for result in results), 0, "")
    if timed:
        mean = statistics.geometric_mean(result.ratio for result in timed)
        bench.note("geometric mean of the ratios", f"{mean:8.2f} x")
        bench.note(f"ratios over {MOST_RATIO}", f"{too_slow:8}")
        bench.at_most("worst ratio", timed[0].ratio, MOST_RATIO, "x")


def run(bench: Bench) -> None:
    options = bench.options
    session = Session(f"generated_{options.seed}", options.cpu_time)
    samples = Samples(bench, session)
    print(f"\nGenerated queries, seed {options.seed}: {session.settings()}", flush=True)

    results: list[Result] = []
    skipped: Counter[str] = Counter()
    for number in range(1, options.count + 1):
        query = draw_query(options.seed, number)
        if not bench.wants(query.name):
            continue
        result = try_query(session, samples, query)
        if isinstance(result, str):
            skipped[result] += 1
            continue
        results.append(result)
        if result.fault:
            show(result, f"FAULT: {result.fault}")

    for reason, count in skipped.items():
        print(f"  {count} skipped for PostGIS's sake: {reason}")
    if results:
        report(bench, results)
    session.db.close()

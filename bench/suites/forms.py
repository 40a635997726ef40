"""The ways to write a spatial query, each against PostGIS's plan for the same SQL."""

import itertools
import re
import statistics
from dataclasses import dataclass

from .. import chart
from ..harness import Bench
from ..sides import OURS, POSTGIS, Session, Statement, difference

POINT_COUNTS = {"p": 200_000, "pts": 2_000_000}
LAYERS = ["admin1", "cities", "countries", "lakes", "rivers", "shorelines"]

# The end of a table's name gives its columns and the key of its spatial index.
VARIANTS = {
    "": ("*", "geom"),
    "_globe": ("id, name, geom::geography AS geog", "geog"),
    "_cast": ("*", "(geom::geography)"),
}

MOST_PERCENT_TO_POSTGIS = 5


@dataclass
class Form:
    name: str
    # The speed-up over PostGIS
    target: float
    sql: str
    writes_p: bool = False

    def statement(self, country: str) -> Statement:
        sql = self.sql.format(country=country)
        if self.writes_p:
            return Statement(sql, writes="p", outcome="SELECT id, name FROM p")
        return Statement(sql)


def nearest(outer: str, inner: str, count: int, where: str = "",
            shape: str = "geom") -> str:
    """Sums hashes of the distances, which no choice among tied rows changes."""
    return f"""
        SELECT count(*), sum(hashfloat8(n.distance)) FROM {outer} o, LATERAL (
            SELECT i.id, i.{shape} <-> o.{shape} AS distance FROM {inner} i {where}
            ORDER BY distance LIMIT {count}) n"""


FIRST_POINTS = "(SELECT * FROM {} WHERE id <= 100000)"

FORMS = [
    Form("grouped join", 8, """
        SELECT a.id, count(*) FROM admin1 a JOIN p ON ST_Contains(a.geom, p.geom)
        GROUP BY a.id"""),
    Form("scalar subquery", 15, """
        SELECT p.id, (SELECT min(a.id) FROM admin1 a WHERE ST_Contains(a.geom, p.geom))
        FROM p"""),
    Form("lateral with limit", 15, """
        SELECT p.id, first.id FROM p LEFT JOIN LATERAL (
            SELECT a.id FROM admin1 a WHERE ST_Intersects(a.geom, p.geom)
            ORDER BY a.id LIMIT 1) first ON true"""),
    Form("exists in case", 5, """
        SELECT p.id,
               CASE WHEN EXISTS (SELECT FROM lakes l WHERE ST_Covers(l.geom, p.geom))
                    THEN 'wet' ELSE 'dry' END
        FROM p"""),
    Form("correlated count", 3, """
        SELECT a.id, (SELECT count(*) FROM p WHERE ST_Contains(a.geom, p.geom))
        FROM admin1 a"""),
    Form("delete", 15, """
        DELETE FROM p
        WHERE NOT EXISTS (SELECT FROM admin1 a WHERE ST_Intersects(a.geom, p.geom))""",
         writes_p=True),
    Form("update", 2, """
        UPDATE p SET name = a.name FROM admin1 a
        WHERE ST_Contains(a.geom, p.geom) AND p.id % 20 = 0""", writes_p=True),
    Form("distance below", 100, """
        SELECT p.id, c.id FROM p JOIN cities c ON ST_Distance(p.geom, c.geom) < 0.01
        WHERE c.id <= 1000"""),
    Form("dwithin rivers", 10, """
        SELECT count(*), sum(p.id # r.id)
        FROM p JOIN rivers r ON ST_DWithin(p.geom, r.geom, 0.05)"""),
    Form("dwithin provinces", 15, """
        SELECT count(*), sum(p.id # a.id)
        FROM p JOIN admin1 a ON ST_DWithin(p.geom, a.geom, 0.05)"""),
    Form("touches", 5, """
        SELECT a.id, b.id
        FROM admin1 a JOIN admin1 b ON ST_Touches(a.geom, b.geom) AND a.id < b.id"""),
    Form("crosses", 10, """
        SELECT s.id, a.id FROM shorelines s JOIN admin1 a ON ST_Crosses(s.geom, a.geom)
        WHERE s.id % 100 = 0"""),
    Form("contains properly", 3, """
        SELECT count(*), sum(n.id # c.id)
        FROM countries n JOIN cities c ON ST_ContainsProperly(n.geom, c.geom)"""),
    Form("equality and dwithin", 1, """
        SELECT count(*), sum(a.id # b.id)
        FROM cities a JOIN cities b
          ON a.name = b.name AND ST_DWithin(a.geom, b.geom, 1)"""),
    Form("filter by one shape", 4, """
        SELECT count(*), sum(id) FROM pts
        WHERE ST_Intersects(geom, (SELECT geom FROM countries WHERE {country}))"""),
    Form("geography columns", 20, """
        SELECT count(*), sum(p.id # c.id)
        FROM p_globe p JOIN cities_globe c ON ST_DWithin(p.geog, c.geog, 2000)"""),
    Form("geography casts", 20, """
        SELECT count(*), sum(p.id # c.id)
        FROM p_cast p JOIN cities_cast c
          ON ST_DWithin(p.geom::geography, c.geom::geography, 2000)"""),
    Form("geography rivers", 10, """
        SELECT count(*), sum(p.id # r.id)
        FROM p_globe p JOIN rivers_globe r ON ST_DWithin(p.geog, r.geog, 2000)"""),
    Form("geography provinces", 10, """
        SELECT count(*), sum(p.id # a.id)
        FROM p_globe p JOIN admin1_globe a ON ST_Intersects(p.geog, a.geog)"""),
    Form("one geography again and again", 1, """
        SELECT count(*), sum(c.id) FROM cities_globe c, countries_globe n
        WHERE c.id % 200 = 0 AND n.id = (SELECT id FROM countries WHERE {country})
          AND (SELECT ST_AsText(d.geog) FROM cities_globe d
               WHERE d.id = c.id AND ST_Intersects(n.geog, d.geog)) IS NOT NULL"""),
    Form("nearest city", 15, nearest("p", "cities", 1)),
    Form("nearest others", 10, nearest("p", "p", 3, "WHERE i.id <> o.id")),
    Form("nearest river", 15, nearest(FIRST_POINTS.format("p"), "rivers", 1)),
    Form("nearest lakes", 10, nearest(FIRST_POINTS.format("p"), "lakes", 5)),
    Form("nearest city on the globe", 15,
         nearest(FIRST_POINTS.format("p_globe"), "cities_globe", 1, shape="geog")),
]


def create_tables(bench: Bench, session: Session, sql: str) -> None:
    """Makes indexed copies of the layers that the query names."""
    for layer, suffix in itertools.product((*POINT_COUNTS, *LAYERS), VARIANTS):
        table, (columns, key) = layer + suffix, VARIANTS[suffix]
        if session.has(table) or not re.search(rf"\b{table}\b", sql):
            continue
        source = (bench.layers.points(POINT_COUNTS[layer]) if layer in POINT_COUNTS
                  else bench.layers.named(layer))
        session.db.execute(f"""
            CREATE TABLE {table} AS SELECT {columns} FROM public.{source} ORDER BY id;
            ALTER TABLE {table} ADD PRIMARY KEY (id);
            CREATE INDEX ON {table} USING gist ({key})""")
        session.db.execute(f"VACUUM (FREEZE, ANALYZE) {table}")


def large_country(bench: Bench) -> str:
    """A condition that picks the USA, or the first country of other layers."""
    usa = bench.db.value(f"""SELECT count(*) FROM {bench.layers.named("countries")} n
                             WHERE to_jsonb(n) ->> 'iso_a3' = 'USA'""")
    return "iso_a3 = 'USA'" if usa else "id = 1"


def measure(bench: Bench, session: Session, form: Form, statement: Statement) -> float:
    """Returns the speed-up."""
    print(f"\n{form.name}", flush=True)
    plan = session.plan(statement)
    seconds: dict[str, list[float]] = {OURS: [], POSTGIS: []}
    sides, fault = [OURS, POSTGIS], ""
    for _ in range(bench.runs):
        rows = {}
        for side in sides:
            taken, rows[side] = session.run(statement, side)
            seconds[side].append(taken)
        fault = fault or difference(rows[OURS], rows[POSTGIS])
        sides.reverse()

    bench.note_times("PostGIS", seconds[POSTGIS], in_ms=True)
    bench.note_times("gridindex", seconds[OURS], in_ms=True)
    bench.note("our nodes", str(plan))
    bench.check("rows", fault)
    ours, theirs = (statistics.median(seconds[side]) for side in (OURS, POSTGIS))
    bench.at_least("speed-up", theirs / ours, form.target, "x")
    # A distance that the query returns is always PostGIS's to compute.
    if plan.candidates and bench.folder and "<->" not in form.sql:
        bench.at_most("candidates that reached PostGIS",
                      100 * plan.sent_to_postgis / plan.candidates,
                      MOST_PERCENT_TO_POSTGIS, "%")
    return theirs / ours


def run(bench: Bench) -> None:
    session = Session("forms", bench.options.cpu_time)
    session.db.execute("""SET max_parallel_workers_per_gather = 0;
                          SET work_mem = '4MB'; SET jit = off""")
    print(f"\nWays to write a query: {session.settings()}")
    speed_ups = {}
    for form in FORMS:
        if bench.wants(form.name):
            create_tables(bench, session, form.sql)
            country = large_country(bench) if "{country}" in form.sql else ""
            speed_ups[form.name] = measure(bench, session, form,
                                           form.statement(country))
    session.db.close()
    if bench.options.chart and speed_ups:
        chart.draw(bench.options.chart,
                   "Times faster than PostGIS alone, with the same SQL, on one core",
                   speed_ups)

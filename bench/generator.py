"""Draws spatial queries at random from lists of forms, predicates and tables.

To cover more SQL, add an entry to a list.  Every table has the columns `id`,
which counts from 1, `tag`, which is a number below 100, `name` and `geom`.
"""

import random
from dataclasses import dataclass, replace

from .sides import Statement


@dataclass(frozen=True)
class Layer:
    name: str
    most_rows: int
    # Roughly what a shape costs PostGIS, where a point costs 1
    weight: int


LAYERS = [
    Layer("points", 100_000, 1),
    Layer("cities", 100_000, 1),
    Layer("shorelines", 10_000, 3),
    Layer("rivers", 1000, 10),
    Layer("lakes", 1000, 10),
    Layer("admin1", 3000, 10),
    Layer("countries", 100, 100),
]
SIZES = [1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000]


@dataclass(frozen=True)
class Predicate:
    name: str
    # {x} and {y} are the shapes, in either order, and {d} is a distance.
    sql: str
    uses_index: bool = True
    distances: tuple[float, ...] = (0, 0.01, 0.1, 1)
    # "geog" if the tables' geom is a geography, and "cast" if the query casts it
    geography: str = ""


PREDICATES = [
    *(Predicate(name.lower(), f"ST_{name}({{x}}, {{y}})") for name in (
        "Intersects", "Contains", "Within", "Covers", "CoveredBy", "ContainsProperly",
        "Touches", "Crosses", "Overlaps", "Equals")),
    Predicate("boxes-meet", "{x} && {y}"),
    Predicate("box-within", "{x} @ {y}"),
    Predicate("box-contains", "{x} ~ {y}"),
    Predicate("dwithin", "ST_DWithin({x}, {y}, {d})"),
    Predicate("distance-lt", "ST_Distance({x}, {y}) < {d}", uses_index=False),
    Predicate("distance-le", "ST_Distance({x}, {y}) <= {d}", uses_index=False),
    Predicate("distance-gt", "{d} > ST_Distance({x}, {y})", uses_index=False),
    Predicate("distance-ge", "{d} >= ST_Distance({x}, {y})", uses_index=False),
]
# These are drawn more often, as they are written more often.
PREDICATES += 2 * [each for each in PREDICATES
                   if each.name in ("intersects", "contains", "dwithin")]

METRES = (0, 1000, 10_000, 100_000)
PREDICATES += [
    *(Predicate(f"geog-{name.lower()}", f"ST_{name}({{x}}, {{y}})", geography="geog")
      for name in ("Intersects", "Covers", "CoveredBy")),
    Predicate("geog-dwithin", "ST_DWithin({x}, {y}, {d})", True, METRES, "geog"),
    Predicate("geog-distance", "ST_Distance({x}, {y}) < {d}", False, METRES, "geog"),
    Predicate("geog-cast", "ST_DWithin({x}::geography, {y}::geography, {d}, false)",
              True, METRES, "cast"),
    Predicate("geog-sphere", "ST_DistanceSphere({x}, {y}) <= {d}", False, METRES),
]

# What the nearest rows are ordered by.  ST_Distance of geographies is not here,
# because its last digit depends on the plan.
MEASURES = (
    *2 * [Predicate("operator", "{x} <-> {y}")],
    Predicate("function", "ST_Distance({x}, {y})", uses_index=False),
    Predicate("geog-operator", "{x} <-> {y}", True, METRES, "geog"),
    Predicate("geog-cast", "{x}::geography <-> {y}::geography", True, METRES, "cast"),
)

# Conditions beside the spatial one.
CONDITIONS_ON_A = {
    "alone": "",
    "cheap-a": "a.tag < 90",
    "selective-a": "a.tag = 7",
    "key-a": "a.id <= 3",
}
CONDITIONS = CONDITIONS_ON_A | {
    "cheap-b": "b.name IS NOT NULL",
    "selective-b": "b.tag = 7",
    "inequality": "a.id < b.id",
    "selective-pair": "(a.id + b.id) % 50 = 0",
    "equal-tag": "a.tag = b.tag",
    "equal-name": "a.name = b.name",
}


@dataclass(frozen=True)
class Form:
    """A statement over the tables {a} and {b}, with the conditions {on}.

    One that has {distance} is given a measure there, and not in {on}.
    Its result must not depend on the plan.  A query's first column is named id.
    """

    name: str
    sql: str
    # In a filter, the one shape that takes the place of b.geom
    shape: str | None = None
    # Whether it changes table a, or locks its rows
    changes: bool = False
    locks: bool = False
    # What a user must write for PostGIS, if that refuses the statement
    workaround: str | None = None
    predicates: tuple[Predicate, ...] = tuple(PREDICATES)


PAIRS = "SELECT a.id, b.id AS b_id FROM {a} a"
MATCHES = "FROM {b} b WHERE {on}"
FILTER = "SELECT a.id FROM {a} a WHERE {on}"

FORMS = [
    Form("inner", PAIRS + " JOIN {b} b ON {on}"),
    Form("grouped", "SELECT a.id, count(*) FROM {a} a, {b} b WHERE {on} GROUP BY a.id"),
    Form("left", PAIRS + " LEFT JOIN {b} b ON {on}"),
    Form("right", PAIRS + " RIGHT JOIN {b} b ON {on}"),
    Form("full", PAIRS + " FULL JOIN {b} b ON {on}",
         workaround=PAIRS + " LEFT JOIN {b} b ON {on} UNION ALL SELECT NULL, b.id "
         "FROM {b} b WHERE NOT EXISTS (SELECT FROM {a} a WHERE {on})"),
    Form("semi", f"SELECT a.id FROM {{a}} a WHERE EXISTS (SELECT {MATCHES})"),
    Form("anti", f"SELECT a.id FROM {{a}} a WHERE NOT EXISTS (SELECT {MATCHES})"),
    Form("scalar",
         f"SELECT a.id, (SELECT b.id {MATCHES} ORDER BY b.id LIMIT 1) FROM {{a}} a"),
    Form("scalar-any",
         f"SELECT a.id, (SELECT b.id {MATCHES} LIMIT 1) IS NULL FROM {{a}} a"),
    Form("array",
         f"SELECT a.id, ARRAY(SELECT b.id {MATCHES} ORDER BY b.id) FROM {{a}} a"),
    Form("count", f"SELECT a.id, (SELECT count(*) {MATCHES}) FROM {{a}} a"),
    Form("aggregate-where",
         f"SELECT a.id FROM {{a}} a WHERE (SELECT max(b.tag) {MATCHES}) > 50"),
    Form("lateral", PAIRS + f", LATERAL (SELECT b.id {MATCHES}) b"),
    Form("lateral-top", PAIRS + f" LEFT JOIN LATERAL (SELECT b.id {MATCHES} "
         "ORDER BY b.tag DESC, b.id LIMIT 2) b ON true"),
    Form("lateral-any",
         f"SELECT a.id FROM {{a}} a, LATERAL (SELECT {MATCHES} LIMIT 1) b"),
    Form("lateral-aggregate", "SELECT a.id, b.* FROM {a} a, "
         f"LATERAL (SELECT count(*), sum(b.tag) {MATCHES}) b"),
    Form("exists-select", f"SELECT a.id, EXISTS (SELECT {MATCHES}) FROM {{a}} a"),
    Form("exists-or",
         f"SELECT a.id FROM {{a}} a WHERE a.tag < 30 OR EXISTS (SELECT {MATCHES})"),
    Form("update", f"UPDATE {{a}} a SET tag = -1 {MATCHES}", changes=True),
    Form("update-scalar", f"UPDATE {{a}} a SET tag = (SELECT min(b.tag) {MATCHES})",
         changes=True),
    Form("delete", "DELETE FROM {a} a USING {b} b WHERE {on}", changes=True),
    Form("delete-anti", f"DELETE FROM {{a}} a WHERE NOT EXISTS (SELECT {MATCHES})",
         changes=True),
    # MERGE refuses to change a row twice, so only one row of b may change each.
    Form("merge", "MERGE INTO {a} a USING {b} b ON {on} "
         "WHEN MATCHED AND b.id = 1 + a.id % 3 THEN UPDATE SET tag = -b.id "
         "WHEN NOT MATCHED THEN INSERT (id, tag) VALUES (-b.id, b.tag)",
         changes=True),
    Form("for-update", PAIRS + " JOIN {b} b ON {on} FOR UPDATE OF a", locks=True),
    Form("filter-constant", FILTER, shape=":'shape'::geometry"),
    Form("filter-parameter", FILTER, shape="$1"),
    Form("filter-subquery", FILTER, shape="(SELECT geom FROM {b} WHERE id = 1)"),
    Form("nearest", "SELECT a.id, b.* FROM {a} a, "
         f"LATERAL (SELECT {{distance}} {MATCHES} ORDER BY 1 LIMIT 3) b",
         predicates=MEASURES),
    Form("nearest-scalar", f"SELECT a.id, (SELECT b.id {MATCHES} "
         "ORDER BY {distance}, b.id LIMIT 1) FROM {a} a", predicates=MEASURES),
    Form("nearest-ties", PAIRS + f" LEFT JOIN LATERAL (SELECT b.id {MATCHES} "
         "ORDER BY {distance} FETCH FIRST 2 ROWS WITH TIES) b ON true",
         predicates=MEASURES),
    Form("nearest-within", f"SELECT a.id, ARRAY(SELECT {{distance}} {MATCHES} "
         "AND {within} ORDER BY 1 OFFSET 1 LIMIT 10) FROM {a} a", predicates=MEASURES),
]

# Caps on the product of the tables' weighted sizes, which keep most queries short
MOST_WORK_WITH_INDEX = 300_000_000
MOST_WORK_WITHOUT = 1_000_000


@dataclass(frozen=True)
class Table:
    layer: Layer
    rows: int
    # Whether it has the rows nearest to the run's centre, or any rows
    local: bool
    indexed: bool
    analyzed: bool
    # A table that is written gets vacuumed, so it is kept apart from the others.
    written: bool
    # As in Predicate.  For a cast, the index is on the cast.
    geography: str = ""
    # Whether tag and name have B-trees
    btrees: bool = False
    # "partitions" or "children" if its rows are in several tables
    members: str = ""

    @property
    def name(self) -> str:
        marks = {"local": self.local, "noindex": not self.indexed,
                 "nostats": not self.analyzed, "written": self.written,
                 "btrees": self.btrees, self.geography: bool(self.geography),
                 self.members[:4]: bool(self.members)}
        return "_".join([self.layer.name, str(self.rows),
                         *(mark for mark, present in marks.items() if present)])

    @property
    def work(self) -> int:
        return self.rows * self.layer.weight

    def smaller(self) -> "Table":
        return replace(self, rows=SIZES[max(0, SIZES.index(self.rows) - 1)])


@dataclass(frozen=True)
class Query:
    number: int
    form: Form
    predicate: Predicate
    swapped: bool
    distance: float
    condition: str
    a: Table
    b: Table
    limit: int | None

    @property
    def name(self) -> str:
        return (f"#{self.number} {self.form.name} {self.predicate.name} "
                f"{self.condition} {self.a.name} x {self.b.name}"
                + (" limit" if self.limit else ""))

    def sql(self, template: str | None = None) -> str:
        """The text for psql, where the variable `shape` is b's first shape."""
        x, y = "a.geom", (self.form.shape or "b.geom").format(b=self.b.name)
        if self.swapped:
            x, y = y, x
        spatial = self.predicate.sql.format(x=x, y=y, d=self.distance)
        is_measure = "{distance}" in self.form.sql
        on = " AND ".join(filter(None, ["" if is_measure else spatial,
                                        CONDITIONS[self.condition]]))
        cast = "::geography" if self.predicate.geography == "cast" else ""
        sql = (template or self.form.sql).format(
            a=self.a.name, b=self.b.name, on=on or "true", distance=spatial,
            within=f"ST_DWithin({x}{cast}, {y}{cast}, {self.distance})")
        return f"{sql} LIMIT {self.limit}" if self.limit else sql

    def statement(self, shape: str, template: str | None = None) -> Statement:
        sql, setup = self.sql(template).replace(":'shape'", f"'{shape}'"), ""
        if self.form.shape == "$1":
            setup = ("SET LOCAL plan_cache_mode = force_generic_plan; DEALLOCATE ALL; "
                     f"PREPARE query (geometry) AS {sql}")
            sql = f"EXECUTE query ('{shape}')"
        return Statement(
            sql, setup=setup, writes=self.a.name if self.a.written else None,
            outcome=f"SELECT id, tag FROM {self.a.name}" if self.form.changes else None)

    def smaller(self) -> "Query":
        """The same with fewer rows in the heavier table.  At one row each, itself."""
        if self.b.rows > 1 and (self.b.work > self.a.work or self.a.rows == 1):
            return replace(self, b=self.b.smaller())
        return replace(self, a=self.a.smaller())


def draw_table(rng: random.Random, local: bool, written: bool, geography: str) -> Table:
    layer = rng.choice(LAYERS)
    most_rows = min(layer.most_rows, 3000) if written else layer.most_rows
    sizes = [size for size in SIZES if size <= most_rows]
    # Larger sizes are likelier, because small tables seldom have a pair.
    rows, = rng.choices(sizes, weights=range(2, 2 + len(sizes)))
    return Table(layer, rows, local, indexed=rng.random() < 0.7,
                 analyzed=rng.random() < 0.75, written=written, geography=geography)


def draw_storage(rng: random.Random, table: Table) -> Table:
    # VACUUM of a parent would leave its children's dead rows.
    kinds = ["partitions"] if table.written else ["partitions", "children"]
    return replace(table, btrees=rng.random() < 0.3,
                   members=rng.choice(kinds) if rng.random() < 0.15 else "")


def draw_query(seed: int, number: int) -> Query:
    """Each query depends on the seed and its number alone."""
    rng = random.Random(f"{seed} {number}")
    form = FORMS[number % len(FORMS)]
    predicate = rng.choice(form.predicates)
    conditions = list(CONDITIONS_ON_A if form.shape else CONDITIONS)
    local, written = rng.random() < 0.6, form.changes or form.locks
    query = Query(
        number, form, predicate, swapped=rng.random() < 0.5,
        distance=rng.choice(predicate.distances),
        condition="alone" if rng.random() < 0.35 else rng.choice(conditions),
        a=draw_table(rng, local, written, predicate.geography),
        b=draw_table(rng, local, False, predicate.geography),
        limit=rng.choice([1, 10, 100]) if not written and rng.random() < 0.2 else None)
    query = replace(query, a=draw_storage(rng, query.a), b=draw_storage(rng, query.b))
    if form.shape:
        query = replace(query, b=replace(query.b, rows=1))

    indexed = predicate.uses_index and query.b.indexed
    most_work = MOST_WORK_WITH_INDEX if indexed else MOST_WORK_WITHOUT
    while query.a.work * query.b.work > most_work:
        query = query.smaller()
    return query

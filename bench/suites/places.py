"""A place-search box: finding cities by name, against pg_trgm with unaccent.

A search succeeds if it returns a city of the wanted name early enough.  pg_trgm
gets, for each kind of search, the fastest of its settings that does nearly as
well as its best.
"""

import random
import statistics
import string
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..harness import Bench

SEARCHES = 2000
# pg_trgm is tuned and timed on the first of them, since it takes far longer.
TIMED = 100
THRESHOLDS = (0.3, 0.4, 0.5, 0.7, 0.9)
# The percentage points of success that pg_trgm may give up to be faster
TOLERANCE = 2
MAX_MILLISECONDS = 2
SPEEDUP = 5

SETUP = """
CREATE EXTENSION IF NOT EXISTS pg_trgm;
CREATE EXTENSION IF NOT EXISTS unaccent;
CREATE TABLE places AS SELECT id, name, lower(unaccent(name)) AS plain FROM cities;
ALTER TABLE places ADD PRIMARY KEY (id);
SELECT word_index('places', 'name');
CREATE INDEX ON places USING gin (plain gin_trgm_ops);
CREATE INDEX ON places USING gist (plain gist_trgm_ops(siglen = 256));
"""

OURS = """SELECT name FROM places_search($1, 5, {}) JOIN places ON id = doc
          ORDER BY score DESC, id"""
# OFFSET 0 keeps the planner from taking the GiST index for the order.
BY_GIN = """SELECT name FROM (SELECT * FROM places WHERE plain % lower(unaccent($1))
                              OFFSET 0) similar_ones
            ORDER BY plain <-> lower(unaccent($1)), name <> $1 LIMIT 5"""
BY_GIST = """SELECT name FROM places
             ORDER BY plain <-> lower(unaccent($1)) LIMIT 5"""


@dataclass
class Kind:
    """A way to type a name, and how well the box must take it."""

    title: str
    arguments: str
    places: int  # among how many of the first results the name must be
    target: float
    searches: list[tuple[str, str]]  # what is typed, and the wanted name


@dataclass
class Outcome:
    found: float  # percent
    milliseconds: float  # the mean


def with_typo(name: str, chance: random.Random) -> str:
    """Replaces, adds or drops a letter anywhere, or swaps it with the next."""
    while True:
        at = chance.choice([i for i, c in enumerate(name) if c.isalpha()])
        letter = chance.choice(string.ascii_lowercase)
        head, here = name[:at], name[at]
        after, tail = name[at + 1:at + 2], name[at + 2:]
        typed = head + chance.choice([letter + after, letter + here + after, after,
                                      after + here]) + tail
        if typed.lower() != name.lower():
            return typed


def kinds(bench: Bench) -> list[Kind]:
    chance = random.Random(bench.options.seed)
    names = bench.db.rows("""SELECT name, unaccent(name) FROM places
                             WHERE plain ~ '[a-z]' ORDER BY id""")

    def some(typing: Callable[[str], str]) -> list[tuple[str, str]]:
        return [(typing(name), name) for name, _ in chance.sample(names, SEARCHES)]

    accented = [(plain, name) for name, plain in names if plain != name]
    return [
        Kind("typed without accents", "match => 'any'", 5, 99,
             chance.sample(accented, min(SEARCHES, len(accented)))),
        Kind("typed with one typo", "typos => 1", 5, 97,
             some(lambda name: with_typo(name, chance))),
        Kind("typed in full under 'typeahead'", "match => 'typeahead'", 1, 99,
             some(lambda name: name)),
    ]


def attempt(bench: Bench, statement: str, kind: Kind, count: int) -> Outcome:
    searches = kind.searches[:count]
    start = time.perf_counter()
    results = [bench.db.rows(f"EXECUTE {statement}(%s)", typed)
               for typed, _ in searches]
    seconds = time.perf_counter() - start
    found = sum((name,) in rows[:kind.places]
                for (_, name), rows in zip(searches, results))
    return Outcome(100 * found / len(searches), 1000 * seconds / len(searches))


def tune_trigrams(bench: Bench, kind: Kind) -> tuple[str, str]:
    """Returns the statement to run and its name, and leaves its threshold set."""
    def choose(threshold: float) -> None:
        bench.db.execute(f"SET pg_trgm.similarity_threshold = {threshold}")

    trials = []
    settings = [("by_gist", 0.3), *(("by_gin", t) for t in THRESHOLDS)]
    for statement, threshold in settings:
        choose(threshold)
        trials.append((attempt(bench, statement, kind, TIMED), statement, threshold))
    best = max(outcome.found for outcome, _, _ in trials)
    _, statement, threshold = min(
        (trial for trial in trials if trial[0].found >= best - TOLERANCE),
        key=lambda trial: trial[0].milliseconds)
    choose(threshold)
    return statement, "GiST" if statement == "by_gist" else f"threshold {threshold}"


def measure(bench: Bench, kind: Kind) -> None:
    print(f"\nA city's name, {kind.title}", flush=True)
    bench.db.execute(f"PREPARE ours(text) AS {OURS.format(kind.arguments)}")
    place = "first" if kind.places == 1 else f"among the first {kind.places}"
    bench.at_least(f"{place}, of {len(kind.searches)}",
                   attempt(bench, "ours", kind, SEARCHES).found, kind.target, "%")

    statement, setting = tune_trigrams(bench, kind)
    runs = [(attempt(bench, "ours", kind, TIMED),
             attempt(bench, statement, kind, TIMED))
            for _ in range(bench.runs)]
    ours, theirs = (statistics.median(outcome.milliseconds for outcome in side)
                    for side in zip(*runs))
    bench.note(f"pg_trgm, {setting}",
               f"{theirs:8.2f} ms  finds {runs[0][1].found:.0f}% of {TIMED}")
    bench.at_most("gridindex", ours, MAX_MILLISECONDS, "ms")
    bench.at_least("faster than pg_trgm", theirs / ours, SPEEDUP, "x")
    bench.db.execute("DEALLOCATE ours")


def run(bench: Bench) -> None:
    db = bench.db
    if not bench.folder or not (bench.folder / "load.sql").is_file():
        print("\nFinding a city by name", flush=True)
        bench.note("skipped", "DATA must name a folder of real layers")
        return

    bench.layers.cities()
    db.execute(SETUP)
    db.execute("VACUUM ANALYZE places")
    db.execute(f"PREPARE by_gin(text) AS {BY_GIN}; PREPARE by_gist(text) AS {BY_GIST}")
    for kind in kinds(bench):
        if kind.searches and bench.wants(kind.title):
            measure(bench, kind)
    db.execute("DEALLOCATE by_gin; DEALLOCATE by_gist; DROP TABLE places CASCADE")

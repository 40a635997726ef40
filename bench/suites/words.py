"""The word index against tsvector with GIN, and against SQLite's FTS5."""

import itertools
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from .. import corpus
from ..database import Database
from ..harness import Bench, Contender

MEGABYTE = 1024 * 1024
TOP = 10
QUERIES = ["the", "horse river water"]
FREQUENT_WORDS = 100
INSERTS = 10_000

# The peer is spared a copy of the text, and may parse it in parallel.
BUILD_GIN = """
    CREATE TABLE vectors AS SELECT id, to_tsvector('simple', body) AS words FROM docs;
    CREATE INDEX vectors_gin ON vectors USING gin (words)"""


def build_fts5(lite: sqlite3.Connection) -> None:
    lite.executescript("""
        CREATE VIRTUAL TABLE fts USING fts5(body, content=docs, content_rowid=id);
        INSERT INTO fts (fts) VALUES ('rebuild')""")


def query(label: str, db: Database | sqlite3.Connection, sql: str, row_count: int,
          repeats: int) -> Contender:
    """A contender that runs a query, which has been run once to warm the caches."""
    def work() -> None:
        rows = db.rows(sql) if isinstance(db, Database) else db.execute(sql).fetchall()
        if len(rows) != row_count:
            raise SystemExit(f"bench: {len(rows)} rows, not {row_count}, from {sql}")

    work()
    return Contender(label, work, repeats=repeats)


def race(bench: Bench, title: str, target: float, ours: Contender, gin: Contender,
         fts5: Contender) -> None:
    our_seconds, gin_seconds, fts5_seconds = bench.compare(title, ours, gin, fts5)
    bench.at_least("speed-up", gin_seconds / our_seconds, target, "x")
    bench.note("speed-up over FTS5", f"{fts5_seconds / our_seconds:8.2f} x")


def builds(bench: Bench, lite: sqlite3.Connection) -> None:
    db = bench.db
    sides = [
        Contender("word_index", lambda: db.execute("SELECT word_index('docs', 'body')"),
                  lambda: db.execute("SELECT word_drop('docs')")),
        Contender("stored tsvector + GIN", lambda: db.execute(BUILD_GIN),
                  lambda: db.execute("DROP TABLE vectors")),
        Contender("SQLite FTS5", lambda: build_fts5(lite),
                  lambda: lite.execute("DROP TABLE fts"))]
    race(bench, f"Indexing {len(corpus.entries()):,} dictionary entries", 4, *sides)
    # The other comparisons need the indexes.
    for side in sides:
        side.work()
    db.execute("VACUUM (FREEZE, ANALYZE)")


def sizes(bench: Bench, lite: sqlite3.Connection) -> None:
    print("\nSize", flush=True)
    gin = bench.db.value("SELECT pg_relation_size('vectors_gin')")
    fts5, = lite.execute(
        "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'fts%'").fetchone()
    ours = bench.db.value("SELECT size_bytes FROM word_indexes "
                          "WHERE source_name = 'public.docs'")
    for label, size in ("word_index", ours), ("GIN alone", gin), ("SQLite FTS5", fts5):
        bench.note(label, f"{size / MEGABYTE:8.2f} MB")
    bench.at_most("size over GIN's", ours / gin, 1, "x")


def searches(bench: Bench, lite: sqlite3.Connection) -> None:
    for text in QUERIES:
        words = text.split()
        race(bench, f'Top {TOP} for "{text}"', 30,
             query("docs_search", bench.db,
                   f"SELECT * FROM docs_search('{text}', {TOP})", TOP, repeats=200),
             query("GIN + ts_rank", bench.db, f"""
                SELECT id, ts_rank(words, query) AS score
                FROM vectors, to_tsquery('simple', '{" | ".join(words)}') query
                WHERE words @@ query ORDER BY score DESC LIMIT {TOP}""",
                   TOP, repeats=10),
             query("SQLite FTS5", lite, f"""
                SELECT rowid, rank FROM fts('{" OR ".join(words)}')
                ORDER BY rank LIMIT {TOP}""", TOP, repeats=3))


def frequent_words(bench: Bench, lite: sqlite3.Connection) -> None:
    lite.execute("CREATE VIRTUAL TABLE vocabulary USING fts5vocab(fts, row)")
    top = f"ORDER BY 2 DESC LIMIT {FREQUENT_WORDS}"
    race(bench, f"The {FREQUENT_WORDS} most frequent words", 10,
         query("docs_words", bench.db,
               f"SELECT word, total_count FROM docs_words {top}",
               FREQUENT_WORDS, repeats=5),
         query("ts_stat", bench.db,
               f"SELECT word, nentry FROM ts_stat('SELECT words FROM vectors') {top}",
               FREQUENT_WORDS, repeats=2),
         query("SQLite FTS5", lite, f"SELECT term, cnt FROM vocabulary {top}",
               FREQUENT_WORDS, repeats=2))


def inserter(db: Database, label: str, table: str) -> Contender:
    """One-row transactions, with no round trip or flush to hide their cost."""
    count = len(corpus.entries())
    firsts = itertools.count(count + 1, INSERTS)

    def work() -> None:
        first = next(firsts)
        db.execute(f"""
            DO $$ BEGIN
                FOR n IN {first} .. {first + INSERTS - 1} LOOP
                    SET LOCAL synchronous_commit = off;
                    INSERT INTO {table} (id, body)
                    SELECT n, body FROM docs WHERE id = 1 + mod(n, {count});
                    COMMIT;
                END LOOP;
            END $$""")

    return Contender(label, work)


def inserts(bench: Bench) -> None:
    db = bench.db
    db.execute("""
        CREATE TABLE with_gin (id int PRIMARY KEY, body text, words tsvector
            GENERATED ALWAYS AS (to_tsvector('simple', body)) STORED);
        INSERT INTO with_gin SELECT * FROM docs;
        CREATE INDEX ON with_gin USING gin (words)""")
    ours, gin = bench.compare(f"{INSERTS:,} transactions that insert an entry",
                              inserter(db, "word_index", "docs"),
                              inserter(db, "stored tsvector + GIN", "with_gin"))
    bench.at_most("time over GIN's", ours / gin, 2, "x")
    for problem, detail in db.rows("SELECT * FROM word_verify('docs')"):
        raise SystemExit(f"bench: docs: {problem}: {detail}")


def run(bench: Bench) -> None:
    corpus.create_table(bench.db, "docs")
    with (tempfile.TemporaryDirectory() as folder,
          closing(sqlite3.connect(Path(folder, "docs.db"))) as lite):
        lite.execute("PRAGMA cache_size = -262144")
        lite.execute("CREATE TABLE docs (id INTEGER PRIMARY KEY, body TEXT)")
        lite.executemany("INSERT INTO docs VALUES (?, ?)", corpus.entries())
        lite.commit()
        builds(bench, lite)
        sizes(bench, lite)
        searches(bench, lite)
        frequent_words(bench, lite)
    inserts(bench)
    bench.db.execute("DROP TABLE docs, vectors, with_gin")

"""A common word inside a map window, against GIN with GiST."""

from .. import corpus
from ..harness import Bench
from .words import TOP, query

POINT_COUNT = 2_000_000
WINDOW_POINTS = POINT_COUNT // 100
WORD = "the"

# Each point has 60 characters from the middle of a dictionary entry.
NOTES = """
    CREATE TABLE notes AS
    SELECT id, geom, body, to_tsvector('simple', body) AS words
    FROM (SELECT p.id, p.geom, substr(e.body, length(e.body) / 2 - 30, 60) AS body
          FROM {points} p JOIN entries e ON e.id = 1 + mod(p.id, {entries})) texts;
    ALTER TABLE notes ADD PRIMARY KEY (id);
    CREATE INDEX ON notes USING gist (geom);
    CREATE INDEX ON notes USING gin (words)"""

# The square round the first point that holds a given number of points.
WINDOW = """
    SELECT ST_Expand(centre.geom,
                     greatest(abs(ST_X(n.geom) - ST_X(centre.geom)),
                              abs(ST_Y(n.geom) - ST_Y(centre.geom))))
    FROM notes n, notes centre WHERE centre.id = 1
    ORDER BY greatest(abs(ST_X(n.geom) - ST_X(centre.geom)),
                      abs(ST_Y(n.geom) - ST_Y(centre.geom)))
    OFFSET %s LIMIT 1"""


def run(bench: Bench) -> None:
    db = bench.db
    corpus.create_table(db, "entries")
    db.execute(NOTES.format(points=bench.layers.points(POINT_COUNT),
                            entries=len(corpus.entries())))
    db.execute("SELECT word_index('notes', 'body')")
    db.execute("VACUUM (ANALYZE)")
    window = f"'{db.value(WINDOW, WINDOW_POINTS)}'::geometry"

    ours, peer = bench.compare(
        f'Top {TOP} for "{WORD}" in a window with {WINDOW_POINTS:,} '
        f"of {POINT_COUNT:,} points",
        query("notes_search", db,
              f"SELECT * FROM notes_search('{WORD}', {TOP}, {window})",
              TOP, repeats=100),
        query("GIN + GiST + ts_rank", db, f"""
            SELECT id, ts_rank(words, query) AS score
            FROM notes, to_tsquery('simple', '{WORD}') query
            WHERE words @@ query AND ST_Intersects(geom, {window})
            ORDER BY score DESC LIMIT {TOP}""", TOP, repeats=10))
    bench.at_least("speed-up", peer / ours, 10, "x")
    db.execute("DROP TABLE notes, entries")

"""The 10 nearest of 2M points, against ORDER BY on the source with GiST."""

from ..harness import Bench, Contender

POINTS = 2_000_000
QUERIES = 2_000
TARGET_RATIO = 2.5
LAYOUTS = {"7 x 4": "7, 4", "32 x 32": "32, 32",
           "kd, 28 cells": "cells => 28", "kd, 1,024 cells": "cells => 1024"}


def contender(bench: Bench, label: str, query: str, places: list[str]) -> Contender:
    # One round trip, so that the client's time does not flatter the ratio.
    script = ";".join(query.format(f"'{place}'::geometry") for place in places)
    bench.db.execute(script)
    return Contender(label, lambda: bench.db.execute(script), lambda: None)


def run(bench: Bench) -> None:
    db = bench.db
    source = bench.layers.points(POINTS)
    places = [row[0] for row in db.rows(
        f"SELECT ST_Translate(geom, 0.01, 0.01) FROM {source} WHERE id <= %s", QUERIES)]
    db.execute(f"CREATE INDEX nearest_peer ON {source} USING gist (geom)")
    plain = f"SELECT * FROM {source} ORDER BY geom <-> {{}} LIMIT 10"
    grid = f"SELECT * FROM {source}_nearest({{}}, 10)"

    for title, size in LAYOUTS.items():
        db.execute(f"SELECT grid_partition(%s, {size})", source)
        for place in places[:20]:
            point = f"'{place}'::geometry"
            distances = f"SELECT geom <-> {point} FROM ({{}}) nearest"
            if (db.rows(distances.format(plain.format(point)))
                    != db.rows(distances.format(grid.format(point)))):
                raise SystemExit(f"bench: the rows nearest to {place} differ")
        plain_seconds, grid_seconds = bench.compare(
            f"10 nearest, {QUERIES:,} queries with planning, {title}",
            contender(bench, "source with GiST", plain, places),
            contender(bench, "grid", grid, places))
        bench.at_most("time over the source's", grid_seconds / plain_seconds,
                      TARGET_RATIO, "x")
        db.execute("SELECT grid_drop(%s)", source)
    db.execute("DROP INDEX nearest_peer")

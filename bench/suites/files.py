"""Time and memory of grid_export and grid_import, against COPY of the same text."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from ..database import Database
from ..harness import Bench, Contender
from ..memory import PeakMemory

ROWS = 1_000_000
TARGET_RATIO = 2
# Both stream, so this is work_mem's default, the catalog caches and a few buffers.
TARGET_MB = 32

# What COPY selects to write a shape's text, and the columns that it reads it into.
PEERS = {
    "wkt": ("ST_AsText(geom, 25)", "geom geometry", ""),
    "point": ("ST_X(geom), ST_Y(geom)", "x float8, y float8", "(FORMAT csv)"),
}


def peak_megabytes(sql: str) -> float:
    # A used backend could hide growth in memory that it had freed and kept.
    with closing(Database()) as db:
        db.execute("SET work_mem = '4MB'; SELECT postgis_lib_version()")
        with PeakMemory(db.value("SELECT pg_backend_pid()")) as peak:
            db.execute(sql)
    return peak.backend_megabytes


def measure(bench: Bench, source: str, shape: str, folder: Path) -> None:
    db = bench.db
    selected, columns, options = PEERS[shape]
    index, text = folder / "index", folder / "text"
    export = f"SELECT grid_export('{source}', '{index}', '{shape}')"
    load = f"SELECT grid_import('{index}', 'loaded', '{shape}', 4326)"

    def check_and_drop() -> None:
        if db.value("SELECT count(*) FROM loaded") != ROWS:
            raise SystemExit("bench: the load has the wrong number of rows")
        db.execute("DROP TABLE loaded")

    ours, peer = bench.compare(
        f"export of {ROWS:,} rows of {source} as {shape}",
        Contender("grid_export", lambda: db.execute(export),
                  lambda: shutil.rmtree(index)),
        Contender("COPY TO", lambda: db.execute(
            f"COPY (SELECT {selected} FROM {source}) TO '{text}' {options}")))
    bench.at_most("time over COPY's", ours / peer, TARGET_RATIO, "x")
    bench.at_most("peak memory", peak_megabytes(export), TARGET_MB, "MB")

    ours, peer = bench.compare(
        "import of the same",
        Contender("grid_import", lambda: db.execute(load), check_and_drop),
        Contender("COPY FROM", lambda: db.execute(
            f"CREATE TABLE loaded ({columns}); COPY loaded FROM '{text}' {options}"),
            check_and_drop))
    bench.at_most("time over COPY's", ours / peer, TARGET_RATIO, "x")
    bench.at_most("peak memory", peak_megabytes(load), TARGET_MB, "MB")
    check_and_drop()
    shutil.rmtree(index)


def run(bench: Bench) -> None:
    points = bench.layers.points(ROWS)
    # A degree long, so that some cross the edges of cells.
    bench.db.execute(f"""
        CREATE TABLE segments AS
        SELECT id, ST_MakeLine(geom, ST_Translate(geom, 0.8, 0.6)) AS geom
        FROM {points}""")
    bench.db.execute("VACUUM (FREEZE, ANALYZE) segments")

    with tempfile.TemporaryDirectory() as folder:
        server = Path(bench.db.value("SHOW data_directory")).owner()
        shutil.chown(folder, server)
        for source, shapes in (points, ["point", "wkt"]), ("segments", ["wkt"]):
            bench.db.execute("SELECT grid_partition(%s, 7, 4)", source)
            for shape in shapes:
                measure(bench, source, shape, Path(folder))
            bench.db.execute("SELECT grid_drop(%s)", source)
    bench.db.execute("DROP TABLE segments")

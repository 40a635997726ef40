"""Time and memory of grid_partition when the table far outgrows its memory."""

from contextlib import closing

from ..database import Database
from ..harness import Bench, Contender
from ..memory import PeakMemory
from .build import drop_grid

SMALL = 2_000_000
LARGE = 20_000_000
MAINTENANCE_WORK_MEM_MB = 64
# For what no setting bounds: catalog caches, libraries, the workers themselves.
OVERHEAD_MB = 32


def measured_build(bench: Bench, count: int, peaks: list[PeakMemory]) -> Contender:
    source = bench.layers.points(count)

    def work() -> None:
        # A used backend could hide growth in memory that it had freed and kept.
        with closing(Database()) as db:
            db.execute(f"SET maintenance_work_mem = '{MAINTENANCE_WORK_MEM_MB}MB'")
            db.execute("SELECT postgis_lib_version()")
            with PeakMemory(db.value("SELECT pg_backend_pid()")) as peak:
                db.execute("SELECT grid_partition(%s, 7, 4)", source)
            peaks.append(peak)

    return Contender(f"{count:,} points", work, lambda: drop_grid(bench.db, source))


def run(bench: Bench) -> None:
    peaks: dict[int, list[PeakMemory]] = {SMALL: [], LARGE: []}
    small_seconds, large_seconds = bench.compare(
        f"grid_partition, 7 x 4, maintenance_work_mem = {MAINTENANCE_WORK_MEM_MB}MB",
        *(measured_build(bench, count, peaks[count]) for count in peaks))
    bench.at_most("time for ten times the rows", large_seconds / small_seconds, 12, "x")

    for count, samples in peaks.items():
        backend = max(peak.backend_megabytes for peak in samples)
        bench.note(f"peak memory, {count:,}, backend", f"{backend:8.2f} MB")
        bench.at_most(f"peak memory, {count:,}, with workers",
                      max(peak.with_workers_megabytes for peak in samples),
                      MAINTENANCE_WORK_MEM_MB + OVERHEAD_MB, "MB")

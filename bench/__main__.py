"""Runs benchmark suites on the empty database that libpq's variables name."""

import argparse
import importlib
import os
import pkgutil
import sys
from pathlib import Path

from . import suites
from .database import Database
from .harness import Bench
from .layers import Layers

DEFAULT_SUITES = ["build"]


def parse_arguments() -> argparse.Namespace:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("suites", nargs="*", default=DEFAULT_SUITES,
                        help=f"any of {', '.join(known)}, or all")
    parser.add_argument("--data", type=Path,
                        help="a folder of real layers with a load.sql, or of CACM")
    parser.add_argument("--runs", type=int, default=3,
                        help="timed runs of each side (default: %(default)s)")
    arguments = parser.parse_args()

    if arguments.suites == ["all"]:
        arguments.suites = known
    for name in arguments.suites:
        if name not in known:
            parser.error(f"no suite is named {name}; choose from {', '.join(known)}")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    db = Database()
    db.execute("CREATE EXTENSION gridindex CASCADE")
    print(f"PostgreSQL {db.value('SHOW server_version')}, "
          f"PostGIS {db.value('SELECT postgis_lib_version()')}, "
          f"{os.cpu_count()} cores, {arguments.data or 'seeded'} data, "
          f"median (range) of {arguments.runs} alternating runs", flush=True)

    bench = Bench(db, Layers(db, arguments.data), arguments.runs, arguments.data)
    for name in arguments.suites:
        importlib.import_module(f"{suites.__name__}.{name}").run(bench)

    print(f"\n{sum(bench.verdicts)} of {len(bench.verdicts)} targets met")
    return 0 if all(bench.verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

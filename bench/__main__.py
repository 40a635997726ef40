"""Runs benchmark suites on the scratch database that libpq's variables name.

Layers that an earlier run left there are used again.
"""

import argparse
import importlib
import os
import pkgutil
import re
import sys
from pathlib import Path

from . import suites
from .database import Database
from .harness import Bench, Options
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
    parser.add_argument("--only", default="", metavar="PATTERN",
                        help="a regular expression for the names of the queries to run")
    parser.add_argument("--cpu-time", action="store_true",
                        help="forms, generated, windows: time one backend's CPU")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="forms: draw the speed-ups as an SVG chart")
    parser.add_argument("--seed", type=int, default=1,
                        help="generated: chooses the queries (default: %(default)s)")
    parser.add_argument("--count", type=int, default=300,
                        help="generated: how many queries (default: %(default)s)")
    parser.add_argument("--scale", type=float, default=1,
                        help="spatialbench, words_peers: the scale factor "
                        "(default: %(default)s)")
    parser.add_argument("--cache", type=Path, default=Path("build/spatialbench"),
                        help="spatialbench: where to keep data (default: %(default)s)")
    parser.add_argument("--alone", action="store_true",
                        help="spatialbench: run neither the peers nor PostGIS's plans")
    arguments = parser.parse_args()

    if arguments.suites == ["all"]:
        arguments.suites = known
    for name in arguments.suites:
        if name not in known:
            parser.error(f"no suite is named {name}; choose from {', '.join(known)}")
    for name in ("runs", "count", "scale"):
        if getattr(arguments, name) <= 0:
            parser.error(f"--{name} must be positive")
    try:
        arguments.only = re.compile(arguments.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if arguments.data and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    db = Database()
    db.execute("CREATE EXTENSION IF NOT EXISTS gridindex CASCADE; LOAD 'gridindex'")
    print(f"PostgreSQL {db.value('SHOW server_version')}, "
          f"PostGIS {db.value('SELECT postgis_lib_version()')}, "
          f"{os.cpu_count()} cores, {arguments.data or 'seeded'} data, "
          f"median (range) of {arguments.runs} alternating runs", flush=True)

    options = Options(arguments.only, arguments.cpu_time, arguments.seed,
                      arguments.count, arguments.scale, arguments.cache,
                      arguments.alone, arguments.chart)
    bench = Bench(db, Layers(db, arguments.data), arguments.runs, arguments.data,
                  options)
    for name in arguments.suites:
        importlib.import_module(f"{suites.__name__}.{name}").run(bench)

    print(f"\n{sum(bench.verdicts)} of {len(bench.verdicts)} targets met")
    return 0 if all(bench.verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)

"""How evenly each method spreads skewed layers over 64 cells, copies included."""

from ..harness import Bench

TARGET_SKEW = 1.15
TARGETED = ("str", "kd")
SIZES = {"uniform": "8, 8", "str": "8, 8", "kd": "cells => 64", "quad": "cells => 64"}


def run(bench: Bench) -> None:
    for source in bench.layers.cities(), bench.layers.shorelines():
        print(f"\nlargest of 64 cells over the mean, {source}", flush=True)
        for method, size in SIZES.items():
            bench.db.execute(f"SELECT grid_partition(%s, {size}, method => %s)",
                             source, method)
            skew = bench.db.value("SELECT skew FROM grid_tables WHERE grid_name = %s",
                                  f"public.{source}")
            bench.db.execute("SELECT grid_drop(%s)", source)
            if method in TARGETED:
                bench.at_most(method, skew, TARGET_SKEW, "x")
            else:
                bench.note(method, f"{skew:8.2f} x")

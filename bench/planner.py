"""Measures the planner: its packings of MiniMalloc's instances, and its time on many buffers."""

import argparse
import random
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from anymetal.cli.buffer_table import BufferTable
from anymetal.planner import Item, Packing, pack


def timed(items: Sequence[Item], seconds: float = 0) -> tuple[Packing, float]:
    start = time.perf_counter()
    packing = pack(items, seconds=seconds)
    return packing, 1000 * (time.perf_counter() - start)


def report_instances(files: Sequence[Path], seconds: float) -> None:
    ratios = []
    for file in files:
        packing, milliseconds = timed([row.item for row in BufferTable(file).rows], seconds)
        ratios.append(packing.size / int(file.stem.rpartition(".")[2]))
        print(f"{file.name}: {ratios[-1]:.3f} of its capacity, in {milliseconds:.0f} ms")
    print(f"geometric mean with --seconds {seconds:g}: {statistics.geometric_mean(ratios):.3f}")


def random_items(count: int, longest: int) -> list[Item]:
    rng = random.Random(1)
    births = (rng.randrange(count) for _ in range(count))
    return [Item(begin, begin + rng.randint(1, min(longest, count)), rng.randint(1, 10_000)) for begin in births]


def report_growth() -> None:
    for longest in (100, 100_000):
        for count in (10_000, 100_000):
            items = random_items(count, longest)
            packing, milliseconds = min((timed(items) for _ in range(5)), key=lambda run: run[1])
            ratio = packing.size / packing.lower_bound
            print(f"{count:,} buffers, live for up to {longest:,}: {ratio:.3f} of the bound, in {milliseconds:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="NAME.CAPACITY.csv")
    files = parser.parse_args().files
    for seconds in (0, 10) if files else ():
        report_instances(files, seconds)
    report_growth()


if __name__ == "__main__":
    main()

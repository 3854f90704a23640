"""What the benchmarks measure, how they time it, and the table that shows it."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

COSTS = ("µs", "MiB", "millinats")  # Units of which less is better.


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    unit: str
    ours: Sequence[float]
    theirs: Sequence[float]
    target: float | None  # Of the ratio.
    share: float | None = None  # Of the bandwidth of a copy on the device.
    share_target: float = 0

    @property
    def ratio(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.theirs)

    @property
    def spread(self) -> float:
        """The standard deviation of the ratio of two samples."""
        sides = [side for side in (self.ours, self.theirs) if len(side) > 1]
        return self.ratio * math.hypot(*(statistics.stdev(side) / statistics.fmean(side) for side in sides))

    @property
    def is_met(self) -> bool:
        if self.target is None:
            return True
        is_enough = self.ratio <= self.target if self.unit in COSTS else self.ratio >= self.target
        return is_enough and (self.share or 0) >= self.share_target


def table_of(rows: Sequence[Row]) -> str:
    lines = [
        "| Work | Peer | Unit | AnyMetal | Peer's | Ratio | Target | Bandwidth |",
        "|---|---|---|--:|--:|--:|---|--:|",
    ]
    for row in rows:
        target = "" if row.target is None else f"{'≤' if row.unit in COSTS else '≥'} {row.target:g}"
        target += f", {row.share_target:.0%}" * (row.share_target > 0) + " **missed**" * (not row.is_met)
        ours, theirs = (_three_digits(statistics.median(side)) for side in (row.ours, row.theirs))
        ratio = f"{row.ratio:.2f} ± {row.spread:.2f}" if row.ratio >= 0.02 else f"{row.ratio:.4f} ± {row.spread:.4f}"
        share = "" if row.share is None else f"{row.share:.0%}"
        lines.append(f"| {row.work} | {row.peer} | {row.unit} | {ours} | {theirs} | {ratio} | {target} | {share} |")
    return "\n".join(lines)


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Work:
    call: Callable[[], Any]
    wait: Callable[[], Any] = lambda: None

    def seconds_per_call(self, calls: int) -> float:
        call = self.call
        start = time.perf_counter()
        for _ in range(calls):
            call()
        self.wait()
        return (time.perf_counter() - start) / calls


def take_turns(*sides: Work, rounds: int = 7, pause: float = 0) -> list[list[float]]:
    """Seconds per call, for each side and each round of at least 20 ms. Turns let a noisy machine slow all alike.

    `pause` lets the threads of one side stop spinning before the next starts.
    """
    for side in sides:
        side.seconds_per_call(2)
    counts = [1 + int(0.02 / side.seconds_per_call(4)) for side in sides]
    samples: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for side, calls, seconds in zip(sides, counts, samples, strict=True):
            time.sleep(pause)
            side.seconds_per_call(1)
            seconds.append(side.seconds_per_call(calls))
    return samples

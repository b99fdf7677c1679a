"""Timing, and the lines that `make bench` prints."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def timed(work: Callable[[], Any], prepare: Callable[[], Any] = lambda: None, runs: int = 5) -> float:
    """The median seconds of several runs. `prepare` runs before each, off the clock."""
    seconds = []
    for _ in range(runs):
        prepare()
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def show(work: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f" [{target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"{work}: {figure}{verdict}", flush=True)


def race(work: str, ours: float, peer: str, theirs: float, factor: float, remark: str = "", fair: bool = True) -> None:
    """`fair` is whether our result is as good as the peer's, without which speed does not count."""
    figure = f"{duration(ours)} beside {duration(theirs)} for {peer}, {theirs / ours:,.2f} times as fast{remark}"
    show(work, figure, f"target {factor:,g}", fair and theirs / ours >= factor)

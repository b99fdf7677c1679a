"""Long work is a generator that yields its progress, from 0 to 1, and returns its result.

The panel runs it a little at a time, so that it can show progress and be cancelled. Everything else calls `finish`.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TypeVar

Result = TypeVar("Result")


def finish(work: Generator[float, None, Result]) -> Result:
    try:
        while True:
            next(work)
    except StopIteration as stop:
        return stop.value


def as_part(work: Generator[float, None, Result], low: float, high: float) -> Generator[float, None, Result]:
    """Return the same work as one part of a longer job, whose progress runs from `low` to `high` meanwhile."""
    while True:
        try:
            share = next(work)
        except StopIteration as stop:
            return stop.value
        yield low + (high - low) * share

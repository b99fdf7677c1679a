"""A long take is worked through in overlapping sections, so that time grows with its length and memory does not."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..motion import Take

MARGIN = 2500  # frames on each side that a section's repairs learn from
SEARCH_MARGIN = 1000  # and that it is searched with
_POSES = 400_000  # frames times bones in a section, margins aside


def section_rows(take: Take) -> list[slice]:
    """Return equal runs of rows that cover the take; just one, unless that is well over a section long."""
    count = max(round(len(take) / max(_POSES // len(take.skeleton), 2 * MARGIN)), 1)
    cuts = np.linspace(0, len(take), count + 1).astype(int).tolist()
    return list(map(slice, cuts, cuts[1:]))


def around(take: Take, start: int, stop: int, margin: int | None = None) -> slice:
    """Return the rows from `start` to `stop`, with a margin on each side as far as the take goes."""
    margin = MARGIN if margin is None else margin
    return slice(max(start - margin, 0), min(stop + margin, len(take)))


def groups(take: Take, ranges: Sequence[slice]) -> list[list[int]]:
    """Return the ranges' indices, by the core that they start in. Ranges that overlap or touch stay together."""
    ends = [core.stop for core in section_rows(take)]
    grouped: list[list[int]] = []
    limit = reach = -1
    for index in sorted(range(len(ranges)), key=lambda index: ranges[index].start):
        start = ranges[index].start
        if start >= limit and start > reach:
            grouped.append([])
            limit = next(end for end in ends if end > start)
        grouped[-1].append(index)
        reach = max(reach, ranges[index].stop)
    return [sorted(group) for group in grouped]

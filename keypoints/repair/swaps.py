"""Two points that carry each other's labels for a while.

For a likely pair, each frame is either straight or crossed. A state costs the strain on the two points' links, and a
change of state costs what it does to their paths. The cheapest sequence of states is the answer, through gaps too.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...motion.arrays import Array, norm
from ...motion.series import runs
from ...solvers.hinges.paths import cheapest_path
from .breaks import Jumps, Suspect
from .links import Links, median

_BROKEN_PATH_COST = 15.0  # in frames of torn links
_CLEAR_CROSSING = -0.65  # the agreement below which two paths clearly change places
_MOST_TORN = 0.3  # the share of torn links that a right label may still have
_CROSSED_FRAME_COST = 0.02  # so that labels stay where nothing speaks against them


class Swap(NamedTuple):
    a: int
    b: int
    start: int
    stop: int


def undo_swaps(points: Array, jumps: Jumps, suspects: list[Suspect], links: Links, swapped: Array) -> list[Swap]:
    """Return the swaps, after undoing them in `points` and marking them in `swapped` (frames, points).

    No value is swapped twice, so their order does not matter.
    """
    swaps = []
    for a, b in dict.fromkeys(tuple(sorted(pair)) for pair in _likely_pairs(points, jumps, suspects, links)):
        # A neighbour that jumps with them may be swapped with them, as a whole leg is, and so proves nothing.
        moments = jumps.rows[np.isin(jumps.points, (a, b))]
        doubted = [a, b, *jumps.points[np.isin(jumps.rows, moments)]]
        for start, stop in _swapped_stretches(points, a, b, links, doubted, moments):
            if not swapped[start:stop, [a, b]].any():
                points[start:stop, [a, b]], swapped[start:stop, [a, b]] = points[start:stop, [b, a]], True
                swaps.append(Swap(a, b, start, stop))
    return swaps


def _likely_pairs(points: Array, jumps: Jumps, suspects: list[Suspect], links: Links) -> Iterator[tuple[int, int]]:
    """Yield the pairs in which one point jumps onto the other's path, or strains the other's links."""
    for point, row, offset in zip(jumps.points.tolist(), jumps.rows, jumps.offsets):
        for here, there in ((row, row - 1), (row - 1, row)):  # it lands on another's path, or comes off one
            velocity = points[row, point] - points[row - 1, point] - offset
            misses = np.nan_to_num(norm(points[here, point] - points[there] - velocity * (here - there)), nan=np.inf)
            if (other := int(misses.argmin())) != point and misses[other] < 0.5 * norm(offset):
                yield point, other
    for point, start, stop, *_ in suspects:
        frame = points[(start + stop) // 2]
        strain = np.abs(norm(frame[point] - frame[links.others]) - links.lengths) / links.slack
        strains = np.nan_to_num(median(np.where(links.others == point, np.nan, strain)), nan=np.inf)
        if (other := int(strains.argmin())) != point and strains[other] < 4:
            yield point, other


def _swapped_stretches(
    points: Array, a: int, b: int, links: Links, doubted: list[int], moments: Array
) -> Iterator[tuple[int, int]]:
    """Yield the (start, stop) of each stretch on which two points carry each other's labels.

    Links to the `doubted` points are ignored. `moments` are the rows on which either point jumps.
    """
    first, second = points[:, a], points[:, b]

    def misfit(label: int, track: Array) -> Array:
        """Return the share (frames,) of a label's links that would be torn if it were on this track."""
        strain = np.where(np.isin(links.others[label], doubted), np.nan, links.strain(label, track, points))
        counts = np.isfinite(strain).sum(1)
        return np.nansum(np.clip((strain - 2) / 4, 0, 1), 1) / np.where(counts, counts, np.nan)

    misfits = np.array([[misfit(a, first), misfit(b, second)], [misfit(b, first), misfit(a, second)]])
    costs = np.where(np.isfinite(misfits).all(0), misfits, 0).sum(1) + np.array([[0], [_CROSSED_FRAME_COST]])
    agree, sudden = _agreement(first, second), np.isin(np.arange(1, len(points)), moments)
    # Labels change places only at a jump or a gap. Elsewhere the two have merely passed each other.
    runs_on = np.isfinite(np.diff(points[:, [a, b], 0], axis=0)).any(1) & ~sudden
    agree = np.where(runs_on, 1, agree)
    stay, change = _BROKEN_PATH_COST * np.maximum(-agree, 0), _BROKEN_PATH_COST * np.maximum(agree, 0) + 1
    crossed = cheapest_path(costs, np.array([[stay, change], [change, stay]])) == 1
    seen = np.isfinite(first[:, 0]) | np.isfinite(second[:, 0])
    for start, stop in runs(crossed):
        known = misfits[1, :, start:stop][np.isfinite(misfits[1, :, start:stop])]
        ends = [row - 1 for row in (start, stop) if 0 < row < len(points)]
        keeps_links = not len(known) or known.mean() < _MOST_TORN
        mends = costs[0, start:stop].mean() > costs[1, start:stop].mean() + 0.3
        in_view = np.isfinite(np.diff(points[:, [a, b], 0], axis=0)[ends]).all(1)
        joined = (agree[ends] < np.where(in_view, _CLEAR_CROSSING, 0.5)).all()
        proven = mends or (len(ends) and (agree[ends] < _CLEAR_CROSSING).all())
        if keeps_links and joined and proven and len(rows := np.flatnonzero(seen[start:stop])):
            yield start + int(rows[0]), start + int(rows[-1]) + 1


def _agreement(first: Array, second: Array) -> Array:
    """Return how well two paths continue as labelled (frames - 1,): 1 if they do, -1 if they change places."""
    pair = np.stack([first, second])
    velocities = np.diff(pair, axis=1)
    earlier = np.nan_to_num(np.pad(velocities[:, :-1], ((0, 0), (1, 0), (0, 0))))
    # The velocity before may be a jump itself, so standing still is a guess too.
    straight, crossed = (
        np.minimum(norm(moves), norm(moves - earlier)).sum(0) for moves in (velocities, pair[::-1, 1:] - pair[:, :-1])
    )
    both = (crossed - straight) / (crossed + straight + 1e-30)
    reach = np.nan_to_num(np.fmax(median(norm(first - second)) / 2, 4 * median(norm(velocities).ravel()))) + 1e-30

    def joins(before: Array, after: Array) -> Array:
        return np.nan_to_num(0.5 - np.minimum(norm(after[1:] - before[:-1]) / reach, 1))

    alone = joins(first, first) + joins(second, second) - joins(first, second) - joins(second, first)
    return np.where(np.isfinite(both), both, alone)

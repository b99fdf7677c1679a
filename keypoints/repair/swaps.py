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

_BREAK = 15.0  # what a broken path costs, in frames of torn links
_CROSSING = -0.65  # the agreement below which two paths clearly change places
_FITS = 0.3  # the share of torn links that a right label may still have
_UNLIKELY = 0.02  # what a crossed frame costs


class Swap(NamedTuple):
    a: int
    b: int
    start: int
    stop: int


def undo_swaps(points: Array, jumps: Jumps, suspects: list[Suspect], links: Links, swapped: Array) -> list[Swap]:
    """Swap them back in `points`, and mark that in `swapped`. None is swapped twice, so the swaps have no order."""
    swaps = []
    for a, b in dict.fromkeys(tuple(sorted(pair)) for pair in _likely_pairs(points, jumps, suspects, links)):
        # A neighbour that jumps with them may be swapped with them, as a whole leg is, and so proves nothing.
        moments = jumps.rows[np.isin(jumps.points, (a, b))]
        doubted = [a, b, *jumps.points[np.isin(jumps.rows, moments)]]
        for start, stop in _crossed(points, a, b, links, doubted, moments):
            if not swapped[start:stop, [a, b]].any():
                points[start:stop, [a, b]], swapped[start:stop, [a, b]] = points[start:stop, [b, a]], True
                swaps.append(Swap(a, b, start, stop))
    return swaps


def _likely_pairs(points: Array, jumps: Jumps, suspects: list[Suspect], links: Links) -> Iterator[tuple[int, int]]:
    for point, row, offset in zip(jumps.points.tolist(), jumps.rows, jumps.offsets):
        for here, there in ((row, row - 1), (row - 1, row)):  # it lands on another's path, or comes off one
            step = points[row, point] - points[row - 1, point] - offset
            misses = np.nan_to_num(norm(points[here, point] - points[there] - step * (here - there)), nan=np.inf)
            if (other := int(misses.argmin())) != point and misses[other] < 0.5 * norm(offset):
                yield point, other
    for point, start, stop, *_ in suspects:
        frame = points[(start + stop) // 2]
        strain = np.abs(norm(frame[point] - frame[links.others]) - links.lengths) / links.slack
        fits = np.nan_to_num(median(np.where(links.others == point, np.nan, strain)), nan=np.inf)
        if (other := int(fits.argmin())) != point and fits[other] < 4:
            yield point, other


def _crossed(
    points: Array, a: int, b: int, links: Links, doubted: list[int], moments: Array
) -> Iterator[tuple[int, int]]:
    """`moments` are the rows on which either point jumps."""
    first, second = points[:, a], points[:, b]

    def misfit(label: int, track: Array) -> Array:
        strain = np.where(np.isin(links.others[label], doubted), np.nan, links.strain(label, track, points))
        counts = np.isfinite(strain).sum(1)
        return np.nansum(np.clip((strain - 2) / 4, 0, 1), 1) / np.where(counts, counts, np.nan)

    misfits = np.array([[misfit(a, first), misfit(b, second)], [misfit(b, first), misfit(a, second)]])
    costs = np.where(np.isfinite(misfits).all(0), misfits, 0).sum(1) + np.array([[0], [_UNLIKELY]])
    agree, sudden = _agreement(first, second), np.isin(np.arange(1, len(points)), moments)
    # Labels change places only at a jump or a gap. Elsewhere the two have merely passed each other.
    runs_on = np.isfinite(np.diff(points[:, [a, b], 0], axis=0)).any(1) & ~sudden
    agree = np.where(runs_on, 1, agree)
    stay, change = _BREAK * np.maximum(-agree, 0), _BREAK * np.maximum(agree, 0) + 1
    crossed = cheapest_path(costs, np.array([[stay, change], [change, stay]])) == 1
    seen = np.isfinite(first[:, 0]) | np.isfinite(second[:, 0])
    for start, stop in runs(crossed):
        known = misfits[1, :, start:stop][np.isfinite(misfits[1, :, start:stop])]
        ends = [row - 1 for row in (start, stop) if 0 < row < len(points)]
        fits = not len(known) or known.mean() < _FITS
        mends = costs[0, start:stop].mean() > costs[1, start:stop].mean() + 0.3
        in_view = np.isfinite(np.diff(points[:, [a, b], 0], axis=0)[ends]).all(1)
        joined = (agree[ends] < np.where(in_view, _CROSSING, 0.5)).all()
        proven = mends or (len(ends) and (agree[ends] < _CROSSING).all())
        if fits and joined and proven and len(rows := np.flatnonzero(seen[start:stop])):
            yield start + int(rows[0]), start + int(rows[-1]) + 1


def _agreement(first: Array, second: Array) -> Array:
    """(frames - 1,): from 1 where the two paths run on as they are labelled, to -1 where each runs on as the other."""
    pair = np.stack([first, second])
    steps = np.diff(pair, axis=1)
    earlier = np.nan_to_num(np.pad(steps[:, :-1], ((0, 0), (1, 0), (0, 0))))
    # The step before may be a jump itself, so standing still is a guess too.
    straight, crossed = (
        np.minimum(norm(moves), norm(moves - earlier)).sum(0) for moves in (steps, pair[::-1, 1:] - pair[:, :-1])
    )
    both = (crossed - straight) / (crossed + straight + 1e-30)
    reach = np.nan_to_num(np.fmax(median(norm(first - second)) / 2, 4 * median(norm(steps).ravel()))) + 1e-30

    def joins(before: Array, after: Array) -> Array:
        return np.nan_to_num(0.5 - np.minimum(norm(after[1:] - before[:-1]) / reach, 1))

    alone = joins(first, first) + joins(second, second) - joins(first, second) - joins(second, first)
    return np.where(np.isfinite(both), both, alone)

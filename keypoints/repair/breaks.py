"""What a track shows by itself: values that were never measured, and jumps."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...motion.arrays import Array, dot, norm
from ...motion.series import runs
from .links import Links, median

_JUMP_ACCELERATION = 6.0  # times the usual acceleration
_LEAST_JUMP = 0.012  # body sizes
_OUTLIER_ACCELERATION = 12.0  # times the median acceleration, beyond which one is an outlier
_CARRIES_ON = 0.25  # of a jump: if the frame beside it moves as far the same way, it is motion
_MANY_REPEATS = 0.03  # of the frames: a point that repeats on more is coarsely rounded
_CONTEXT_FRAMES = 6  # frames on each side that show what is usual there


class Jumps(NamedTuple):
    """Sudden accelerations of position, in the order of their points and then of time."""

    points: Array  # (jumps,)
    rows: Array  # the first row after each
    offsets: Array  # (jumps, 3): each velocity less the median of those around it


class Suspect(NamedTuple):
    """Rows on which one point seems wrong or missing."""

    point: int
    start: int
    stop: int
    cause: str  # held, filler, jump, edge or length
    off: float  # about how far, in the recording's unit
    sure: bool = True


def find_jumps(points: Array, size: float, sensitivity: float) -> Jumps:
    """Return the moves from one frame to the next that are unlike those around them.

    Real motion takes more than one frame, however abrupt it is.
    """
    velocities = np.diff(points, axis=0)
    accelerations = norm(np.diff(velocities, axis=0))
    least = np.maximum(_greatest_ordinary(accelerations), _LEAST_JUMP * size) / sensitivity
    sudden = np.zeros(velocities.shape[:2], bool)
    sudden[1:] = accelerations > least
    sudden[:-1] |= sudden[1:].copy()
    which, rows = np.nonzero(sudden.T)
    if not len(rows):
        return Jumps(which, rows, np.zeros((0, 3)))
    middle = _CONTEXT_FRAMES + 1
    near = rows[:, None] + np.arange(-middle, middle + 1)
    around = velocities[near.clip(0, len(velocities) - 1), which[:, None]]
    around[(near < 0) | (near >= len(velocities))] = np.nan
    close, wider = (around[:, middle - reach : middle + reach + 1].swapaxes(1, 2) for reach in (2, 4))
    # Beside a gap too few velocities are close, and those further off stand in.
    around -= np.where(np.isfinite(close).all(2), median(close), median(wider))[:, None]
    offsets, rough = around[:, middle], norm(np.diff(around, axis=1))
    calm = np.nan_to_num(np.fmin(median(rough[:, :_CONTEXT_FRAMES]), median(rough[:, -_CONTEXT_FRAMES:])))
    onward = dot(around[:, [middle - 1, middle + 1]], offsets[:, None]) > _CARRIES_ON * dot(offsets, offsets)[:, None]
    kept = (norm(offsets) > np.maximum(least[which], _JUMP_ACCELERATION * calm / sensitivity)) & ~onward.any(1)
    return Jumps(which[kept], rows[kept] + 1, offsets[kept])


def _greatest_ordinary(accelerations: Array) -> Array:
    """Return each point's greatest ordinary acceleration, from its accelerations (frames, points).

    Some points are often much rougher than usual, as a foot is in its swing. Frequent spikes must not count as that,
    and do not, because they stand far apart from all the rest.
    """
    if not len(accelerations):
        return np.zeros(accelerations.shape[1])
    ordered = np.sort(accelerations.T[:, :: len(accelerations) // 300 + 1], 1)
    usual = median(ordered)
    ordinary = (ordered <= _OUTLIER_ACCELERATION * usual[:, None]).sum(1)
    high = ordered[np.arange(len(ordered)), (0.9 * ordinary).astype(int)]
    return np.nan_to_num(np.maximum(_JUMP_ACCELERATION * usual, 4 * high))


def find_fillers(points: Array, links: Links, size: float) -> Iterator[Suspect]:
    """Yield the values that repeat exactly, or whose x, y and z are one number, unless the point really rests."""
    x, y, z = np.moveaxis(points, 2, 0)
    repeats, flat = (x[1:] == x[:-1]) & (y[1:] == y[:-1]) & (z[1:] == z[:-1]), (x == y) & (y == z)
    counts, twice = repeats.sum(0), repeats[1:] & repeats[:-1]
    # Coarse numbers repeat by chance, so a point that often does has to do it for longer.
    fewest = np.where(counts < 4, 2, np.where(counts < _MANY_REPEATS * len(points), 3, 4))
    thrice = twice[1:] & twice[:-1]
    lasting = np.choose(fewest - 2, [twice.any(0), thrice.any(0), (thrice[1:] & thrice[:-1]).any(0)])
    for point in np.flatnonzero((lasting & (counts < len(repeats))) | flat.any(0)).tolist():
        track = points[:, point]
        speeds = np.r_[np.nan, norm(np.diff(track, axis=0)), np.nan]  # into each row
        listed = np.zeros(len(track), bool)
        if 0 < flat[:, point].sum() < np.isfinite(track[:, 0]).sum():
            for start, stop in runs(flat[:, point]):
                ends = np.nan_to_num(speeds[[start, stop]], nan=np.inf)
                if (ends > 3 * _speed_beside(speeds, start, stop) + 0.01 * size).all():
                    listed[start:stop] = True
                    yield Suspect(point, start, stop, "filler", float(min(ends.min(), size)))
        for start, stop in runs(repeats[:, point]):
            if stop - start < fewest[point] or listed[start]:
                continue
            stop += 1
            entry, leaving = np.nan_to_num(speeds[[start, stop]])
            if stop - start <= _CONTEXT_FRAMES and max(entry, leaving) < _LEAST_JUMP * size:
                continue
            least = 2 * _speed_beside(speeds, start, stop) + 0.002 * size
            strain = links.strain(point, track[start:stop], points[start:stop])
            # A foot that stands still keeps its shin's length. A held point keeps no length for long.
            worst = np.fmax.reduce(strain, 0)
            torn = np.isfinite(worst).any() and np.nanmin(worst) > 4
            # It may also have stood still, and then have set off at speed. But that keeps every length.
            catches_up = leaving > least * (2 if np.fmax.reduce(worst) < 3 else 1)
            if entry > least + _LEAST_JUMP * size and (torn or leaving > least or np.isnan(speeds[stop])):
                yield Suspect(point, start, stop, "filler", float(entry))
            elif torn or catches_up:
                off = np.nanmax(worst * links.slack[point]) if torn else leaving
                measured = not (np.isnan(speeds[start]) and (start == 0 or median(strain[0]) > 4))  # its first value
                yield Suspect(point, start + measured, stop, "held", float(max(off, leaving)))


def _speed_beside(speeds: Array, start: int, stop: int) -> float:
    """Return the median speed just outside some rows, on the faster side."""
    sides = (speeds[max(start - _CONTEXT_FRAMES, 0) : start], speeds[stop + 1 : stop + 1 + _CONTEXT_FRAMES])
    return max(statistics.median_low([pace for pace in side.tolist() if pace > 0] or [0.0]) for side in sides)

"""Points that a tracker placed at their mean until it first saw them.

The fill is the mean of each axis, or one mean of all three. If the track was filtered afterwards, the values are only
near the mean, and the jump to the first real value is spread over a few frames.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...motion.arrays import Array, norm
from .breaks import Suspect
from .links import median

_NEAR_MEAN = 0.012  # body sizes; a point that starts further off needs no closer look
_RESTING = 0.02  # of a track's greatest distance from its start
_MEAN_TOLERANCE = 0.15  # of the measured values' usual distance from the fill
_LEAVING_SPEED = 2.0  # times the speed that follows
_JUMP_FRAMES = 6  # that a filter may spread the rise of a jump over
_ARRIVED = 0.2  # of a rush's greatest speed
_OFF_LINE = 0.25  # of a rush's length: the point's own motion adds that much
_FOLLOWING_FRAMES = 60  # enough for the fast and the slow parts of a swing


def find_mean_fills(points: Array, size: float) -> Iterator[Suspect]:
    """Yield each point's opening frames if it rests at the mean of the later ones and leaves suddenly, or rushes in."""
    with np.errstate(invalid="ignore"):  # for a point that is never seen
        means = np.nansum(points, 0) / np.isfinite(points).sum(0)
    rests = _distance_from_fill(points[0], means) < _NEAR_MEAN * size
    speeds = norm(np.diff(points[:_FOLLOWING_FRAMES], axis=0))
    first, later = speeds[0], np.fmax.reduce(speeds[_JUMP_FRAMES:], initial=0)
    rushes = (first > np.maximum(later, _NEAR_MEAN * size)) & (len(speeds) >= 2 * _JUMP_FRAMES)
    for point in np.flatnonzero(rests | rushes).tolist():
        track = points[:, point]
        if stop := (rests[point] and _filled_frames(track)) or (rushes[point] and _rushing_frames(track)):
            yield Suspect(point, 0, stop, "filler", float(np.nanmax(norm(track[: stop + 1] - track[0]))))


def _rushing_frames(track: Array) -> int:
    """Return how many opening frames of a track come straight from its mean, as a filtered fill of a few does, or 0."""
    speeds = np.nan_to_num(norm(np.diff(track[:_FOLLOWING_FRAMES], axis=0)))
    peak = int(speeds[:_JUMP_FRAMES].argmax())
    stop = peak + int(np.argmax(speeds[peak:] < _ARRIVED * speeds[peak]))
    if not 0 < stop <= _JUMP_FRAMES + peak or speeds[peak] < 2 * _LEAVING_SPEED * median(speeds[_JUMP_FRAMES:]):
        return 0
    mean, rush = np.nanmean(track[stop:], 0), track[0] - track[stop]
    for way in (mean - track[stop], mean.mean() - track[stop]):
        share = np.clip(rush @ way / max(way @ way, 1e-30), 0.5, 1)  # of the fill, that the filter left
        if norm(rush - share * way) < _OFF_LINE * norm(rush):
            return stop
    return 0


def _distance_from_fill(start: Array, mean: Array) -> Array:
    """Return how far positions (..., 3) are from the nearer of the two fills that their tracks' means give."""
    return np.minimum(norm(start - mean), norm(start - mean.mean(-1, keepdims=True)))


def _filled_frames(track: Array) -> int:
    """Return how many opening frames of a track (frames, 3) are a mean fill or the jump from it, or else 0."""
    distances = norm(track - track[0])
    radius = _RESTING * np.nanmax(distances)
    stop = int(np.argmin(distances < radius))
    speeds = norm(np.diff(track[max(stop - 1, 0) : stop + _FOLLOWING_FRAMES], axis=0))
    if not stop or len(speeds) < 2 * _JUMP_FRAMES:
        return 0
    fastest = int(np.nan_to_num(speeds[:_JUMP_FRAMES]).argmax())
    if not speeds[fastest] > _LEAVING_SPEED * median(speeds[_JUMP_FRAMES:]):
        return 0
    usual_distance = median(distances[stop:])
    if usual_distance < 2 * radius:  # it comes back, as a standing foot does after a tap
        return 0
    if _distance_from_fill(track[0], np.nanmean(track[stop:], 0)) > _MEAN_TOLERANCE * usual_distance:
        return 0
    return stop + 2 * fastest  # a filter spreads a jump as far after its fastest step as before

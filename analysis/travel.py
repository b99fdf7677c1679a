"""The path that a body must have taken, from what it stands on and from gravity in flight.

While a point is down, the centre of mass moves as it does against that point. In flight it keeps its speed along the
floor, and falls.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm, reject
from ..motion.series import moving_mean, ranked, runs
from ..motion.smoother import smoothest
from .supports import GRAVITY
from .take_analysis import TakeAnalysis

_IN_PLACE = 0.3  # body sizes: hips that keep within this stay in place
_PINNED = 0.2  # of the stillest foot's motion along the floor: hips that move less are fixed
_PINNED_SPREAD = 0.03  # body sizes: and the most that they then move
_NEAR_FLOOR = 0.012  # body sizes: a point this much above the lowest is a third as likely to be down
_SPEED_OUTLIER = 0.25  # body sizes a second: a support whose speed differs by this from the others' is half believed
_SPEED_CHANGE_TIME = 0.04  # seconds in which the centre's speed can change
_FLIGHTS = (0.12, 0.9)  # seconds: the shortest and the longest
_WALKING = 0.12  # body sizes a second: the least usual speed of a walk in place


def stays_in_place(analysis: TakeAnalysis) -> bool:
    """Return whether the hips keep to a small patch of the floor."""
    path = reject(analysis.world.positions[:, analysis.body.hub], analysis.stance.up)
    return bool(norm(ranked(path, 0.98) - ranked(path, 0.02)) < _IN_PLACE * analysis.size)


def has_fixed_hips(analysis: TakeAnalysis) -> bool:
    """Return whether the hips are held at one place while every foot moves, as no living body's are."""
    paths = analysis.world.positions[:, [analysis.body.hub, *(leg.end for leg in analysis.stance.legs)]]
    hips, *feet = norm(reject(paths, analysis.stance.up).std(0))
    return bool(hips < _PINNED * min(feet, default=0) and hips < _PINNED_SPREAD * analysis.size)


def _has_fixed_height(analysis: TakeAnalysis, lowest: Array) -> bool:
    """Return whether the feet rise where the hips should have sunk. `lowest` (frames,) is the body's least height."""
    hips = analysis.world.positions[:, analysis.body.hub] @ analysis.stance.up
    unsettled = ranked(np.abs(lowest - ranked(lowest, 0.3)), 0.4) > _NEAR_FLOOR * analysis.size
    return bool(unsettled or hips.std() < 0.5 * lowest.std())


def lost_path(analysis: TakeAnalysis) -> Array:
    """Return the offsets (frames, 3) that give the body its path back. The first frame keeps its place on the floor."""
    up, rate = analysis.stance.up, analysis.rate
    points = analysis.body.points(analysis.world) / analysis.size
    centre = analysis.body.centre(points)
    lowest = (points @ up).min(1)
    rise: Array = np.zeros(len(points))
    if _has_fixed_height(analysis, lowest * analysis.size):
        standing = moving_mean(centre @ up - lowest, int(rate / 40))
        true_height = _with_flights(standing, rate)
        rise = true_height - centre @ up + ranked(lowest, 0.2)
        clearance = true_height - standing
    else:
        clearance = lowest - ranked(lowest, 0.3)
    flying = clearance > 4 * _NEAR_FLOOR
    velocity = _centre_velocity(analysis, points, flying[1:] | flying[:-1])
    path = np.vstack([np.zeros(3), np.cumsum(velocity / rate, 0)])
    return (path - reject(centre - centre[0], up) + np.outer(rise, up)) * analysis.size


def _centre_velocity(analysis: TakeAnalysis, points: Array, flying: Array) -> Array:
    """Return the centre of mass's velocity (frames - 1, 3) along the floor, against the points that are down.

    `points` (frames, points, 3) are the body's, in body sizes. `flying` (frames - 1,) marks the steps in the air.
    """
    up, rate = analysis.stance.up, analysis.rate
    heights = points @ up
    above = heights - heights.min(1, keepdims=True)
    feet = analysis.skeleton.lineage[[leg.end for leg in analysis.stance.legs]].any(0)[analysis.body.bones]
    low = np.flatnonzero(feet | (above.min(0) < 2 * _NEAR_FLOOR))
    # An ankle that is down is still higher than its toe.
    above = np.maximum(above[:, low] - np.minimum(ranked(above[:, low], 0.25), 0.08) * feet[low], 0)
    down = np.exp(-(above[1:] + above[:-1]) / 2 / _NEAR_FLOOR) * ~flying[:, None] + 1e-9
    each = reject(np.diff(analysis.body.centre(points)[:, None] - points[:, low], axis=0), up) * rate
    weights = down
    for _ in range(3):
        sums = weights.sum(1, keepdims=True)
        means = np.einsum("fp,fpi->fi", weights, each) / sums
        velocity = smoothest(means[:, None], np.minimum(sums, 1), (_SPEED_CHANGE_TIME * rate) ** 4)
        weights = down / (1 + (norm(each - velocity) / _SPEED_OUTLIER) ** 2)
    velocity = velocity[:, 0]
    reach = max(round(0.1 * rate), 1)
    for start, stop in runs(flying):
        if len(beside := np.concatenate([velocity[max(start - reach, 0) : start], velocity[stop : stop + reach]])):
            velocity[start:stop] = beside.mean(0)
    return moving_mean(velocity, reach // 3)


def treadmill_offset(analysis: TakeAnalysis) -> Array:
    """Return how far (frames, 3) a walk in place has gone, as on a treadmill, or zeros for any other take."""
    if not analysis.stance.legs or len(analysis) < 4 or not stays_in_place(analysis):
        return np.zeros((len(analysis), 3))
    speed, radius = np.diff(reject(lost_path(analysis), analysis.stance.up), axis=0), round(0.6 * analysis.rate)
    speed = moving_mean(moving_mean(speed, radius), radius)
    walking = ranked(norm(speed), 0.5) * analysis.rate > _WALKING * analysis.size
    return np.vstack([np.zeros(3), np.cumsum(speed, 0)]) * walking


def _with_flights(standing: Array, rate: float) -> Array:
    """Return the centre of mass's height (frames,) with its flights, from its height above the lowest point.

    Legs that stop pushing sooner than gravity could stop the body have left the floor. Played backwards, a landing
    looks the same, so a flight is a take-off and a landing that each expect the other.
    """
    fall, heights = GRAVITY / rate**2, standing.copy()
    ahead, behind = _ballistic_frames(standing, fall, rate), _ballistic_frames(standing[::-1], fall, rate)[::-1]
    for start, stop in runs(ahead | behind):
        both = (ahead & behind)[start:stop].any()
        start, stop = start + int(ahead[start:stop].argmax()), stop - int(behind[start:stop][::-1].argmax())
        if start and stop < len(standing) and _FLIGHTS[0] < (stop - start) / rate < _FLIGHTS[1] and both:
            time, count = np.arange(1, stop - start + 1), stop - start + 1
            line = standing[start - 1] + (standing[stop] - standing[start - 1]) * time / count
            heights[start:stop] = np.maximum(line + fall / 2 * time * (count - time), standing[start:stop])
    return heights


def _ballistic_frames(standing: Array, fall: float, rate: float) -> Array:
    """Return the frames (frames,) on which a body that rose freely at its own speed would be in the air."""
    flying, lag = np.zeros(len(standing), bool), max(round(rate / 30), 1)
    heights, speed, height = standing.tolist(), 0.0, float(standing[0])
    for row, own in enumerate(heights):
        speed -= fall
        flying[row] = height + speed > own
        height, speed = (height + speed, speed) if flying[row] else (own, (own - heights[max(row - lag, 0)]) / lag)
    return flying

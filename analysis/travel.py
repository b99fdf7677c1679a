"""The path that a body must have taken, from what it stands on and from gravity in flight.

While a point is down, the centre of mass moves as it does against that point. In flight it keeps its speed along the
floor, and falls.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm, reject
from ..motion.series import moving_mean, ranked, runs
from ..motion.smoother import smoothest
from .take_analysis import TakeAnalysis

_GRAVITY = 7.5  # body sizes a second squared, as for an adult: a take has no unit to tell it by
_FIXED = 0.3  # body sizes: hips that keep within this stay in place
_PINNED = 0.2  # of the stillest foot's motion along the floor: hips that move less are fixed
_NEAR_FLOOR = 0.012  # body sizes: a point this much above the lowest is a third as likely to be down
_AGREEING = 0.25  # body sizes a second
_STEADY = 0.04  # seconds in which the centre's speed can change
_FLIGHTS = (0.12, 0.9)  # seconds: the shortest and the longest
_WALKING = 0.12  # body sizes a second


def stays_in_place(analysis: TakeAnalysis) -> bool:
    path = reject(analysis.world.positions[:, analysis.body.hub], analysis.ground.up)
    return bool(norm(ranked(path, 0.98) - ranked(path, 0.02)) < _FIXED * analysis.size)


def has_fixed_hips(analysis: TakeAnalysis) -> bool:
    """Return whether the hips are held at one place while every foot moves, as no living body's are."""
    paths = analysis.world.positions[:, [analysis.body.hub, *(leg.end for leg in analysis.ground.legs)]]
    hips, *feet = norm(reject(paths, analysis.ground.up).std(0))
    return bool(hips < _PINNED * min(feet, default=0) and hips < _FIXED / 10 * analysis.size)


def has_fixed_height(analysis: TakeAnalysis, lowest: Array) -> bool:
    """Whether the feet come up where the hips should have gone down. `lowest` (frames,) is the body's least height."""
    hips = analysis.world.positions[:, analysis.body.hub] @ analysis.ground.up
    unsettled = ranked(np.abs(lowest - ranked(lowest, 0.3)), 0.4) > _NEAR_FLOOR * analysis.size
    return bool(unsettled or hips.std() < 0.5 * lowest.std())


def lost_path(analysis: TakeAnalysis) -> Array:
    """(frames, 3): what to add to the body's place, from zero along the floor on the first frame."""
    up, rate, size = analysis.ground.up, analysis.rate, analysis.size
    points = analysis.body.points(analysis.world) / size
    centre, heights = analysis.body.centre(points), points @ up
    lowest = heights.min(1)
    rise: Array = np.zeros(len(points))
    if has_fixed_height(analysis, lowest * size):
        standing = moving_mean(centre @ up - lowest, int(rate / 40))
        true = _with_flights(standing, rate)
        rise, clear = true - centre @ up + ranked(lowest, 0.2), true - standing
    else:
        clear = lowest - ranked(lowest, 0.3)
    flying = clear > 4 * _NEAR_FLOOR
    # An ankle that is down is still higher than its toe.
    above = heights - lowest[:, None]
    feet = analysis.skeleton.lineage[[leg.end for leg in analysis.ground.legs]].any(0)[analysis.body.bones]
    low = np.flatnonzero(feet | (above.min(0) < 2 * _NEAR_FLOOR))
    above = np.maximum(above[:, low] - np.minimum(ranked(above[:, low], 0.25), 0.08) * feet[low], 0)
    likely = np.exp(-(above[1:] + above[:-1]) / 2 / _NEAR_FLOOR) * ~(flying[1:] | flying[:-1])[:, None] + 1e-9
    speeds, trust = reject(np.diff(centre[:, None] - points[:, low], axis=0), up) * rate, likely
    for _ in range(3):
        sums = trust.sum(1, keepdims=True)
        means = np.einsum("fp,fpi->fi", trust, speeds) / sums
        speed = smoothest(means[:, None], np.minimum(sums, 1), (_STEADY * rate) ** 4)
        trust = likely / (1 + (norm(speeds - speed) / _AGREEING) ** 2)
    speed, reach = speed[:, 0], max(round(0.1 * rate), 1)
    for start, stop in runs(flying[1:] | flying[:-1]):
        if len(beside := np.concatenate([speed[max(start - reach, 0) : start], speed[stop : stop + reach]])):
            speed[start:stop] = beside.mean(0)
    path = np.vstack([np.zeros(3), np.cumsum(moving_mean(speed, reach // 3) / rate, 0)])
    return (path - reject(centre - centre[0], up) + np.outer(rise, up)) * size


def treadmill_offset(analysis: TakeAnalysis) -> Array:
    """(frames, 3): how far a walk in place has gone, as on a treadmill. Zero for any other take."""
    if not analysis.ground.legs or len(analysis) < 4 or not stays_in_place(analysis):
        return np.zeros((len(analysis), 3))
    speed, radius = np.diff(reject(lost_path(analysis), analysis.ground.up), axis=0), round(0.6 * analysis.rate)
    speed = moving_mean(moving_mean(speed, radius), radius)
    walking = ranked(norm(speed), 0.5) * analysis.rate > _WALKING * analysis.size
    return np.vstack([np.zeros(3), np.cumsum(speed, 0)]) * walking


def _with_flights(standing: Array, rate: float) -> Array:
    """The centre's height (frames,), from its height above the lowest point.

    Legs that stop pushing sooner than gravity could stop the body have left the floor. Played backwards, a landing
    looks the same, so a flight is a take-off and a landing that each expect the other.
    """
    fall, heights = _GRAVITY / rate**2, standing.copy()
    ahead, behind = _thrown(standing, fall, rate), _thrown(standing[::-1], fall, rate)[::-1]
    for start, stop in runs(ahead | behind):
        both = (ahead & behind)[start:stop].any()
        start, stop = start + int(ahead[start:stop].argmax()), stop - int(behind[start:stop][::-1].argmax())
        if start and stop < len(standing) and _FLIGHTS[0] < (stop - start) / rate < _FLIGHTS[1] and both:
            time, count = np.arange(1, stop - start + 1), stop - start + 1
            line = standing[start - 1] + (standing[stop] - standing[start - 1]) * time / count
            heights[start:stop] = np.maximum(line + fall / 2 * time * (count - time), standing[start:stop])
    return heights


def _thrown(standing: Array, fall: float, rate: float) -> Array:
    """(frames,): where a body that carried on from its own speed would be in the air."""
    flying, lag = np.zeros(len(standing), bool), max(round(rate / 30), 1)
    heights, speed, height = standing.tolist(), 0.0, float(standing[0])
    for row, own in enumerate(heights):
        speed -= fall
        flying[row] = height + speed > own
        height, speed = (height + speed, speed) if flying[row] else (own, (own - heights[max(row - lag, 0)]) / lag)
    return flying

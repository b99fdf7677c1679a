"""A hip sensor whose heading drifts, while those on the legs and the chest keep theirs."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.series import moving_mean
from ..motion.smoother import smoothest
from .take_analysis import TakeAnalysis

_SHORTEST = 5.0  # seconds
_BIN, _SLOW = 0.5, 5.0  # seconds that are averaged into one sample, and in which the drift can change its rate
_LEAST = np.radians(20)  # from end to end: a body can hold its hips twisted by less
_AGREEING = 0.45  # of the drift: the least that each limb and the spine must show of it


def hip_drift(analysis: TakeAnalysis) -> Array | None:
    """Return how far (frames,) the hips have turned about up against all that they carry, in radians, or None.

    A body twists its hips against its legs or its chest, but not slowly and equally against all of them. The sensor is
    taken to be right on the first frame, just after it was calibrated.
    """
    hub, rate = analysis.body.hub, analysis.take.rate
    carried = _carried_bones(analysis)
    if len(carried) < 3 or len(analysis) < _SHORTEST * rate or not analysis.anatomy.turns[hub]:
        return None
    step = max(round(rate / 10), 1)
    world = analysis.world.rotations[::step]
    hips, others = world[:, [hub]], world[:, carried]
    usual = quat.mean(quat.relative(hips, others))
    twists = quat.twist_angle(quat.multiply(quat.multiply(hips, usual), quat.inverse(others)), analysis.stance.up)
    width = max(round(_BIN * rate / step), 1)
    twists = moving_mean(np.unwrap(twists, axis=0), width // 2)[::width]
    drift = _slow_course(np.median(twists, 1))
    change = drift - drift.mean()
    if np.ptp(drift) < _LEAST or (change @ twists).min() < _AGREEING * (change @ change):
        return None
    rows = np.arange(len(drift)) * width * step
    return np.interp(np.arange(len(analysis)), rows, drift - drift[0])


def _carried_bones(analysis: TakeAnalysis) -> list[int]:
    """Return the first bone that turns in each branch below the hips, if it is large enough to have a sensor."""
    skeleton, anatomy = analysis.skeleton, analysis.anatomy
    large = anatomy.turns & (anatomy.reach > 0.3 * analysis.size)
    branches = (np.flatnonzero(skeleton.lineage[child] & large) for child in skeleton.children[analysis.body.hub])
    return [int(branch[0]) for branch in branches if len(branch)]


def _slow_course(angles: Array) -> Array:
    """Return a stiff curve through the angles (samples,), which a pose that is held for a while does not pull aside."""
    trust = np.ones((len(angles), 1))
    for _ in range(2):
        course = smoothest(angles[:, None, None], trust, (_SLOW / _BIN) ** 4)[:, 0, 0]
        trust = 1 / (1 + ((angles - course)[:, None] / np.radians(8)) ** 2)
    return course

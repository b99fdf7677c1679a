"""How far a repair is likely to be from the truth, from the same repair tried on good parts of the take."""

from __future__ import annotations

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.take import forward, forward_below
from .views import Forecast
from .windows import Windows

_LEVER = 0.1  # of the body's size: a turn counts as far as it moves a point this far out, so that twist shows
_CONFIDENCE = 0.9
_WHOLE_BODY_MARGIN = 1.2
_LEAST_ESTIMATE = 1e-3  # of the body's size: no repair is promised to be closer
_FEWEST_TRIALS = 3  # that do not overlap


def distance(a: Pose, b: Pose, analysis: TakeAnalysis) -> Array:
    """Return the greatest distance (frames,) of any joint or tip between two world poses (frames, bones)."""
    tips = analysis.skeleton.tips
    heads = a.positions - b.positions
    ends = heads + quat.rotate(a.rotations, tips) - quat.rotate(b.rotations, tips)
    turns = 2 * norm(quat.relative(a.rotations, b.rotations)[..., 1:]) * _LEVER * analysis.size
    return np.max([norm(heads), norm(ends), turns], (0, 2))


def estimate_error(analysis: TakeAnalysis, plan: Plan, expected: Forecast) -> float:
    """Return the 90th percentile of the trials' mean `distance`, scaled by how active this gap's edges are."""
    windows, samples, local = expected.windows, expected.samples, expected.local
    independent = len(np.unique(windows.starts[samples.trials] // windows.length))
    if independent < _FEWEST_TRIALS:
        return _motion_nearby(analysis, plan, windows, local.at(slice(windows.length)))
    tried = slice(windows.length, None)
    truth = expected.source.world.at(samples.rows[tried])
    errors = distance(forward_below(analysis.skeleton, local.at(tried), truth, plan.changed), truth, analysis)
    hardness = np.exp(np.log(expected.difficulty).mean(1))
    relative = errors.reshape(len(samples.trials), -1).mean(1) / hardness[samples.trials]
    # Few independent trials understate the worst case. A whole body's errors have a longer tail still.
    margin = (1 + 1 / independent) * (
        _WHOLE_BODY_MARGIN if plan.unknown_rotation and analysis.body.hub in plan.unknown_position else 1
    )
    likely = np.quantile(relative, _CONFIDENCE) * min(hardness[0], 2 * hardness[1:].max())
    return float(likely * margin + _LEAST_ESTIMATE * analysis.size)


def _motion_nearby(analysis: TakeAnalysis, plan: Plan, windows: Windows, local: Pose) -> float:
    """Return how far the bones move in as many frames outside the gap, for a take with no room for trials."""
    start, length = int(windows.starts[0]), windows.length
    outside = np.r_[max(start - length, 0) : start, start + length : min(start + 2 * length, len(analysis))]
    outside = outside[np.unique(np.linspace(0, len(outside) - 1, 64).astype(int))]
    here = local.at(np.full(len(outside), length // 2))
    elsewhere, bones = here.copy(), plan.changed
    elsewhere.rotations[:, bones] = analysis.local.rotations[outside][:, bones]
    elsewhere.positions[:, plan.unknown_position] = analysis.local.positions[outside][:, plan.unknown_position]
    apart = distance(forward(analysis.skeleton.parents, here), forward(analysis.skeleton.parents, elsewhere), analysis)
    return float(apart.mean())

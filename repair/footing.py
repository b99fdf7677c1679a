"""Correct the predicted path of the body so that feet which stand on the ground stand still.

A low, slow foot is probably in contact, and then any speed that it has is the path's error. The stillest feet have the
most say, and the guess at which those are sharpens over a few rounds.
"""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.ground import sole
from ..motion.series import moving_mean
from ..motion.take import forward
from .study import Study

_NEARBY = 5.0  # seconds on each side that show where the floor is
_SWING = 3.0  # a foot's usual speed a second, over its height above the floor
_AIRBORNE = 0.03  # body sizes: if the lowest foot is higher than this, none is down
_ROUNDS = 4


def keep_footing(study: Study, local: Pose, gap: slice, body: int, pose_known: bool) -> None:
    """Shift the bone `body` in `local` (gap frames, bones), in place. Feet that were predicted have less say."""
    skeleton, ground, rate = study.skeleton, study.ground, study.rate
    near = np.arange(
        max(gap.start - round(_NEARBY * rate), 0), min(gap.stop + round(_NEARBY * rate), len(study) - 1), 3
    )
    near = near[((near < gap.start - 1) | (near >= gap.stop)) & ~study.suspect[near, body]]
    if not ground.legs or gap.start == 0 or gap.stop == len(study) or len(local.positions) < 3 or len(near) < 10:
        return

    def points(world: Pose) -> Array:
        return np.concatenate([sole(skeleton, leg, world) for leg in ground.legs], 1) / study.size

    world, edges = forward(skeleton.parents, local), points(study.world.at([gap.start - 1, gap.stop]))
    path, good = np.concatenate([edges[:1], points(world), edges[1:]]), points(study.world.at(near))
    height = path @ ground.up - np.percentile(good @ ground.up, 10, axis=0)
    height = np.maximum(height - np.minimum(height.min(1, keepdims=True), _AIRBORNE), 0)
    # How still the stillest foot usually is says how far this take's feet can be believed.
    tremble = np.median(norm(points(study.world.at(near + 1)) - good).min(1)) * rate + 0.01
    expected = tremble**2 + (_SWING * (height[1:] + height[:-1]) / 2) ** 2
    doubt = len(path) / rate * (1.0 if pose_known else 0.1)  # of the path's speed, in body sizes a second

    speeds, radius = np.diff(path, axis=0) * rate, round(0.02 * rate)
    correction = np.zeros((len(speeds), 3))
    for _ in range(_ROUNDS):
        weights = 1 / (expected + norm(moving_mean(speeds + correction[:, None], radius)) ** 2)
        weights = weights**2 / weights.sum(1, keepdims=True)
        variance = 1 / (weights.sum(1) + 1 / doubt**2)
        correction = -(weights[..., None] * speeds).sum(1) * variance[:, None]
        # The path must still arrive where the take goes on; the least sure moments give way.
        correction -= np.outer(variance / variance.sum(), correction.sum(0))
    shift = np.cumsum(correction, 0)[:-1] / rate * study.size
    shift = moving_mean(np.pad(shift, ((1, 1), (0, 0))), max(radius, 1))[1:-1]
    parent = skeleton.parents[body]
    local.positions[:, body] += quat.unrotate(world.rotations[:, parent], shift) if parent >= 0 else shift

"""A tail that is longer than the take's lies along the floor, instead of going into it."""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import norm, reject, unit
from ..motion.take import forward
from .figure import UP, Figure

_CLEAR = 0.03  # legs above the floor


def lift_tail(figure: Figure, local: Pose, floor: float) -> None:
    """Turn each bone of the tail up, in `local`, just enough for its end to clear the floor."""
    if "tail" not in figure.parts:
        return
    skeleton, path = figure.skeleton, figure.shape.longest_path(figure.parts["tail"])
    above = forward(skeleton.parents, local).at(slice(None), skeleton.parents[path[0]])
    for bone, offset in zip(path, [*figure.idle.positions[path[1:]], skeleton.tips[path[-1]]]):
        own = above.carry(local.at(slice(None), bone))
        span = quat.rotate(own.rotations, offset)
        rise = np.maximum(span[:, 1], np.minimum(floor + _CLEAR - own.positions[:, 1], 0))
        if skeleton.can_turn[bone] and (rise > span[:, 1]).any():
            level = unit(reject(span, UP)) * np.sqrt(np.maximum(norm(span) ** 2 - rise**2, 0))[:, None]
            turned = quat.multiply(quat.between(span, level + np.outer(rise, UP)), own.rotations)
            local.rotations[:, bone] = quat.relative(above.rotations, turned)
            own = Pose(turned, own.positions)
        above = own

"""For stretches so unsteady that no frame nearby can be believed more than another.

Predicting those would replace the performance with a guess. Instead each turn that no body could make is spread over
the frames around it, just until it is possible, and every other frame is left as it is.
"""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, unit
from ..motion.series import widen
from ..motion.take import Patch, forward
from .study import Study

_FASTEST_TURN = 0.6  # radians in a frame, at 30 frames a second
_FASTEST_MOVE = 0.15  # body sizes, likewise
_ROUNDS = 60


def fastest_turn(rate: float) -> float:
    return float(_FASTEST_TURN * (30 / rate) ** 0.5)


def calm(study: Study, bones: list[int], rows: slice) -> Patch:
    """Parents go first, and each bone is calmed in the world, so that it does not inherit its parent's correction."""
    parents, anatomy = study.skeleton.parents, study.anatomy
    span = slice(max(rows.start - 1, 0), min(rows.stop + 1, len(study)))
    free = (np.arange(span.start, span.stop) >= rows.start) & (np.arange(span.start, span.stop) < rows.stop)
    local, seen, limit = study.local.at(span).copy(), study.world.rotations[span], fastest_turn(study.rate)
    world = forward(parents, local).rotations
    turned, moved = [bone for bone in bones if anatomy.turns[bone]], [bone for bone in bones if anatomy.moves[bone]]
    for bone in np.flatnonzero(study.skeleton.lineage[bones].any(0)):
        above = world[:, parents[bone]] if parents[bone] >= 0 else quat.identity(len(free))
        if bone in turned:
            own = quat.relative(above, _spread(seen[:, bone], free, limit))
            local.rotations[free, bone] = _spread(own, free, 1.3 * limit)[free]
        world[:, bone] = quat.multiply(above, local.rotations[:, bone])
    for bone in moved:
        local.positions[:, bone] = _spread(
            local.positions[:, bone], free, limit / _FASTEST_TURN * _FASTEST_MOVE * study.size
        )
    return Patch(rows, Pose(*local.at(free)), turned, moved)


def _spread(track: Array, free: Array, limit: float) -> Array:
    """Pull the frames beside each step over the limit towards their neighbours, again and again."""
    turning = track.shape[-1] == 4
    track = track.copy()
    for _ in range(_ROUNDS):
        wild = (quat.angle(track[:-1], track[1:]) if turning else norm(np.diff(track, axis=0))) > limit
        beside = (np.r_[wild, False] | np.r_[False, wild]) & free
        if not beside.any():
            break
        earlier, later = np.vstack([track[:1], track[:-1]]), np.vstack([track[1:], track[-1:]])
        if turning:
            earlier, later = (other * np.copysign(1, dot(other, track))[:, None] for other in (earlier, later))
        pull = 0.25 * beside + 0.05 * (widen(beside, 1) & free)
        eased = track + pull[:, None] * (earlier + later - 2 * track)
        track = unit(eased) if turning else eased
    return track

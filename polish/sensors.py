"""Correct what inertial sensors leave: a bone turned by a constant amount, and hips whose heading drifts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from ..analysis.heading import hip_drift
from ..analysis.offsets import Offset, find_offsets
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.take import Patch
from ..posing.easing import blended, changes, check_whole, edge_fade


def apply_offset(analysis: TakeAnalysis, rows: slice, posed: Mapping[int, Array], keep_children: bool) -> list[Patch]:
    """Turn bones on all of the rows as the user has turned them on one. `posed` has each bone's turn (4,)."""
    if not posed:
        raise BonesetterError("No bone is posed: turn one to where it belongs on this frame, without keying it.")
    return _turned(analysis, rows, [Offset(bone, turn, keep_children) for bone, turn in sorted(posed.items())])


def correct_offsets(analysis: TakeAnalysis) -> list[Patch]:
    """Turn back each bone that sits where no joint can all through the take."""
    return _turned(analysis, slice(0, len(analysis)), find_offsets(analysis))


def correct_heading(analysis: TakeAnalysis) -> list[Patch]:
    """Turn drifting hips back about up. The bones below them keep their orientation in the world."""
    if (drift := hip_drift(analysis)) is None:
        return []
    every, skeleton, hub = slice(0, len(analysis)), analysis.skeleton, analysis.body.hub
    check_whole(analysis, every)
    turn = quat.exp(-drift[:, None] * quat.unrotate(analysis.world.rotations[:, hub], analysis.stance.up))
    local = analysis.local.copy()
    local.rotations[:, hub] = quat.multiply(local.rotations[:, hub], turn)
    # A bone that is not animated, such as a pelvis bone between the hips and a thigh, goes with the hips.
    waiting = [(child, turn) for child in skeleton.children[hub]]
    for bone, above in waiting:
        own = local.rotations[:, bone]
        if analysis.anatomy.turns[bone] and skeleton.can_turn[bone]:
            local.rotations[:, bone] = quat.relative(above, own)
        else:
            waiting += [(child, quat.relative(own, quat.multiply(above, own))) for child in skeleton.children[bone]]
    return changes(analysis, local, every)


def _turned(analysis: TakeAnalysis, rows: slice, offsets: Iterable[Offset]) -> list[Patch]:
    """Return the patches that apply the offsets, eased in and out where the rows stop short of the take's ends."""
    before = analysis.local.at(rows)
    local = before.copy()
    for offset in offsets:
        check_whole(analysis, rows, np.array([offset.bone]))
        offset.apply_to(analysis.skeleton, local.rotations)
    return changes(analysis, blended(before, local, edge_fade(analysis, rows)), rows)

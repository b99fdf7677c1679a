"""Stand a take on a level floor, and give fixed hips their path back. Both move the body as one piece."""

from __future__ import annotations

import numpy as np

from ..analysis.floor import Floor
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import lost_path, stays_in_place
from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import ranked
from ..motion.take import Patch
from ..posing.easing import changes, check_whole

_SOLE = 0.08  # body sizes: how far above the floor the lowest joint of a standing foot may be
_SLIGHT = 2e-3  # radians or body sizes


def ground(analysis: TakeAnalysis) -> list[Patch]:
    """Level the floor, take its drift out, and put it at a height of zero, or on the take's floor object."""
    _check(analysis)
    floor, up, size = Floor.of(analysis), analysis.ground.up, analysis.size
    if floor.climbs:
        raise BonesetterError("The body seems to climb stairs or a steep slope: pick that object as the Floor.")
    usual, hub = float(ranked(floor.levels, 0.5)), analysis.world.at(slice(None), analysis.body.hub)
    level, drift = float(np.clip(usual, 0, _SOLE * size)), np.outer(floor.levels - usual, up)
    if analysis.take.floor is not None:  # the object's own slope is meant, and the body's lean on it
        shift = np.outer(level - floor.levels - (hub.positions - floor.centre) @ floor.slope, up)
        return _carried(analysis, quat.IDENTITY, hub.positions + shift)
    turn, pivot = quat.between(up - floor.slope, up), floor.centre + (usual - floor.centre @ up) * up
    lowest = (analysis.body.points(analysis.world) @ up).min(1)
    if not (stays_in_place(analysis) and (hub.positions @ up).std() < 0.5 * lowest.std()):
        return _carried(analysis, turn, pivot + quat.rotate(turn, hub.positions - drift - pivot) + (level - usual) * up)
    # Under hips that are fixed in space, the floor seems to move as fast as the legs do.
    turned = TakeAnalysis(analysis.take.patched(_carried(analysis, turn, hub.positions)))
    rise = lost_path(turned) @ up
    lowest = (turned.body.points(turned.world) @ up).min(1) + rise
    return _carried(analysis, turn, hub.positions + np.outer(rise + level - ranked(lowest, 0.3), up))


def restore_travel(analysis: TakeAnalysis) -> list[Patch]:
    """Nothing changes if the hips travel already."""
    _check(analysis)
    if not stays_in_place(analysis):
        return []
    return _carried(analysis, quat.IDENTITY, analysis.world.positions[:, analysis.body.hub] + lost_path(analysis))


def _check(analysis: TakeAnalysis) -> None:
    check_whole(analysis, slice(0, len(analysis)))
    if not analysis.ground.legs or len(analysis) < 8:
        raise BonesetterError("No foot touches the ground in this take.")


def _carried(analysis: TakeAnalysis, turn: Array, places: Array) -> list[Patch]:
    """The body turned in the world, with its hub at `places` (frames, 3)."""
    skeleton, world, hub = analysis.skeleton, analysis.world, analysis.body.hub
    if max(norm(turn[1:]) * 2, norm(places - world.positions[:, hub]).max() / analysis.size) < _SLIGHT:
        return []
    line = np.flatnonzero(skeleton.lineage[:, hub])
    movers, turners = line[skeleton.can_move[line]], line[skeleton.can_turn[line]]
    if not len(movers):
        raise BonesetterError(f"{skeleton.names[hub]!r} has no position channels, so the body cannot be moved.")
    local = analysis.local.copy()

    def parent_of(bone: int) -> Pose:
        pose = Pose(quat.IDENTITY, np.zeros(3))
        for above in line[line < bone]:
            pose = pose.carry(local.at(slice(None), above))
        return pose

    for bone in turners[-1:] if norm(turn[1:]) else ():
        local.rotations[:, bone] = quat.relative(
            parent_of(bone).rotations, quat.multiply(turn, world.rotations[:, bone])
        )
    missing = places - parent_of(hub + 1).positions
    local.positions[:, movers[-1]] += quat.unrotate(parent_of(movers[-1]).rotations, missing)
    return changes(analysis, local, slice(0, len(analysis)))

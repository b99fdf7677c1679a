"""Stand a take upright, put it on a level floor, and give fixed hips their path back. The body moves as one piece."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.floor import Floor
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import has_fixed_hips, lost_path, stays_in_place
from ..analysis.way_up import proper_up, rest_up_axis, touches_zero, way_up
from ..errors import BonesetterError
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import ranked
from ..motion.take import Patch
from ..posing.easing import changes, check_whole

_SOLE = 0.08  # body sizes: how far above the floor the lowest joint of a standing foot may be
_SLIGHT = 2e-3  # radians or body sizes


def stand_upright(analysis: TakeAnalysis, insist: bool = False) -> list[Patch]:
    """Turn a take that stands along the wrong axis by right angles. See `way_up` for `insist`."""
    found = way_up(analysis, insist)
    wanted = proper_up(analysis, found)
    if found @ wanted > 0.99:
        return []
    check_whole(analysis, slice(0, len(analysis)))
    turn, hubs = quat.between(found, wanted), _hub_path(analysis)
    if touches_zero(analysis, found):  # the floor passes through the origin, and still will
        return _carried(analysis, turn, quat.rotate(turn, hubs))
    middle = hubs.mean(0)
    height = middle @ found - ranked(_lowest(analysis, found), 0.4)
    return _carried(analysis, turn, quat.rotate(turn, hubs - middle) + middle + (height - middle @ wanted) * wanted)


def change_up_axis(analysis: TakeAnalysis, wanted: Array, with_rest: bool) -> list[Patch] | Take:
    """Turn a take about the origin from its own up axis to another.

    `with_rest` allows a whole new take to be returned, whose rest pose is turned too.
    """
    found = proper_up(analysis, way_up(analysis))
    if found @ wanted > 0.99:
        return []
    turn = quat.between(found, wanted)
    if with_rest and rest_up_axis(analysis) @ wanted < 0.9:
        return analysis.take.transformed(turn, 1.0)
    check_whole(analysis, slice(0, len(analysis)))
    return _carried(analysis, turn, quat.rotate(turn, _hub_path(analysis)))


def ground(analysis: TakeAnalysis) -> list[Patch]:
    """Undo a camera's tilt, swing, bob and drift, and put the floor at zero or on the take's floor object."""
    upright, analysis = _stood_up(analysis)
    floor, up, hubs = Floor.of(analysis), analysis.stance.up, _hub_path(analysis)
    if not floor.freedom.one_floor:
        if not (floor.freedom.bob or floor.freedom.swing):
            raise BonesetterError("The body seems to climb stairs or a steep slope: pick that object as the Floor.")
        return upright + _carried(analysis, floor.turns, floor.places)
    # A joint is inside the foot, so a floor that is only that little above zero is right as it is.
    usual = float(ranked(floor.levels, 0.5))
    level = usual if 0 <= usual <= _SOLE * analysis.size else 0.0
    fixed = has_fixed_hips(analysis) and not floor.freedom.swing
    if not (fixed and (hubs @ up).std() < 0.5 * _lowest(analysis, up).std()):
        places = floor.places + level * up
        sideways = (places - hubs).mean(0)
        return upright + _carried(analysis, floor.turns, places - sideways + (sideways @ up) * up)
    # Under hips that are fixed in space, the floor seems to move as fast as the legs do.
    turned = TakeAnalysis(analysis.take.patched(_carried(analysis, floor.turns, hubs)))
    rise: Array = lost_path(turned) @ up
    rise += level - ranked(_lowest(turned, up) + rise, 0.3)
    return upright + _carried(analysis, floor.turns, hubs + np.outer(rise, up))


def restore_travel(analysis: TakeAnalysis) -> list[Patch]:
    """Move hips that stay in place so that the standing feet do. Nothing changes if the hips travel already."""
    upright, analysis = _stood_up(analysis)
    if not stays_in_place(analysis):
        return upright
    return upright + _carried(analysis, quat.IDENTITY, _hub_path(analysis) + lost_path(analysis))


def _stood_up(analysis: TakeAnalysis) -> tuple[list[Patch], TakeAnalysis]:
    """Return the patches that stand a take upright, and the take with them. It must have feet on the ground."""
    check_whole(analysis, slice(0, len(analysis)))
    if patches := stand_upright(analysis):
        analysis = TakeAnalysis(analysis.take.patched(patches))
    if not analysis.stance.legs or len(analysis) < 8:
        raise BonesetterError("No foot touches the ground in this take.")
    up = proper_up(analysis, way_up(analysis))
    if analysis.stance.up @ up < 0.7:
        raise BonesetterError("The body does not stand on its feet in this take: if it should, use Stand Upright.")
    analysis.stance = replace(analysis.stance, up=up)
    return patches, analysis


def _hub_path(analysis: TakeAnalysis) -> Array:
    return analysis.world.positions[:, analysis.body.hub]


def _lowest(analysis: TakeAnalysis, up: Array) -> Array:
    return (analysis.body.points(analysis.world) @ up).min(1)


def _carried(analysis: TakeAnalysis, turn: Array, places: Array) -> list[Patch]:
    """Return the patches that turn the body in the world, by (4,) or (frames, 4), and put its hub at `places`."""
    skeleton, world, hub = analysis.skeleton, analysis.world, analysis.body.hub
    angle = float(np.max(norm(quat.log(turn))))
    if max(angle, norm(places - world.positions[:, hub]).max() / analysis.size) < _SLIGHT:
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

    for bone in turners[-1:] if angle > 1e-9 else ():
        turned = quat.multiply(turn, world.rotations[:, bone])
        local.rotations[:, bone] = quat.relative(parent_of(bone).rotations, turned)
    missing = places - parent_of(hub + 1).positions
    local.positions[:, movers[-1]] += quat.unrotate(parent_of(movers[-1]).rotations, missing)
    return changes(analysis, local, slice(0, len(analysis)))

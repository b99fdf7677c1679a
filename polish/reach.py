"""Bring a joint to a target by turning the bones above it, starting from the pose that the performer had."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, reject, scaled, unit
from ..motion.series import smoothstep
from ..motion.take import Patch
from ..posing.easing import check_whole
from ..posing.problem import PoseProblem
from ..solvers.between import aim
from ..solvers.tolerance import REACH


@dataclass(frozen=True, eq=False)
class Reached:
    patch: Patch
    miss: float  # the furthest that the joint stays from its target, in the take's units; for an aim, in radians
    reached: bool


def reach(
    analysis: TakeAnalysis,
    joints: list[int],
    turning: list[int],
    rows: slice,
    target: Pose,
    *,
    match_rotation: bool = False,
    influence: float = 1.0,
    pole: Array | None = None,
    invert: bool = False,
    blend: int = 0,
) -> Reached:
    """Return the patch that brings the `joints` to a target by turning the bones `turning`, and how near they come.

    `target` (rows, joints) and `pole` (rows, 3) are in the world. The change fades over `blend` rows outside the range.
    """
    wide, nearest, weight = _with_margins(analysis, rows, blend, influence, joints)
    # The fit looks at the goals of these joints alone.
    goal = Pose(*(np.zeros((len(analysis.skeleton), len(weight), width)).swapaxes(0, 1) for width in (4, 3)))
    for column, joint in enumerate(joints):
        own, now, wanted = (
            analysis.world.at(rows, joint),
            analysis.world.at(wide, joint),
            target.at(slice(None), column),
        )
        turn = quat.signed_log(_short_way(quat.multiply(wanted.rotations, quat.inverse(own.rotations))))
        goal.rotations[:, joint] = quat.multiply(quat.exp(scaled(turn.take(nearest, 0), weight)), now.rotations)
        goal.positions[:, joint] = now.positions + scaled((wanted.positions - own.positions).take(nearest, 0), weight)
    facing = joints if match_rotation else []
    plan = Plan(
        unknown_rotation=[bone for bone in turning if bone not in facing],
        fixed_orientation=facing,
        fixed_position=joints,
    )
    fit = PoseProblem(analysis.skeleton, plan, analysis.local.at(wide).copy(), goal, analysis.size, analysis.hinges)
    fit.solve(continuous=True)
    if (pole is not None or invert) and len(turning) > 1:
        _swivel(fit, None if pole is None else pole[nearest], invert, weight)
        fit.solve(continuous=True)
    miss = float(fit.miss()[rows.start - wide.start : rows.stop - wide.start].max())
    length = float(norm(analysis.skeleton.tips[turning]).sum()) / len(joints)
    return Reached(Patch(wide, fit.local, plan.changed, [], joints), miss, miss <= REACH * length)


def aim_at(
    analysis: TakeAnalysis,
    bone: int,
    axis: Array,
    rows: slice,
    targets: Array,
    *,
    influence: float = 1.0,
    blend: int = 0,
) -> Reached:
    """Point `axis`, in the bone's own space, at world positions (rows, 3)."""
    wide, nearest, weight = _with_margins(analysis, rows, blend, influence, [bone])
    own = analysis.world.at(rows, bone)
    aimed = aim(own.rotations, axis, targets - own.positions)
    turn = quat.log(quat.multiply(aimed, quat.inverse(own.rotations)))[nearest] * weight[:, None]
    wanted = quat.multiply(quat.exp(turn), analysis.world.rotations[wide, bone])
    fit = PoseProblem(
        analysis.skeleton,
        Plan(unknown_rotation=[bone]),
        analysis.local.at(wide).copy(),
        analysis.world.at(wide),
        analysis.size,
    )
    fit.face(bone, wanted)
    fit.solve()
    miss = float(quat.angle(fit.world(bone).rotations, wanted).max())
    return Reached(Patch(wide, fit.local, [bone], []), miss, miss < 1e-3)


def _with_margins(
    analysis: TakeAnalysis, rows: slice, blend: int, influence: float, bones: list[int]
) -> tuple[slice, Array, Array]:
    """Return the rows with their blend margins and, for each of those, the nearest row of the range and its weight."""
    if not 0 <= influence <= 1 or blend < 0:
        raise BonesetterError("The influence must be from 0 to 1, and the blend time cannot be negative.")
    wide = slice(max(rows.start - blend, 0), min(rows.stop + blend, len(analysis)))
    check_whole(analysis, wide, analysis.skeleton.lineage[:, bones].any(1))
    numbers = np.arange(wide.start, wide.stop)
    nearest = np.clip(numbers, rows.start, rows.stop - 1)
    return wide, nearest - rows.start, influence * smoothstep(1 - np.abs(numbers - nearest) / (blend + 1))


def _short_way(turns: Array) -> Array:
    """Return quaternions (frames, 4) with no change of sign, that on the whole turn the shorter way round."""
    turns = quat.continuous(turns)
    return turns * np.copysign(1, turns[:, 0].sum())


def _swivel(fit: PoseProblem, pole: Array | None, invert: bool, weight: Array) -> None:
    """Turn the whole chain about the line from its top to the joint, which leaves the joint where it is."""
    top, (joint,) = fit.world(fit.plan.unknown_rotation[0]), fit.plan.fixed_position
    axis = unit(fit.world(joint).positions - top.positions)
    angle = np.zeros(len(axis))
    if pole is not None:
        middles = np.mean([fit.world(bone).positions for bone in fit.plan.unknown_rotation[1:]], 0)
        side, wanted = reject(middles - top.positions, axis), reject(pole - top.positions, axis)
        angle = np.arctan2(dot(cross(side, wanted), axis), dot(side, wanted))
    angle = np.unwrap(angle + np.pi * invert)
    angle -= 2 * np.pi * np.round(angle.mean() / (2 * np.pi) - 1e-9)
    fit.face(fit.plan.unknown_rotation[0], quat.multiply(quat.exp(axis * (angle * weight)[:, None]), top.rotations))

"""Bring a joint to a target by turning the bones above it, starting from the pose that the performer had."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, reject, scaled, unit
from ..motion.take import Patch
from ..repair.fit import Fit
from ..repair.study import Study
from ..repair.trust import Plan
from ..solvers.between import aim
from ..solvers.tolerance import REACH
from .easing import check_whole, smoothstep

_STRAIGHT = 0.3  # radians of bend, below which a limb's plane is mostly noise


@dataclass(frozen=True, eq=False)
class Reached:
    patch: Patch
    miss: float  # the furthest that the joint stays from its target, in the take's units; for an aim, in radians
    reached: bool


def reach(
    study: Study,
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
    """`target` (rows, joints) and `pole` (rows,) are in the world. The change fades over `blend` rows outside."""
    wide, nearest, weight = _with_margins(study, rows, blend, influence, joints)
    # The fit looks at the goals of these joints alone.
    goal = Pose(*(np.zeros((len(study.skeleton), len(weight), width)).swapaxes(0, 1) for width in (4, 3)))
    for column, joint in enumerate(joints):
        own, now, wanted = study.world.at(rows, joint), study.world.at(wide, joint), target.at(slice(None), column)
        turn = quat.signed_log(_short_way(quat.multiply(wanted.rotations, quat.inverse(own.rotations))))
        goal.rotations[:, joint] = quat.multiply(quat.exp(scaled(turn.take(nearest, 0), weight)), now.rotations)
        goal.positions[:, joint] = now.positions + scaled((wanted.positions - own.positions).take(nearest, 0), weight)
    facing = joints if match_rotation else []
    plan = Plan(turned=[bone for bone in turning if bone not in facing], facing=facing, placed=joints)
    fit = Fit(study.skeleton, plan, study.local.at(wide).copy(), goal, study.size)
    place(study, fit)
    if (pole is not None or invert) and len(turning) > 1:
        _swivel(fit, None if pole is None else pole[nearest], invert, weight)
        fit.reach("AUTO", continuous=True)
    miss = float(fit.miss()[rows.start - wide.start : rows.stop - wide.start].max())
    length = float(norm(study.skeleton.tips[turning]).sum()) / len(joints)
    return Reached(Patch(wide, fit.local, plan.changed, [], joints), miss, miss <= REACH * length)


def aim_at(
    study: Study, bone: int, axis: Array, rows: slice, targets: Array, *, influence: float = 1.0, blend: int = 0
) -> Reached:
    """Point `axis`, in the bone's own space, at world positions (rows, 3)."""
    wide, nearest, weight = _with_margins(study, rows, blend, influence, [bone])
    own = study.world.at(rows, bone)
    aimed = aim(own.rotations, axis, targets - own.positions)
    turn = quat.log(quat.multiply(aimed, quat.inverse(own.rotations)))[nearest] * weight[:, None]
    wanted = quat.multiply(quat.exp(turn), study.world.rotations[wide, bone])
    fit = Fit(study.skeleton, Plan(turned=[bone]), study.local.at(wide).copy(), study.world.at(wide), study.size)
    fit.face(bone, wanted)
    fit.limit()
    miss = float(quat.angle(fit.world(bone).rotations, wanted).max())
    return Reached(Patch(wide, fit.local, [bone], []), miss, miss < 1e-3)


def place(study: Study, fit: Fit) -> None:
    """Put the plan's joints in place. A nearly straight knee is first bent about its hinge, to go the right way."""
    for hinge in study.hinges:
        limb = hinge.limb
        if limb.end in fit.plan.placed and {limb.upper, limb.lower} <= set(fit.plan.turned):
            top, middle, end = (fit.world(bone) for bone in limb.joints)
            upper, lower = middle.positions - top.positions, end.positions - middle.positions
            axis, a, b = quat.rotate(top.rotations, hinge.axis), norm(upper), norm(lower)
            span = norm(fit.seen.positions[:, limb.end] - top.positions)
            needed = np.arccos(np.clip((span**2 - a**2 - b**2) / (2 * a * b), -1, 1))
            present = np.arctan2(norm(cross(upper, lower)), dot(upper, lower))
            backwards = np.maximum(-np.arctan2(dot(cross(upper, lower), axis), dot(upper, lower)), 0)
            more = np.maximum(needed - present, 0)
            more = (more + 2 * backwards * smoothstep(more / _STRAIGHT)) * smoothstep(2 - present / _STRAIGHT)
            fit.face(limb.lower, quat.multiply(quat.exp(axis * more[:, None]), middle.rotations))
    fit.limit()
    fit.reach("AUTO", continuous=True)


def _with_margins(
    study: Study, rows: slice, blend: int, influence: float, bones: list[int]
) -> tuple[slice, Array, Array]:
    """The rows with their margins, and for each of those the nearest row of the range and its weight."""
    if not 0 <= influence <= 1 or blend < 0:
        raise BonesetterError("The influence must be from 0 to 1, and the blend time cannot be negative.")
    wide = slice(max(rows.start - blend, 0), min(rows.stop + blend, len(study)))
    check_whole(study, wide, study.skeleton.lineage[:, bones].any(1))
    numbers = np.arange(wide.start, wide.stop)
    nearest = np.clip(numbers, rows.start, rows.stop - 1)
    return wide, nearest - rows.start, influence * smoothstep(1 - np.abs(numbers - nearest) / (blend + 1))


def _short_way(turns: Array) -> Array:
    turns = quat.continuous(turns)
    return turns * np.copysign(1, turns[:, 0].sum())


def _swivel(fit: Fit, pole: Array | None, invert: bool, weight: Array) -> None:
    """Turn the whole chain about the line from its top to the joint, which leaves the joint where it is."""
    top, (joint,) = fit.world(fit.plan.turned[0]), fit.plan.placed
    axis = unit(fit.world(joint).positions - top.positions)
    angle = np.zeros(len(axis))
    if pole is not None:
        middles = np.mean([fit.world(bone).positions for bone in fit.plan.turned[1:]], 0)
        side, wanted = reject(middles - top.positions, axis), reject(pole - top.positions, axis)
        angle = np.arctan2(dot(cross(side, wanted), axis), dot(side, wanted))
    angle = np.unwrap(angle + np.pi * invert)
    angle -= 2 * np.pi * np.round(angle.mean() / (2 * np.pi) - 1e-9)
    fit.face(fit.plan.turned[0], quat.multiply(quat.exp(axis * (angle * weight)[:, None]), top.rotations))
    fit.limit()

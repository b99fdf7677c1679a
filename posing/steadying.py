"""The poses nearest to the steady course of what was measured.

Where a joint is and how its bone is twisted go wrong apart, so each has its own course and its own trust. The solve
then gives the bones back their lengths and their limits.
"""

from __future__ import annotations

import numpy as np

from ..analysis.acceleration import jolts
from ..analysis.jitter import JITTERY, jitter_of, steady_course, stride_at
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, reject, unit
from ..motion.series import envelope, moving_mean, smoothstep
from ..motion.take import forward
from ..solvers.between import aim
from ..solvers.terms import Facings, Places, Term
from .clearing import even
from .problem import PoseProblem

_PLACE, _FACING = 0.02, 0.25  # body sizes and radians: how well the two courses are known
_SNAP = 0.6  # radians by which a turn differs from the one before it, at 30 frames a second
_SHORT = 0.08  # body sizes: a bone that reaches no further is steadied on its parent
_PATH = 0.4  # of the strength: the body's path has less slow error than a limb has


def steadied(analysis: TakeAnalysis, plan: Plan, local: Pose, strength: float) -> Pose:
    """`local` (frames, bones) is a run of frames. Only the plan's turned and moved bones change."""
    skeleton, anatomy, size, rate = analysis.skeleton, analysis.anatomy, analysis.size, analysis.take.rate
    seen, local = forward(skeleton.parents, local), local.copy()
    small = [bone for bone in plan.unknown_rotation if anatomy.reach[bone] < _SHORT * size]
    large = [bone for bone in plan.unknown_rotation if bone not in small]
    paths = local.positions[:, plan.unknown_position] / size
    local.positions[:, plan.unknown_position] = steady_course(paths, rate, _PATH * strength, shared=False) * size
    local.rotations[:, small] = _steady_rotations(local.rotations[:, small], rate, strength)
    if not large:
        return local
    fit, hub = PoseProblem(skeleton, plan, local, seen, size, analysis.hinges), int(anatomy.hubs[large[0]])
    (bones, offsets), tracked = _markers(analysis, large), strength * jitter_of(analysis) > JITTERY
    points = seen.positions[:, bones] + quat.rotate(seen.rotations[:, bones], offsets) - seen.positions[:, [hub]]
    points = steady_course(points / size, rate, strength) * size + fit.world(hub).positions[:, None]
    facings = _steady_rotations(seen.rotations[:, large], rate, strength)
    for column, bone in enumerate(large):
        if len(own := np.flatnonzero(bones == bone)) == 1:
            span = points[:, own[0]] - fit.world(bone).positions
            facings[:, column] = aim(facings[:, column], offsets[own[0]], span)
        fit.face(bone, facings[:, column])
        if tracked and bone != hub and len(own) == 1:
            local.rotations[:, bone] = _unwound(
                local.rotations[:, bone], skeleton.rest.rotations[bone], offsets[own[0]]
            )
            facings[:, column] = fit.world(bone).rotations

    def terms(rows: Array) -> list[Term]:
        return [
            Places(bones, points[rows], even(points[rows], 1 / _PLACE), offsets),
            Facings(np.array(large), facings[rows], even(facings[rows], 1 / _FACING)),
        ]

    fit.weigh_apart(np.arange(len(points)), terms, large, [], 2)
    for _ in range(3):
        local.rotations[:, large] = _without_snaps(local.rotations[:, large], rate)
    return local


def _unwound(rotations: Array, rest: Array, along: Array) -> Array:
    """A tracker cannot see a twist. One of over a quarter turn is folded back, so that a half turn is none."""
    turns, along = quat.relative(rest, rotations), unit(along)
    twist = quat.twist_angle(turns, along)
    twist = (twist + np.pi) % (2 * np.pi) - np.pi
    excess = twist * smoothstep(np.abs(twist) / (np.pi / 2) - 1)
    swing = norm(quat.rotate(turns, along) - along)  # near 2 the bone points backwards, and has no twist to speak of
    return quat.multiply(rotations, quat.exp(np.outer(-excess * (swing < 1.9), along)))


def _without_snaps(rotations: Array, rate: float) -> Array:
    """Where a joint's course runs through its parent's, the bone between them snaps about. That is spread out."""
    stride = stride_at(rate)
    snaps = jolts(rotations, stride) > _SNAP
    if not snaps.any():
        return rotations
    spread = unit(moving_mean(moving_mean(quat.continuous(rotations), 2 * stride), 2 * stride))
    return quat.slerp(rotations, spread, envelope(snaps * 1.0, 2 * stride))


def _markers(analysis: TakeAnalysis, turning: list[int]) -> tuple[Array, Array]:
    """Bones (points,) and offsets (points, 3) on them: where each one's children are, or else its tip."""
    skeleton, usual = analysis.skeleton, analysis.anatomy.usual.positions
    markers = []
    for bone in turning:
        below = skeleton.children[bone]
        ends = [skeleton.tips[bone]] if len(below) not in (2, 3) else usual[below]
        markers += [(bone, end) for end in ends if norm(end) > 0.02 * analysis.size]
    return np.array([bone for bone, _ in markers], int), np.array([end for _, end in markers]).reshape(-1, 3)


def _steady_rotations(rotations: Array, rate: float, strength: float) -> Array:
    """Through two axes of each (frames, bones, 4), which have no sign to jump."""
    if not rotations.size:
        return rotations
    axes = quat.to_matrix(rotations)[..., :2, :].reshape(*rotations.shape[:2], 6)
    first, second = np.split(steady_course(axes, rate, strength, shared=False), 2, -1)
    # Of the two, neither is to be believed more than the other.
    along = unit(unit(first) + unit(second))
    across = unit(reject(unit(first) - unit(second), along))
    first, second = (along + across) / np.sqrt(2), (along - across) / np.sqrt(2)
    return quat.from_matrix(np.stack([first, second, np.cross(first, second)], -2))

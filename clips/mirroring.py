"""A take as seen in a mirror, with left and right changed over. Bone names play no part.

Where the rest pose is symmetric, it says which bones are twins and how their axes correspond. Some capture skeletons
rest with every bone along one axis, and for those the motion has to say it.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, reject, unit
from ..motion.mirror import mirrored, twin_bones
from .heading import gapless_analysis

_SYMMETRIC = 0.05  # body sizes: the most that joints may be from their twins' reflections, on average
_SAME_PLACE = 0.12  # body sizes: the most that one joint may be
_AT_REST = 1e-4  # radians or body sizes


def mirror(take: Take) -> Take:
    """Return the take reflected in the plane that divides its rest pose, with each bone playing its twin's part."""
    analysis = gapless_analysis(take)
    skeleton, symmetry = take.skeleton, _symmetry(analysis, take.skeleton.rest_in_world().positions)
    twins = twin_bones(skeleton, analysis.anatomy, analysis.limbs)
    local = by_motion = mirrored(skeleton, analysis.anatomy, twins, analysis.local, analysis.up)
    if symmetry is not None:
        by_rest = _by_rest_pose(analysis, *symmetry)
        if by_motion is None or _strangeness(analysis, by_rest) <= _strangeness(analysis, by_motion) + np.pi / 2:
            local, twins = by_rest, symmetry[1]
    if local is None:
        raise BonesetterError(_refusal(analysis, twins))
    # A bone has to do whatever its twin did, even if it had no channel for that.
    turns = quat.angle(take.local.rotations, skeleton.rest.rotations).max(0) > _AT_REST
    slides = norm(take.local.positions - skeleton.rest.positions).max(0) > _AT_REST * analysis.size
    can_turn = skeleton.can_turn | (skeleton.can_turn & turns)[twins]
    can_move = skeleton.can_move | (skeleton.can_move & slides)[twins]
    # A bone that does not slide keeps its own length, which may differ a little from its twin's.
    local.positions[:, ~can_move] = take.local.positions[:, ~can_move]
    return replace(take, skeleton=replace(skeleton, can_turn=can_turn, can_move=can_move), local=local, unkeyed=None)


def _refusal(analysis: TakeAnalysis, twins: Array) -> str:
    """Return why a take whose limbs have these twins (bones,) has no mirror image."""
    lengths, paired = norm(analysis.anatomy.usual.positions), twins != np.arange(len(twins))
    if not paired.any() or np.abs(lengths - lengths[twins]).max() > _SYMMETRIC * analysis.size:
        return "The skeleton has no left and right that match, so the take cannot be mirrored."
    return (
        "The limbs are in pairs, but the rest pose is not symmetric, so the take cannot be mirrored: "
        "retarget it onto a character that rests in a T or an A, and mirror that."
    )


def twins_of(analysis: TakeAnalysis) -> Array:
    """Return the bone (bones,) whose part each plays in the mirrored take."""
    symmetry = _symmetry(analysis, analysis.skeleton.rest_in_world().positions)
    return twin_bones(analysis.skeleton, analysis.anatomy, analysis.limbs) if symmetry is None else symmetry[1]


def _strangeness(analysis: TakeAnalysis, local: Pose) -> float:
    """Return the largest angle between a limb bone's usual rotation in these poses and in the take."""
    bones = [bone for limb in analysis.limbs for bone in limb.path]
    return float(quat.angle(quat.mean(local.rotations[:, bones]), analysis.anatomy.usual.rotations[bones]).max())


def _by_rest_pose(analysis: TakeAnalysis, normal: Array, twins: Array) -> Pose:
    """Return the mirrored poses (frames, bones), given the `_symmetry` of the rest pose."""
    skeleton, up = analysis.skeleton, analysis.up
    rest = skeleton.rest_in_world()
    level = unit(reject(normal, up)) if abs(normal @ up) < 0.9 else np.eye(3)[np.abs(up).argmin()]
    # A reflection is a half turn about its normal and a change of sign, and the signs cancel in a rotation.
    own_axes = quat.relative(rest.rotations[twins], quat.multiply(np.r_[0, normal], rest.rotations))
    parent_axes = quat.inverse(np.vstack([own_axes, np.r_[0, level]])[skeleton.parents])
    rotations = quat.multiply(quat.multiply(parent_axes, analysis.local.rotations[:, twins]), own_axes)
    positions = -quat.rotate(parent_axes, analysis.local.positions[:, twins])
    below_hips = skeleton.lineage[analysis.body.hub] & (np.arange(len(skeleton)) != analysis.body.hub)
    unlike = skeleton.rest.positions + quat.rotate(parent_axes, skeleton.rest.positions[twins])
    return Pose(rotations, positions + unlike * below_hips[:, None])


def _symmetry(analysis: TakeAnalysis, heads: Array) -> tuple[Array, Array] | None:
    """Return the normal of the plane that pairs the most bones, and each bone's twin or itself."""
    skeleton = analysis.skeleton
    points = (heads - heads[analysis.body.hub]) / analysis.size
    centres = skeleton.lineage @ points / skeleton.lineage.sum(1, keepdims=True)
    normals = list(np.eye(3))
    for children in skeleton.children:
        large = [child for child in children if analysis.anatomy.reach[child] > 0.3 * analysis.size][:6]
        spans = [centres[own] - centres[other] for own, other in combinations(large, 2)]
        normals += [unit(span) for span in spans if norm(span) > 1e-6]
    body = skeleton.lineage[analysis.body.hub]
    best, best_score = None, -np.inf
    for number, normal in enumerate(normals):
        twins = _twins(skeleton, np.hstack([points, centres]), normal)
        miss = norm(points[twins] - _reflected(points, normal))[body].mean()
        paired = np.count_nonzero(twins != np.arange(len(twins)))
        # An axis of the world wins a near tie, and so does an upright plane.
        score = paired - miss / _SYMMETRIC + (number < 3) - 0.5 * abs(normal @ analysis.up)
        if miss < _SYMMETRIC and score > best_score and (paired or not analysis.limbs[1:]):
            best, best_score = (normal, twins), score
    return best


def _twins(skeleton: Skeleton, places: Array, normal: Array) -> Array:
    """Return each bone's twin (bones,). `places` (bones, 6) are its head and the centre of all that is below it."""
    images = np.hstack([_reflected(places[:, :3], normal), _reflected(places[:, 3:], normal)])
    twins = np.arange(len(skeleton))
    roots = np.flatnonzero(skeleton.parents < 0).tolist()
    waiting = [(roots, roots)]
    for own, others in waiting:
        distances = norm(images[own][:, None] - places[others]) / np.sqrt(2)
        free = np.ones(len(skeleton), bool)
        for index in np.argsort(distances, axis=None, kind="stable"):
            bone, twin = own[index // len(others)], others[index % len(others)]
            if free[bone] and free[twin] and (bone == twin or distances.flat[index] < _SAME_PLACE or len(own) == 1):
                twins[bone], twins[twin] = twin, bone
                free[[bone, twin]] = False
                waiting.append((skeleton.children[bone], skeleton.children[twin]))
    return twins


def _reflected(points: Array, normal: Array) -> Array:
    return points - 2 * np.outer(points @ normal, normal)

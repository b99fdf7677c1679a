"""A symmetric body's motion as in a mirror, with its sides changed over."""

from __future__ import annotations

import numpy as np

from . import quaternions as quat
from .anatomy import Anatomy
from .arrays import Array, norm, unit
from .limbs import Limb
from .take import Pose, Skeleton

_FLIPS = [np.diag(signs) for signs in ([-1, 1, 1], [1, -1, 1], [1, 1, -1], [-1, -1, -1])]
_SYMMETRIC = 0.06  # body sizes: how far a mirrored joint may be from its twin's place


def twin_bones(skeleton: Skeleton, anatomy: Anatomy, limbs: list[Limb]) -> Array:
    """Return each one's twin, or itself, as (bones,)."""
    twins = np.arange(len(skeleton))
    pairs = [(limb.path[0], limbs[limb.twin].path[0]) for limb in limbs if limb.twin is not None]
    for own, other in pairs:
        twins[own] = other
        below = [sorted(skeleton.children[bone], key=lambda child: anatomy.reach[child]) for bone in (own, other)]
        if len(below[0]) == len(below[1]):
            pairs += zip(*below)
    return twins


def mirrored(skeleton: Skeleton, anatomy: Anatomy, twins: Array, local: Pose, up: Array) -> Pose | None:
    """Return the mirror image of finite poses (frames, bones), or None if the body is not symmetric.

    A bone's mirror image is its twin's with one reflection of its own axes. Rigs differ in which, so it is chosen, from
    the hub down, as the one that puts the children in their places and the usual pose nearest to itself.
    """
    if (twins == np.arange(len(twins))).all():
        return None
    usual, parents = anatomy.usual, skeleton.parents
    turns, rest = quat.to_matrix(usual.rotations), skeleton.rest_in_world()
    sided = np.flatnonzero(twins > np.arange(len(twins)))
    spans, resting = rest.positions[sided] - rest.positions[twins[sided]], quat.to_matrix(rest.rotations)
    across = np.linalg.eigh(spans.T @ spans)[1][:, -1]
    side = unit(np.cross(up, np.eye(3)[np.abs(up).argmin()]))
    flips = np.empty((len(twins) + 1, 3, 3))
    flips[-1] = np.eye(3) - 2 * np.outer(side, side)
    paired_below = skeleton.lineage[:, sided].any(1)
    for bone, twin in enumerate(twins):
        by_rest = resting[twin].T @ (np.eye(3) - 2 * np.outer(across, across)) @ resting[bone]
        options, below = np.array([*_FLIPS, by_rest]), skeleton.children[bone]
        own, other = (
            (usual.positions[below], usual.positions[twins[below]]) if below else skeleton.tips[[[bone], [twin]]]
        )
        misplaced = norm(own @ np.swapaxes(options, 1, 2) - other).max(1) / anatomy.size
        unlike = np.abs(flips[parents[bone]].T @ turns[twin] @ options - turns[bone]).mean((1, 2))
        carries = skeleton.lineage[bone, anatomy.hubs[bone]]
        flips[bone] = options[
            best := np.argmin(10 * misplaced * (not carries or bone == anatomy.hubs[bone]) + unlike * (not carries))
        ]
        if (
            misplaced[best] > _SYMMETRIC
            and (paired_below[bone] or twin != bone)
            and anatomy.reach[bone] > 0.2 * anatomy.size
            and (not carries or bone == anatomy.hubs[bone])
        ):
            return None
    above = np.swapaxes(flips[parents], 1, 2)
    before, after = quat.from_matrix(-above), quat.from_matrix(-flips[:-1])  # less a reflection, each is a turn
    # Both are linear maps, so each bone's frames go through one product.
    basis = np.eye(4)[:, None]
    maps = quat.multiply(quat.multiply(before, basis), after).swapaxes(0, 1), flips[parents]
    return Pose(*((part.swapaxes(0, 1)[twins] @ own).swapaxes(0, 1) for part, own in zip(local, maps)))

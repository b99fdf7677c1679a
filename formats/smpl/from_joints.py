"""Joint positions as rotations of a T-pose skeleton.

Positions say where a bone points, but not how it is twisted. The pelvis and the chest face square to the hips and the
shoulders, and the spine shares the twist between them. A thigh or an upper arm is twisted so that its knee or elbow
bends as a hinge; while the limb is straight, it keeps the twist of the frames around. All other bones have no twist.
"""

from __future__ import annotations

import numpy as np

from ...motion import Pose, Skeleton
from ...motion import quaternions as quat
from ...motion.arrays import Array, cross, dot, norm, reject, unit
from ...motion.series import moving_mean
from ...solvers.between import aim
from .skeletons import adult, t_pose

# The way that the next bone folds, in the T-pose.
_FOLDS = {"hip": np.array([0.0, 0, -1]), "shoulder": np.array([0.0, 0, 1])}
_STRAIGHT = 0.15  # the sine of a bend that may be only noise or overextension
_FLAT_FOOT = (0.2, 0.85)  # cosines between a shin and up, over which its foot goes from following it to lying flat
_TWIST_MEMORY = 0.25  # seconds each way


def pose_from_joints(names: tuple[str, ...], points: Array, rate: float, up: Array) -> tuple[Skeleton, Pose]:
    """Return a skeleton with the points' own bone lengths, and its local poses (frames, joints).

    `points` is (frames, joints, 3), in metres, and `up` is a unit vector. A bone's rotation is NaN where a point
    that it needs is.
    """
    parents, template = adult(names)
    children = [np.flatnonzero(parents == joint) for joint in range(len(names))]
    bones = points - points[:, parents]  # from each joint's parent to it
    offsets = unit(template) * _usual(norm(bones), norm(template))[:, None]
    world = quat.identity(len(points), len(names))

    pelvis, chest = [joint for joint in range(len(names)) if len(children[joint]) == 3]
    for joint in (pelvis, chest):
        below = children[joint]
        world[:, joint] = _facing([names[child] for child in below], bones[:, below], template[below])
        offsets[below] = _usual(quat.unrotate(world[:, joint, None], bones[:, below]), template[below])
    spine = _between(parents, pelvis, chest)
    for joint in sorted(set(range(len(names))) - {pelvis, chest}):
        start = world[:, parents[joint]]
        if joint in spine:
            start = quat.slerp(world[:, pelvis], world[:, chest], (spine.index(joint) + 1) / (len(spine) + 1))
        is_toeless_foot = names[joint].endswith("ankle") and not len(children[joint])
        world[:, joint] = _levelled(start, up) if is_toeless_foot else start
        for child in children[joint]:
            world[:, joint] = aim(start, offsets[child], bones[:, child])
            world[~np.isfinite(bones[:, child]).all(1), joint] = np.nan
            if (fold := _FOLDS.get(names[joint].rpartition("_")[2])) is not None:
                bend = _bend(bones, child, children, names[joint].endswith("hip"))
                world[:, joint] = _twisted(world[:, joint], unit(offsets[child]), fold, bend, rate)

    skeleton = t_pose(names, offsets)
    local = Pose(quat.relative(world[:, parents], world), np.tile(skeleton.rest.positions, (len(points), 1, 1)))
    local.rotations[:, 0], local.positions[:, 0] = world[:, 0], points[:, 0]
    return skeleton, local


def _usual(values: Array, default: Array) -> Array:
    """Return the median over frames, and the default for what was never seen."""
    never = np.isnan(values).all(0)
    return np.nanmedian(np.where(never, default, values), 0)


def _between(parents: Array, top: int, bottom: int) -> list[int]:
    """Return the joints on the way from one joint to another below it, without those two."""
    parent = int(parents[bottom])
    return [] if parent == top else [*_between(parents, top, parent), parent]


def _facing(names: list[str], bones: Array, template: Array) -> Array:
    """Return the world rotations (frames, 4) of a joint, from the bones (frames, 3, 3) to its three named children."""
    left, right = (next(i for i, name in enumerate(names) if name.startswith(side)) for side in ("left", "right"))
    middle = 3 - left - right

    def axes(offsets: Array) -> Array:
        across = unit(offsets[..., left, :] - offsets[..., right, :])
        # The longer lever steadies the pitch: it is from the hips up to the spine, or from the chest up to the neck.
        base = (offsets[..., left, :] + offsets[..., right, :]) / 2 if template[left, 1] < 0 else 0
        up = unit(reject(offsets[..., middle, :] - base, across))
        return quat.from_matrix(np.stack([across, up, cross(across, up)], -1))

    return quat.multiply(axes(bones), quat.inverse(axes(template)))


def _levelled(shins: Array, up: Array) -> Array:
    """Return rotations (frames, 4) for a foot with no toe point: flat while its shin is near upright."""
    shin_up = quat.rotate(shins, np.array([0.0, 1, 0]))
    share = np.interp(np.nan_to_num(shin_up @ up), _FLAT_FOOT, (0, 1))
    return quat.multiply(quat.slerp(quat.identity(len(shins)), quat.between(shin_up, up), share), shins)


def _bend(bones: Array, middle: int, children: list[Array], is_leg: bool) -> Array:
    """Return which way a knee or an elbow folds (frames, 3), as a vector that is longer the more clearly it does."""
    end = children[middle][0]
    upper, lower = unit(bones[:, middle]), unit(bones[:, end])
    sideways = reject(lower, upper)
    clearness = np.where(dot(upper, lower) > 0, norm(sideways) - _STRAIGHT, norm(sideways))
    bend = unit(sideways) * np.maximum(clearness, 0)[:, None]
    if is_leg and len(children[end]):  # a knee folds away from its toes
        bend -= 0.05 * np.nan_to_num(reject(unit(bones[:, children[end][0]]), lower))
    return np.nan_to_num(bend)


def _twisted(rotations: Array, axis: Array, fold: Array, bend: Array, rate: float) -> Array:
    """Return a bone's rotations (frames, 4), twisted about its own `axis` so that its `fold` lies along `bend`."""
    fold = unit(reject(fold, axis))
    own = np.nan_to_num(quat.unrotate(rotations, bend))
    evidence = np.column_stack([own @ fold, own @ cross(axis, fold)])  # the twist's cosine and sine, times a weight
    nearby = moving_mean(evidence, max(round(_TWIST_MEMORY * rate), 1)) + np.array([0.02, 0])
    unsure = np.maximum(1 - norm(own) / 0.3, 0)
    cosine, sine = (evidence + 0.5 * unsure[:, None] * nearby).T
    return quat.multiply(rotations, quat.exp(np.outer(np.arctan2(sine, cosine), axis)))

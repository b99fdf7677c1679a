"""A fit as a `Take`, for an armature or a BVH file. With `stand_up`, it is turned so that Z is up."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ...analysis.units import METRES_PER_UNIT
from ...motion import Pose, Skeleton, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.input_limits import LAST_FRAME
from ...motion.series import nearest_valid
from ...solvers.between import aim
from ..recording import Recording
from ..rigid import rigid_motion
from . import fly_head
from .pipeline import Fitted

DEFAULT_RATE = 30.0
Timed = TypeVar("Timed", Recording, Fitted)


def axis_named(name: str) -> Array:
    """Return the unit vector of a name such as +Y."""
    return np.eye(3)["XYZ".index(name[1])] * (-1 if name[0] == "-" else 1)


def on_scene_frames(timed: Timed, frames: int) -> tuple[Timed, list[str]]:
    """Return a recording or a fit, and warnings. It is moved to frame 1 if a scene cannot hold its frame numbers."""
    if 0 <= timed.first_frame <= LAST_FRAME - frames:
        return timed, []
    warning = f"The file starts on frame {timed.first_frame}, where a scene cannot, so the keys start on frame 1."
    return replace(timed, first_frame=1), [warning]


def world_turns(fitted: Fitted, stand_up: bool) -> tuple[Array, Pose]:
    """Return each point's rotation from rest (frames, points, 4), and the pose (frames,) of the template's space."""
    turns = quat.from_matrix(fitted.model.tree.pose(fitted.dof_angles())[1])
    root = fitted.root or Pose(quat.identity(len(turns)), np.zeros((len(turns), 3)))
    # Trackers differ in which axis is up. Unless the file says, it is the one along which the body mostly stands.
    standing = quat.rotate(root.rotations, np.eye(3)[2]).mean(0)
    standing = axis_named(fitted.up) if fitted.up and fitted.root is not None else standing
    upright = quat.between(stand_up * np.sign(standing) * (np.arange(3) == np.abs(standing).argmax()), np.eye(3)[2])
    root = Pose(quat.multiply(upright, root.rotations), quat.rotate(upright, root.positions))
    return quat.multiply(root.rotations[:, None], turns), root


def to_take(fitted: Fitted, stand_up: bool = True) -> Take:
    """Return a take with one bone for each point that has others below it, and for a fly's head and antennae."""
    model, (turns, root) = fitted.model, world_turns(fitted, stand_up)
    parents, rest = model.tree.parents.copy(), model.tree.rest
    if (head := fly_head.indices(model)) and "head_roll" in fitted.angles:
        parents[head[1:3]], parents[head[3:]] = head[0], head[1:3]
        turns[:, head[:3]] = quat.multiply(root.rotations[:, None], _head_turns(fitted, head))
    bones = np.unique(parents[parents >= 0]).tolist()
    bones.sort(key=lambda point: (point in head[1:], point))  # the antennae may be listed before the neck
    above = np.array([bones.index(parents[point]) if point else -1 for point in bones])
    scale = METRES_PER_UNIT.get(fitted.unit, 1.0)
    offsets = (rest[bones] - np.where(above[:, None] >= 0, rest[parents[bones]], 0)) * scale
    tips = np.array([_tip(rest[parents == point] - rest[point]) for point in bones]) * scale

    local = Pose(turns[:, bones], np.tile(offsets, (len(turns), 1, 1)))
    local.rotations[:, 1:] = quat.relative(turns[:, parents[bones[1:]]], turns[:, bones[1:]])
    local.positions[:, 0] = (root.positions + quat.rotate(root.rotations, rest[0])) * scale
    names = tuple(model.names[point] for point in bones)
    skeleton = Skeleton(names, above, Pose(quat.identity(len(bones)), offsets), tips, above > -2, above < 0)
    return Take(skeleton, local, fitted.first_frame + np.arange(len(turns), dtype=float), fitted.rate or DEFAULT_RATE)


def _tip(children: Array) -> Array:
    return children[norm(children).argmax()]


def _head_turns(fitted: Fitted, head: list[int]) -> Array:
    """Return the rotations (frames, 3, 4) of the head and of each antenna, in the template's space."""
    rest, points = fitted.model.tree.rest[head], fitted.points[:, head].copy()
    points[:, 0] = rest[0]
    points = points[nearest_valid(np.isfinite(points[:, :3]).all((1, 2)))]
    skull = quat.from_matrix(rigid_motion(rest[:3], points[:, :3], np.array([100.0, 1, 1]))[0])[:, None]
    return np.concatenate([skull, aim(skull, rest[3:] - rest[1:3], np.nan_to_num(points[:, 3:] - points[:, 1:3]))], 1)

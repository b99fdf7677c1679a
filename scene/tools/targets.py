"""IK on demand: put a joint on a target, aim a bone at one, or pin a joint. All of it ends in plain keys.

A target is an object, a pose bone or a point in the world. Ranges are in scene frames, both ends included.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...errors import BonesetterError
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...polish import reach as reaching
from ...polish.reach import Reached
from ...posing.loops import still_looping
from ...repair.one_fault import REACHED
from ..armature.evaluation import scrubbing
from ..armature.reading import Rig
from ..armature.rest import decompose
from ..armature.writing import write_patches
from ..fcurves.animation import is_moving
from ..rigs.reading import open_rig
from .empties import animated_empty

BLEND = 0.15  # seconds


class Stretch:
    """A range of an armature's take, and the things that it can reach for."""

    def __init__(self, armature: Any, bones: str | Iterable[str], first: float, last: float) -> None:
        self.rig = open_rig(armature, span=(first, last), shown=True)
        self.analysis, self.skeleton = TakeAnalysis(self.rig.take), self.rig.take.skeleton
        names = [bones] if isinstance(bones, str) else bones
        self.bones, self.rows = sorted({self.skeleton.joint(name) for name in names}), self.rig.take.rows(first, last)
        if not self.bones:
            raise BonesetterError("No bones are named.")
        self.frames = self.rig.frames[self.rows]

    @property
    def bone(self) -> int:
        if len(self.bones) > 1:
            raise BonesetterError("Only pin takes several bones: name one.")
        return self.bones[0]

    def chain(self, length: int, only: Iterable[str] | None = None) -> list[int]:
        """The bones above the joints that take part, top first."""
        allowed = None if only is None else self.skeleton.indices(only)
        turning: set[int] = set()
        for joint in self.bones:
            above = np.flatnonzero(self.skeleton.lineage[:, joint])[:-1].tolist()
            chain = above[-length:] if allowed is None else [bone for bone in allowed if bone in above]
            if length < 0 or not chain:
                name = self.skeleton.names[joint]
                raise BonesetterError(f"There is no {'chosen ' * (only is not None)}bone above {name!r} to turn.")
            turning.update(chain)
        return sorted(turning)

    def follow(self, target: Any) -> Pose:
        return follow(self.rig, target, self.rows)

    def margin(self, seconds: float) -> int:
        return round(seconds * self.rig.rate)

    def key(self, result: Reached) -> Reached:
        written = write_patches(self.rig, still_looping(self.rig.take, [result.patch]), keep=False)
        if (miss := max(each.anchor_miss for each in written)) > REACHED * self.analysis.size:
            return replace(result, miss=max(result.miss, miss), reached=False)
        return result


def reach(
    armature: Any,
    bone: str,
    target: Any,
    frame_start: float,
    frame_end: float,
    *,
    chain_length: int = 2,
    bones: Iterable[str] | None = None,
    influence: float = 1.0,
    pole: Any = None,
    invert: bool = False,
    match_rotation: bool = False,
    blend: float = BLEND,
) -> Reached:
    """Put a bone's head on a target by turning `chain_length` bones above it (0 for all), or else those in `bones`."""
    stretch = Stretch(armature, bone, frame_start, frame_end)
    chain, goal = stretch.chain(chain_length, bones), stretch.follow(target).at(slice(None), None)
    options: dict[str, Any] = {
        "match_rotation": match_rotation,
        "influence": influence,
        "invert": invert,
        "blend": stretch.margin(blend),
    }
    poles = None if pole is None else stretch.follow(pole).positions
    return stretch.key(
        reaching.reach(stretch.analysis, [stretch.bone], chain, stretch.rows, goal, pole=poles, **options)
    )


def aim(
    armature: Any,
    bone: str,
    target: Any,
    frame_start: float,
    frame_end: float,
    *,
    influence: float = 1.0,
    blend: float = BLEND,
) -> Reached:
    """Turn one bone so that it points, from head to tail, at a target."""
    stretch = Stretch(armature, bone, frame_start, frame_end)
    points = stretch.follow(target).positions
    options: dict[str, Any] = {"influence": influence, "blend": stretch.margin(blend)}
    return stretch.key(reaching.aim_at(stretch.analysis, stretch.bone, np.eye(3)[1], stretch.rows, points, **options))


def pin(
    armature: Any,
    bone: str | Iterable[str],
    frame_start: float,
    frame_end: float,
    *,
    to: Any = None,
    chain_length: int = 2,
    blend: float = BLEND,
) -> Reached:
    """Hold a hand or foot, or several, as on the first frame: still in the world, or on the object or bone `to`."""
    stretch = Stretch(armature, bone, frame_start, frame_end)
    carrier = stretch.follow((0, 0, 0) if to is None else to).at(slice(None), None)
    start, (turn, place) = stretch.analysis.world.at(stretch.rows.start, stretch.bones), carrier.at(0)
    goal = carrier.carry(Pose(quat.relative(turn, start.rotations), quat.unrotate(turn, start.positions - place)))
    chain = stretch.chain(chain_length)
    options: dict[str, Any] = {"match_rotation": True, "blend": stretch.margin(blend)}
    return stretch.key(reaching.reach(stretch.analysis, stretch.bones, chain, stretch.rows, goal, **options))


def add_target(armature: Any, bone: str, frame_start: float, frame_end: float) -> Any:
    """A new empty that moves as the joint does now. Its own location and rotation are free, as an offset."""
    stretch = Stretch(armature, bone, frame_start, frame_end)
    rig, rows = stretch.rig, stretch.rows
    matrices = np.tile(np.eye(4), (len(stretch.frames), 1, 1))
    pose = stretch.analysis.world.at(rows, stretch.bone)
    matrices[:, :3, :3], matrices[:, :3, 3] = quat.to_matrix(pose.rotations), pose.positions
    size = max(0.08 * stretch.analysis.size, 0.5 * float(norm(stretch.skeleton.tips[stretch.bone])))
    return animated_empty(
        armature, f"{bone} Target", stretch.frames, decompose(rig.true_world(rows) @ matrices)[0], size
    )


def follow(rig: Rig, target: Any, rows: slice) -> Pose:
    """(rows,): a target's pose, in the take's space."""
    if isinstance(target, bpy.types.PoseBone) or (isinstance(target, bpy.types.Object) and is_moving(target)):
        with scrubbing(rig.armature) as go:
            matrices = np.array([go(frame) or _matrix(target) for frame in rig.frames[rows].tolist()])
    else:
        matrices = _matrix(target)[None]
    pose, _ = decompose(np.linalg.inv(rig.true_world(rows)) @ matrices)
    if not np.isfinite(pose.positions).all():
        raise BonesetterError("The target has no position on some of these frames.")
    return Pose(*(np.broadcast_to(part, (len(rig.frames[rows]), part.shape[1])) for part in pose))


def _matrix(target: Any) -> Array:
    if isinstance(target, bpy.types.PoseBone):
        return np.array(target.id_data.matrix_world @ target.matrix)
    if isinstance(target, bpy.types.Object):
        return np.array(target.matrix_world)
    if isinstance(target, bpy.types.View3DCursor):
        return np.array(target.matrix)
    if np.shape(target) != (3,):
        raise BonesetterError(f"A target is an object, a pose bone or a point, not {target!r}.")
    matrix = np.eye(4)
    matrix[:3, 3] = target
    return matrix

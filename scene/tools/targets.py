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

BLEND_SECONDS = 0.15  # seconds


class BonesInRange:
    """Some bones of an armature over a range of frames, with the rig that they are read from and keyed through."""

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
        """Return the bones that turn to move the joints, top first: `length` above each, or those in `only`."""
        allowed = None if only is None else self.skeleton.indices(only)
        turning: set[int] = set()
        for joint in self.bones:
            above = np.flatnonzero(self.skeleton.lineage[:, joint])[:-1].tolist()
            chain = above[-length:] if allowed is None else [bone for bone in allowed if bone in above]
            if length < 0 or not chain:
                name = self.skeleton.names[joint]
                kind = "bone" if only is None else "chosen bone"
                raise BonesetterError(f"There is no {kind} above {name!r} to turn.")
            turning.update(chain)
        return sorted(turning)

    def follow(self, target: Any) -> Pose:
        return follow(self.rig, target, self.rows)

    def margin(self, seconds: float) -> int:
        return round(seconds * self.rig.rate)

    def key(self, result: Reached) -> Reached:
        """Key a result, and return it with any further miss that a control rig adds."""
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
    blend: float = BLEND_SECONDS,
) -> Reached:
    """Put a bone's head on a target by turning `chain_length` bones above it (0 for all), or else those in `bones`."""
    chosen = BonesInRange(armature, bone, frame_start, frame_end)
    chain, goal = chosen.chain(chain_length, bones), chosen.follow(target).at(slice(None), None)
    options: dict[str, Any] = {
        "match_rotation": match_rotation,
        "influence": influence,
        "invert": invert,
        "blend": chosen.margin(blend),
    }
    poles = None if pole is None else chosen.follow(pole).positions
    return chosen.key(reaching.reach(chosen.analysis, [chosen.bone], chain, chosen.rows, goal, pole=poles, **options))


def aim(
    armature: Any,
    bone: str,
    target: Any,
    frame_start: float,
    frame_end: float,
    *,
    influence: float = 1.0,
    blend: float = BLEND_SECONDS,
) -> Reached:
    """Turn one bone so that it points, from head to tail, at a target."""
    chosen = BonesInRange(armature, bone, frame_start, frame_end)
    points = chosen.follow(target).positions
    options: dict[str, Any] = {"influence": influence, "blend": chosen.margin(blend)}
    return chosen.key(reaching.aim_at(chosen.analysis, chosen.bone, np.eye(3)[1], chosen.rows, points, **options))


def pin(
    armature: Any,
    bone: str | Iterable[str],
    frame_start: float,
    frame_end: float,
    *,
    to: Any = None,
    chain_length: int = 2,
    blend: float = BLEND_SECONDS,
) -> Reached:
    """Hold a hand or foot, or several, as on the first frame: still in the world, or on the object or bone `to`."""
    chosen = BonesInRange(armature, bone, frame_start, frame_end)
    carrier = chosen.follow((0, 0, 0) if to is None else to).at(slice(None), None)
    start, (turn, place) = chosen.analysis.world.at(chosen.rows.start, chosen.bones), carrier.at(0)
    goal = carrier.carry(Pose(quat.relative(turn, start.rotations), quat.unrotate(turn, start.positions - place)))
    chain = chosen.chain(chain_length)
    options: dict[str, Any] = {"match_rotation": True, "blend": chosen.margin(blend)}
    return chosen.key(reaching.reach(chosen.analysis, chosen.bones, chain, chosen.rows, goal, **options))


def add_target(armature: Any, bone: str, frame_start: float, frame_end: float) -> Any:
    """Return a new empty that moves as the joint does now. Its own location and rotation are free, as an offset."""
    chosen = BonesInRange(armature, bone, frame_start, frame_end)
    rig, rows = chosen.rig, chosen.rows
    matrices = np.tile(np.eye(4), (len(chosen.frames), 1, 1))
    pose = chosen.analysis.world.at(rows, chosen.bone)
    matrices[:, :3, :3], matrices[:, :3, 3] = quat.to_matrix(pose.rotations), pose.positions
    size = max(0.08 * chosen.analysis.size, 0.5 * float(norm(chosen.skeleton.tips[chosen.bone])))
    return animated_empty(
        armature, f"{bone} Target", chosen.frames, decompose(rig.take_to_world(rows) @ matrices)[0], size
    )


def follow(rig: Rig, target: Any, rows: slice) -> Pose:
    """Return a target's pose (rows,) in the take's space."""
    if isinstance(target, bpy.types.PoseBone) or (isinstance(target, bpy.types.Object) and is_moving(target)):
        with scrubbing(rig.armature) as go:
            matrices = np.array([go(frame) or _matrix(target) for frame in rig.frames[rows].tolist()])
    else:
        matrices = _matrix(target)[None]
    pose, _ = decompose(np.linalg.inv(rig.take_to_world(rows)) @ matrices)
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

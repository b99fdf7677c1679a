"""Poses as Blender itself evaluates them: exact, and some fifty times slower than reading keys."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np

from ...motion.arrays import Array
from ..fcurves.animation import Animation, scene_of
from ..fcurves.pose_values import pose_restorer
from ..fcurves.stack import Stack, hold


@dataclass(frozen=True, eq=False)
class Evaluated:
    placement: Array  # (frames, 4, 4): the object in the world
    poses: Array  # (frames, pose bones, 4, 4), in the armature's space and Blender's order
    bases: Array  # (frames, asked bones, 4, 4): the channels that would give the same pose with keys alone


@contextmanager
def at_frames(scene: Any) -> Iterator[Any]:
    """Yield a function that goes to a frame, and come back afterwards."""
    frame, subframe = scene.frame_current, scene.frame_subframe

    def go(time: float) -> None:
        whole = math.floor(time + 1e-4)
        scene.frame_set(whole, subframe=max(time - whole, 0.0))

    try:
        yield go
    finally:
        scene.frame_set(frame, subframe=subframe)


@contextmanager
def scrubbing(armature: Any, beneath: Animation | None = None, in_full: bool = True) -> Iterator[Any]:
    """Do as `at_frames` does, with the armature posed and evaluated even if hidden. An unkeyed pose comes back.

    With `in_full`, Bonesetter's layer has full influence. With `beneath`, the user's layers above that take are muted.
    """
    stack = Stack.of(armature.animation_data) if beneath is None else beneath.stack
    restore_pose = pose_restorer(armature)
    try:
        with ExitStack() as undo:
            hold(undo, armature, "hide_viewport", False)
            hold(undo, armature.data, "pose_position", "POSE")
            if not armature.visible_get():
                link_to_scene(undo, armature)
            with at_frames(scene_of(armature)) as go, stack.working(beneath is not None, in_full):
                yield go
    finally:
        restore_pose()
        armature.update_tag(refresh={"DATA"})
        bpy.context.view_layer.update()


def link_to_scene(undo: ExitStack, obj: Any) -> None:
    """Until `undo` is closed, put an object in the scene's own collection, which is never disabled or unselectable."""
    if obj not in (objects := scene_of(obj).collection.objects)[:]:
        objects.link(obj)
        undo.callback(objects.unlink, obj)


def evaluate(armature: Any, frames: Array, names: list[str], beneath: Animation | None = None) -> Evaluated:
    """Return the pose that Blender shows on each frame, with the channels of the named bones."""
    with scrubbing(armature, beneath) as go:
        shots = []
        for frame in frames.tolist():
            go(frame)
            shots.append(snapshot(armature, names))
    return Evaluated(
        *(np.concatenate([getattr(shot, part) for shot in shots]) for part in ("placement", "poses", "bases"))
    )


def pose_matrices(armature: Any) -> Array:
    """Return the matrices (pose bones, 4, 4) as they stand, in the armature's space and Blender's order."""
    poses = np.empty((len(armature.pose.bones), 4, 4), np.float32)
    armature.pose.bones.foreach_get("matrix", poses.reshape(-1))
    return np.swapaxes(poses, 1, 2)


def snapshot(armature: Any, names: list[str]) -> Evaluated:
    """Return the pose as it stands, as one frame."""
    bones = armature.pose.bones
    bases = [
        armature.convert_space(pose_bone=bones[name], matrix=bones[name].matrix, from_space="POSE", to_space="LOCAL")
        for name in names
    ]
    return Evaluated(
        np.array(armature.matrix_world)[None], pose_matrices(armature)[None], np.array(bases).reshape(1, -1, 4, 4)
    )

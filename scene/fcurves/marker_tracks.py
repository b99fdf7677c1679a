"""The paths of empties and marker bones, with their gaps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.input_limits import check_size
from ...motion.take import FRAME_TOLERANCE
from ..armature.evaluation import at_frames
from .animation import Animation, bone_path, scene_of
from .sampling import key_times

KEYPOINT = "bonesetter_keypoint"  # a custom property: the name that the empty's point has in its file


def marker_names(objects: list[Any]) -> list[str]:
    groups = (obj.pose.bones.keys() if obj.type == "ARMATURE" else [obj.get(KEYPOINT, obj.name)] for obj in objects)
    return [name for group in groups for name in group]


def marker_tracks(objects: list[Any]) -> tuple[list[str], Array, int]:
    """Return names, world positions (frames, markers, 3) and the first frame. A frame that lacks its key is NaN."""
    markers: list[tuple[Any, Any]] = []
    times: list[Array | None] = []
    for obj in objects:
        animation = Animation(obj)
        for bone in obj.pose.bones if obj.type == "ARMATURE" else [None]:
            markers.append((obj, bone))
            curve = animation.playing(f"{bone_path(bone.name)}.location" if bone else "location", 0)
            times.append(animation.to_scene(key_times(curve)) if curve else None)
    if not markers:
        raise BonesetterError("Select the keypoints first: animated empties, or an armature of marker bones.")
    scene, keyed = scene_of(objects[0]), [keys for keys in times if keys is not None]
    first = round(min((keys[0] for keys in keyed), default=scene.frame_start))
    last = round(max((keys[-1] for keys in keyed), default=scene.frame_end))
    check_size(last - first + 1, len(markers))
    frames = np.arange(first, last + 1.0)
    points = np.empty((len(frames), len(markers), 3))
    with at_frames(scene) as go:
        for row, frame in enumerate(frames.tolist()):
            go(frame)
            points[row] = [
                obj.matrix_world @ bone.head if bone else obj.matrix_world.translation for obj, bone in markers
            ]
    for column, keys in enumerate(times):
        # Only a curve that is otherwise keyed on every frame can be said to lack keys.
        if keys is not None and len(keys) > 2 and np.median(np.diff(keys)) < 1 + FRAME_TOLERANCE:
            after = np.searchsorted(keys, frames - 0.5).clip(0, len(keys) - 1)
            points[np.abs(keys[after] - frames) > 0.5, column] = np.nan
    return marker_names(objects), points, first

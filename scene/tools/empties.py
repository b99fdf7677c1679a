"""Empties that carry a joint's motion and can still be moved by hand."""

from __future__ import annotations

from typing import Any

import bpy

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ..fcurves import versions
from ..fcurves.animation import Animation, scene_of
from ..fcurves.edits import Edit


def animated_empty(beside: Any, name: str, frames: Array, pose: Pose, size: float, shape: Any = "CUBE") -> Any:
    """Return a new empty that follows a pose (frames,). Its delta transforms are keyed, so moving it adds an offset."""
    empty = bpy.data.objects.new(name, None)
    empty.empty_display_type, empty.empty_display_size, empty.show_in_front = shape, size, True
    empty.rotation_mode = "QUATERNION"
    home = next((c for c in beside.users_collection if c.library is None and c.override_library is None), None)
    (home or scene_of(beside).collection).objects.link(empty)
    versions.assign_action(empty, bpy.data.actions.new(name))
    with Edit(Animation(empty)) as edit:
        edit.write_all("delta_location", "Capture", frames, pose.positions)
        edit.write_all("delta_rotation_quaternion", "Capture", frames, quat.continuous(pose.rotations))
    bpy.context.view_layer.update()
    return empty


def remove_empty(empty: Any) -> None:
    action = empty.animation_data.action if empty.animation_data else None
    bpy.data.objects.remove(empty)
    if action is not None and not action.users:
        bpy.data.actions.remove(action)

"""Turn whatever poses an armature into plain keys, so that repairs show."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ...errors import BonesetterError
from ...motion.input_limits import check_size
from ...motion.take import check_range
from ..fcurves import channels, versions
from ..fcurves.animation import Animation, bone_path, check_armature, check_local, scene_of
from ..fcurves.edits import Edit
from ..fcurves.stack import live_strips
from .evaluation import evaluate, scrubbing
from .rest import decompose


def bake(armature: Any, frame_start: int | None = None, frame_end: int | None = None) -> Any:
    """Key every bone as it shows into a new action, and return that. The range is the scene's by default.

    Constraints, drivers and NLA tracks are muted, not removed, and the old action is kept.
    """
    check_armature(armature)
    scene, data = scene_of(armature), armature.animation_data
    first = scene.frame_start if frame_start is None else frame_start
    last = scene.frame_end if frame_end is None else frame_end
    check_range(first, last)
    check_size(last - first + 1, len(armature.pose.bones))
    check_local(armature)
    if data is not None and data.use_tweak_mode:
        raise BonesetterError("Leave NLA tweak mode before baking.")
    frames, bones = np.arange(first, last + 1.0), list(armature.pose.bones)
    seen = evaluate(armature, frames, [bone.name for bone in bones])
    pose, scales = decompose(seen.bases)
    object_paths = {path for user in (data, *live_strips(data)) for path in _object_paths(user)}

    old = data.action if data else None
    tracks = {(path, "Object Transforms"): _sampled(armature, path, frames) for path in object_paths}
    for index, bone in enumerate(bones):
        rotations = channels.from_quaternions(bone.rotation_mode, pose.rotations[:, index], None, None)
        parts = {channels.rotation_property(bone): rotations, "location": pose.positions[:, index]}
        for name, values in (parts | {"scale": scales[:, index]}).items():
            tracks[f"{bone_path(bone.name)}.{name}", bone.name] = values

    action, slot = bpy.data.actions.new(f"{old.name if old else armature.name} Baked"), data and versions.slot_of(data)
    try:
        versions.assign_action(armature, action)
        with Edit(Animation(armature)) as edit:
            for (path, group), values in tracks.items():
                edit.write_all(path, group, frames, values)
    except BaseException:
        bpy.data.actions.remove(action)
        versions.assign_action(armature, old, slot)
        raise
    if old is not None and old.library is None:
        old.use_fake_user = True
    _mute_all_but_keys(armature)
    return action


def _object_paths(user: Any) -> set[str]:
    """Return the object's own transform properties that a strip, or the active action, animates."""
    if user is None or user.action is None:
        return set()
    paths = {curve.data_path for curve in versions.curves_of(user.action, versions.slot_of(user))}
    return paths & {"location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale"}


def _sampled(armature: Any, path: str, frames: Any) -> Any:
    with scrubbing(armature) as go:
        return np.array([go(frame) or tuple(getattr(armature, path)) for frame in frames.tolist()])


def _mute_all_but_keys(armature: Any) -> None:
    data = armature.animation_data
    data.action_influence, data.action_blend_type = 1.0, "REPLACE"
    bone_drivers = [driver for driver in data.drivers if driver.data_path.startswith("pose.bones[")]
    for source in (*data.nla_tracks, *bone_drivers, *(c for bone in armature.pose.bones for c in bone.constraints)):
        source.mute = True
    for track in data.nla_tracks:
        track.is_solo = False

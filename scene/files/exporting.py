"""Export of all that Blender has loaded, by its own exporters. This alters the scene, so do not use it afterwards."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...formats.fbx.file import Fbx
from ...formats.gltf.file import Gltf
from ...motion.take import FRAME_TOLERANCE
from .. import layers
from ..fcurves import versions
from ..fcurves.stack import Stack
from .loading import FBX_ADDON, GLTF_ADDON, call, enable, key_step, retime


def contents() -> Counter[str]:
    """Count how many the scene has of each thing that a file may not hold."""
    objects = list(bpy.context.scene.objects)
    found = Counter(obj.type.lower() for obj in objects if obj.type in ("MESH", "CAMERA", "LIGHT"))
    bones = [bone for obj in objects if obj.pose for bone in obj.pose.bones]
    found["constraint"] = sum(len(owner.constraints) for owner in objects + bones)
    for action in bpy.data.actions:
        paths = {curve.data_path for curve in versions.all_curves(action)}
        found["shape-key animation"] += any(path.startswith("key_blocks[") for path in paths)
        found["animated custom value"] += sum(path.endswith('"]') for path in paths)
    return found


def to_fbx(folder: Path) -> tuple[Fbx, list[str]]:
    """Export into a scratch folder, and return the file and any warnings."""
    enable(FBX_ADDON)
    _merge_layers()
    scene, actions = bpy.context.scene, list(bpy.data.actions)
    playing = {user.animation_data.action for user in _animatable() if user.animation_data}
    several_takes, step = any(action not in playing for action in actions), min(key_step(), 1.0)
    # The importer puts an object's name before each take's, and the exporter would add it again.
    takes = [action.name.removesuffix("|BaseLayer").rpartition("|")[2] for action in actions]
    # Strips say whose each action is. Without them, the exporter plays every action on every armature that it fits.
    stashed = {strip.action for track in _tracks(_animatable()) if track.mute for strip in track.strips}
    by_strip = several_takes and stashed == set(actions)
    if by_strip:
        for track in _tracks(bpy.data.objects):
            track.mute = False
            for strip in track.strips:
                strip.name = strip.action.name if track.name.startswith("[") else track.name  # as in [Action Stash]
    elif several_takes:
        for action, take in zip(actions, takes):
            action.name = take
    elif actions:
        retime(1.0, -1.0)  # FBX starts at time 0, which the importer makes frame 1
        ranges = np.array([action.curve_frame_range for action in actions])
        scene.name, scene.frame_start, scene.frame_end = takes[0], round(ranges.min()), round(ranges.max())
        if ranges.min() < -0.5:  # a scene cannot start before frame 0
            retime(1.0, shift := -round(ranges.min()))
            scene.frame_start, scene.frame_end = 0, round(ranges.max()) + shift

    def export(name: str, **options: Any) -> Fbx:
        call("export it", bpy.ops.export_scene.fbx, filepath=str(folder / name), add_leaf_bones=False, **options)
        return Fbx((folder / name).read_bytes())

    options: dict[str, Any]
    options = {"bake_anim_use_all_actions": several_takes and not by_strip, "bake_anim_use_nla_strips": by_strip}
    options |= {"bake_anim_step": step, "bake_anim_simplify_factor": 0.0, "use_custom_props": True}
    file = export("result.fbx", path_mode="COPY", embed_textures=True, **options)
    # The exporter stores the pose that is showing as the rest pose.
    for armature in bpy.data.armatures:
        armature.pose_position = "REST"
    bpy.context.view_layer.update()
    file.rest_as(export("rest.fbx", bake_anim=False, object_types={"ARMATURE", "EMPTY"}))
    if several_takes and contents()["shape-key animation"]:
        return file, ["Blender's FBX exporter gives every take the shape-key animation of the active one."]
    return file, []


def to_gltf(folder: Path, takes: list[str]) -> Gltf:
    """Export into a scratch folder, and return the file. `takes` are the names of an imported FBX's takes."""
    enable(GLTF_ADDON)
    _merge_layers()
    options: dict[str, Any] = dict.fromkeys(("export_extras", "export_cameras", "export_lights"), True)
    # The exporter samples whole frames, and misreads a rate that is not whole. So it gets one key to a frame, at a
    # whole rate, and the times are put right afterwards.
    render, step = bpy.context.scene.render, key_step()
    stretch, render.fps_base, shift = render.fps_base, 1.0, 0.0
    # The exporter puts frame 0 at time 0. A take starts on frame 1, so a loop would last a frame too long.
    start = min((action.curve_frame_range[0] for action in bpy.data.actions), default=0.0)
    lead = min(start, 1.0) * stretch / render.fps
    if bpy.data.actions and all(track.mute for track in _tracks(_animatable())):
        step = step if step < 0.9995 else 1.0
        first = start / step
        shift, stretch = math.ceil(first - FRAME_TOLERANCE) - first, stretch * step
        retime(1 / step, shift)
    for action in bpy.data.actions:  # or the frame after a last key that falls between two is left out
        first, last = action.frame_range[0], action.frame_range[1]
        action.use_frame_range, action.frame_range = True, (math.floor(first), math.ceil(last))
    if _stash_on_tracks(takes) and versions.SLOTS:
        options["export_merge_animation"] = "NLA_TRACK"
    path = folder / "result.glb"
    call("export it", bpy.ops.export_scene.gltf, filepath=str(path), export_all_influences=True, **options)
    file = Gltf(path.read_bytes())
    for clip in file.clips:
        file.shift(clip, -shift * stretch / render.fps - lead, stretch)
    return file


def _merge_layers() -> None:
    """Put each layer into its take, or the exporters would write the raw take, and the layer as clips of its own."""
    for owner in bpy.data.objects:
        if owner.library is None and Stack.of(owner.animation_data).layer is not None:
            layers.show_before(owner, False)
            layers.merge(owner)


def _animatable() -> list[Any]:
    return [*bpy.data.objects, *bpy.data.shape_keys, *bpy.data.cameras, *bpy.data.materials]


def _tracks(users: Iterable[Any]) -> list[Any]:
    return [track for user in users if user.animation_data for track in user.animation_data.nla_tracks]


def _stash_on_tracks(takes: list[str]) -> bool:
    """Put each imported action on a track named after its take, by which the exporter joins them again.

    Return whether there was any.
    """
    stashed = False
    for user in _animatable():
        for take in takes if user.animation_data else ():
            for action in bpy.data.actions:
                if f"{action.name}|".startswith(f"{user.name}|{take}|"):
                    track = user.animation_data.nla_tracks.new()
                    track.name, track.mute, stashed = take, True, True
                    track.strips.new(take, int(action.frame_range[0]), action)
                    user.animation_data.action = None
    return stashed

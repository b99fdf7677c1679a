"""Whole files, through Blender's own importers and exporters. Opening one replaces what Blender has loaded."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..errors import BonesetterError
from ..formats.files import check_readable, replacing
from ..motion.input_limits import MAX_FILE_BYTES
from . import versions
from .actions import actions_of, slot_for
from .bvh import export_bvh, import_bvh
from .fcurves import sampling
from .fcurves.animation import Animation, driven_bones
from .fcurves.keys import read_field


def clear() -> None:
    bpy.ops.wm.read_homefile(use_empty=True)


def open_file(path: Path) -> list[str]:
    """Load a .blend, .bvh, .fbx, .glb or .gltf file, and return any warnings."""
    check_readable(path, MAX_FILE_BYTES)
    suffix, name = path.suffix.lower(), str(path.absolute())
    if suffix == ".blend":
        _call(path, "read", bpy.ops.wm.open_mainfile, filepath=name, load_ui=False, use_scripts=False)
        return []
    clear()
    if suffix == ".bvh":
        return import_bvh(path)[1]
    scene = bpy.context.scene
    if suffix == ".fbx":
        _call(path, "read", bpy.ops.import_scene.fbx, filepath=name)
        disconnect_bones()
        if 1e-5 < abs(scene.render.fps_base - 1) > 10 * abs(_key_step() - scene.render.fps_base):
            _retime(1 / scene.render.fps_base, 1 - 1 / scene.render.fps_base)  # 29.97 fps keys were placed at 30
    else:
        _call(path, "read", bpy.ops.import_scene.gltf, filepath=name, disable_bone_shape=True)
        # glTF counts in seconds. Only at the take's own rate do its keys land on frames.
        if (rate := round(scene.render.fps / _key_step())) != scene.render.fps:
            clear()
            bpy.context.scene.render.fps = rate
            _call(path, "read", bpy.ops.import_scene.gltf, filepath=name, disable_bone_shape=True)
    if bpy.data.actions:
        ranges = np.array([action.frame_range for action in bpy.data.actions])
        bpy.context.scene.frame_start, bpy.context.scene.frame_end = round(ranges.min()), round(ranges.max())
    return []


def disconnect_bones() -> None:
    """The FBX importer connects a bone whose head is at its parent's tail, which throws away its location keys."""
    view_layer = bpy.context.view_layer
    for armature in [obj for obj in view_layer.objects if obj.type == "ARMATURE" and obj.visible_get()]:
        view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in armature.data.edit_bones:
            bone.use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")


def _key_step() -> float:
    """The frames from one captured sample to the next, in all that is loaded."""
    curves = [curve for action in bpy.data.actions for curve in versions.all_curves(action) if not curve.is_empty]
    times = sampling.grid(curves, 1, coarse=True) if curves else np.empty(0)
    return float(times[1] - times[0]) if len(times) > 1 else 1.0


def _retime(scale: float, shift: float) -> None:
    for action in bpy.data.actions:
        for curve in versions.all_curves(action):
            for name in ("co", "handle_left", "handle_right"):
                points = read_field(curve, name) * [scale, 1] + [shift, 0]
                curve.keyframe_points.foreach_set(name, points.astype(np.float32).reshape(-1))
        action.update_tag()  # or an exporter is shown the keys as they were


def choose_armature(name: str | None) -> Any:
    armatures = {obj.name: obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene}
    if name is None and len(armatures) > 1:
        animations = {key: Animation(obj) for key, obj in armatures.items()}
        armatures = {k: a.owner for k, a in animations.items() if a.bone_curves() or driven_bones(a)} or armatures
    return _choose(armatures, name, "armature")


def choose_takes(armature: str | None, action: str | None, single: bool) -> list[tuple[Any, Any]]:
    """Each armature with each of its actions, or with None for what constraints or the NLA show. The active one is first.

    With `single`, only one may be meant.
    """
    armatures = [obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene]
    if single or armature is not None or len(armatures) < 2:
        armatures = [choose_armature(armature)]
    named = None if action is None else _choose({each.name: each for each in bpy.data.actions}, action, "action")
    takes, seen = [], set()
    for owner in armatures:
        animation = Animation(owner)
        playing = [animation.action] if animation.bone_curves() or driven_bones(animation) else []
        own = list(dict.fromkeys([*playing, *actions_of(owner)]))
        if named is not None:
            own = [named] if named in own or len(armatures) == 1 else []
        elif single and len(own) > 1:
            own = playing or [_choose({each.name: each for each in own}, None, "action")]
        for each in own:
            slot = animation.slot if each == animation.action else slot_for(owner, each)[1]
            if each is None or (each, slot) not in seen:
                seen.add((each, slot))
                takes.append((owner, each))
    if not takes:
        raise BonesetterError("The file has no action that animates an armature.")
    return takes


def choose_action(armature: Any, action: Any) -> Callable[[], None]:
    """Make an action the active one, and return a function that puts the former one back."""
    if action == Animation(armature).action:
        return lambda: None
    data = armature.animation_data or armature.animation_data_create()
    if data.use_tweak_mode:
        raise BonesetterError("The armature is in NLA tweak mode on another action.")
    former, slot, use_nla = data.action, versions.slot_of(data), data.use_nla
    versions.assign_action(armature, action, slot_for(armature, action)[1])
    data.use_nla = False

    def put_back() -> None:
        versions.assign_action(armature, former, slot)
        data.use_nla = use_nla
        action.use_fake_user |= not action.users

    return put_back


def save_file(path: Path, armature: Any) -> None:
    """Write all that is loaded; for BVH, the one armature. What is loaded is not fit for use afterwards."""
    suffix = path.suffix.lower()
    if suffix == ".blend":
        _save_blend(path)
    elif suffix == ".bvh":
        export_bvh(armature, path)
    else:
        with replacing(path) as draft:
            (_save_fbx if suffix == ".fbx" else _save_gltf)(path, draft)
            if not draft.is_file():
                raise BonesetterError(f"{path}: Blender did not write it.")


def _save_blend(path: Path) -> None:
    """Blender writes beside the file and renames by itself, and needs the true folder to aim relative paths."""
    paths = bpy.context.preferences.filepaths
    backups, paths.save_version = paths.save_version, 0
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _call(path, "write", bpy.ops.wm.save_as_mainfile, filepath=str(path.resolve()), copy=True)
    finally:
        paths.save_version = backups


def _save_fbx(path: Path, draft: Path) -> None:
    scene, actions = bpy.context.scene, list(bpy.data.actions)
    users = [*bpy.data.objects, *bpy.data.shape_keys, *bpy.data.cameras, *bpy.data.materials]
    playing = {user.animation_data.action for user in users if user.animation_data}
    several_takes, step = any(action not in playing for action in actions), min(_key_step(), 1.0)
    # The importer puts an object's name before each take's, and the exporter would add it again.
    takes = [action.name.removesuffix("|BaseLayer").rpartition("|")[2] for action in actions]
    if several_takes:
        for action, take in zip(actions, takes):
            action.name = take
    elif actions:
        _retime(1.0, -1.0)  # FBX starts at time 0, which the importer makes frame 1
        ranges = np.array([action.curve_frame_range for action in actions])
        scene.name, scene.frame_start, scene.frame_end = takes[0], round(ranges.min()), round(ranges.max())
    options = {"bake_anim_use_all_actions": several_takes, "bake_anim_use_nla_strips": False, "bake_anim_step": step}
    options |= {"bake_anim_simplify_factor": 0.0, "add_leaf_bones": False, "use_custom_props": True}
    _call(
        path, "write", bpy.ops.export_scene.fbx, filepath=str(draft), path_mode="COPY", embed_textures=True, **options
    )


def _save_gltf(path: Path, draft: Path) -> None:
    extras = dict.fromkeys(("export_extras", "export_cameras", "export_lights", "export_all_influences"), True)
    form = "GLB" if path.suffix.lower() == ".glb" else "GLTF_SEPARATE"
    _call(path, "write", bpy.ops.export_scene.gltf, filepath=str(draft), export_format=form, **extras)


def _choose(options: dict[str, Any], name: str | None, what: str) -> Any:
    listing = ", ".join(map(repr, options))
    if not options:
        raise BonesetterError(f"The file has no {what}.")
    if name is None and len(options) > 1:
        raise BonesetterError(f"The file has several {what}s ({listing}): choose one with --{what}.")
    if name is not None and name not in options:
        raise BonesetterError(f"The file has no {what} named {name!r}, only {listing}.")
    return next(iter(options.values())) if name is None else options[name]


def _call(path: Path, verb: str, operator: Any, **options: Any) -> None:
    try:
        operator(**options)
    except RuntimeError as error:  # how every operator fails; the text may hold a whole traceback
        lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        cause = lines[-1].removeprefix("Error: ").rstrip(".") if lines else "no reason given"
        raise BonesetterError(f"{path}: Blender cannot {verb} it ({cause}).") from error

"""Export one armature, with its meshes, as an FBX or glTF that holds one clip: what the viewport shows.

Blender's exporters write the meshes and bake the frames. The clip is then moved to time 0, named, scaled to metres and
checked against the scene. The scene is left as it was.
"""

from __future__ import annotations

import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...analysis.units import METRES_PER_UNIT, guess_unit
from ...clips.reduction.reducer import check_tolerance
from ...common.wording import listing, rough
from ...errors import BonesetterError, check_choice
from ...formats.fbx.file import Fbx
from ...formats.files import check_links, check_suffix
from ...formats.gltf.file import Gltf
from ...formats.nodes.comparison import joint_origins
from ...formats.nodes.performance import performances
from ...formats.nodes.reducing import reduced
from ...formats.nodes.rewriting import editor_of
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import FRAME_TOLERANCE, Y_UP_TO_Z_UP
from ..armature.evaluation import Evaluated, evaluate, link_to_scene
from ..armature.reading import Rig
from ..fcurves.animation import Animation, check_armature, scene_of
from ..fcurves.stack import hold
from ..files.loading import FBX_ADDON, GLTF_ADDON, call, enable
from ..rigs.body import is_control_rig
from .game_skeleton import game_skeleton
from .undo import remembered, set_range

UNITS = ("AUTO", "SCENE", *(unit.upper() for unit in METRES_PER_UNIT))
_CHECKED_FRAMES = 9
_MOVED = 0.005  # of the skeleton's extent
_STRETCHED = 0.15  # of a bone's largest scale, by which its least may differ unsaid


def export_clip(
    armature: Any,
    path: str | Path,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    deform_only: bool = False,
    reduce: float | None = None,
    unit: str = "AUTO",
) -> list[str]:
    """Write the armature and its meshes as .fbx, .glb or .gltf, with one clip that starts at 0. Return any warnings.

    `reduce` is a tolerance as for `reduce_keys`, or None for a key on every frame. `unit` says what one Blender unit
    is: AUTO follows the scene, unless that is left at metres and the body is far too large for them.
    """
    path = Path(path)
    check_suffix(path, (".fbx", ".glb", ".gltf"))
    check_links(path)
    check_choice("unit", unit, UNITS)
    if reduce is not None:
        check_tolerance(reduce)
    check_armature(armature)
    # Only the frames and the body's size are needed, which the keys give without playing the rig.
    originals: list[Any] | None = [] if Animation(armature).bone_curves() else None
    whole = Rig(armature, span=(-np.inf, np.inf), originals=originals, shown=True)
    rows = whole.take.rows(-np.inf if frame_start is None else frame_start, np.inf if frame_end is None else frame_end)
    first, last = whole.frames[rows][[0, -1]]
    if first < 0 or last <= first:
        raise BonesetterError("A clip needs at least two frames, and none before frame 0.")
    if not (is_whole := np.isfinite(np.dstack(whole.take.local.at(rows))).all((1, 2))).all():
        raise BonesetterError(f"Frame {whole.frames[rows][is_whole.argmin()]:g} has missing values: repair it first.")
    if armature.name not in bpy.context.view_layer.objects or not armature.visible_get():
        raise BonesetterError(f"{armature.name!r} is hidden: show it, so that it can be exported.")
    metres, warnings = _metres(whole, unit)
    if any(bone.use_deform and bone.bbone_segments > 1 for bone in armature.data.bones):
        warnings.append("The format has no bendy bones, so the skin on those bends only at their joints.")
    meshes = _meshes_of(armature)
    if shaped := [mesh.name for mesh in meshes if mesh.data.shape_keys and _has_modifiers(mesh)]:
        warnings.append(f"No modifiers are applied, as {listing(shaped, 3)} would then lose the shape keys.")
    name = whole.animation.action.name if whole.animation.action else armature.name
    baked = math.floor(first + FRAME_TOLERANCE), math.ceil(last - FRAME_TOLERANCE)
    with (
        tempfile.TemporaryDirectory(prefix="bonesetter-") as folder,
        _staged(armature, meshes, name, baked, deform_only) as exported,
    ):
        export = _to_fbx if path.suffix.lower() == ".fbx" else _to_gltf
        file = export(exported, Path(folder), deform_only, metres, not shaped and any(map(_has_modifiers, meshes)))
    scene_rate = whole.rate * whole.step
    key_rate = remembered(armature, "key_rate")
    frames = np.linspace(first, last, max(round((last - first) * (key_rate or scene_rate) / scene_rate), 1) + 1)
    rate = key_rate or scene_rate / (frames[1] - frames[0])
    file = _from_zero(file, (frames - baked[0]) / (baked[1] - baked[0]), rate)
    rows = np.unique(np.linspace(0, len(frames) - 1, _CHECKED_FRAMES).astype(int))
    seen = evaluate(armature, frames[rows], [])
    warnings += _moved_joints(armature, seen, file, rows / rate, metres)
    if deform_only and is_control_rig(armature):
        warnings += _lost_stretch(armature, seen)
    (file if reduce is None else reduced(file, reduce)).write(path)  # type: ignore[type-var]
    return warnings


def _metres(rig: Rig, unit: str) -> tuple[float, list[str]]:
    """Return the metres in one Blender unit, and a warning if that is a guess."""
    if unit.lower() in METRES_PER_UNIT:
        return METRES_PER_UNIT[unit.lower()], []
    settings = rig.scene.unit_settings
    stated = 1.0 if settings.system == "NONE" else settings.scale_length
    if unit == "SCENE" or stated != 1 or (guess := guess_unit(rig.take).metres) == 1:
        return stated, []
    return guess, [f"The body is too large for metres, so one unit is exported as {100 * guess:.3g} cm: see Unit."]


def _meshes_of(armature: Any) -> list[Any]:
    """Return the visible meshes that the armature deforms or carries."""
    meshes = [
        each for each in filter(None, bpy.context.view_layer.objects) if each.type == "MESH" and each.visible_get()
    ]
    return [each for each in meshes if each.find_armature() == armature or each in armature.children_recursive]


def _has_modifiers(mesh: Any) -> bool:
    return any(modifier.type != "ARMATURE" and modifier.show_viewport for modifier in mesh.modifiers)


@contextmanager
def _staged(armature: Any, meshes: list[Any], name: str, frames: tuple[int, int], deform_only: bool) -> Iterator[Any]:
    """Yield the armature to export. Meanwhile only it and the meshes are selected, in a scene named as the clip."""
    scene, layer = scene_of(armature), bpy.context.view_layer
    with ExitStack() as undo:

        def change(owner: Any, field: str, value: Any) -> None:
            old = getattr(owner, field)
            undo.callback(setattr, owner, field, old.copy() if isinstance(old, Matrix) else old)
            setattr(owner, field, value)

        undo.callback(scene.frame_set, scene.frame_current, subframe=scene.frame_subframe)
        undo.callback(set_range, scene, scene.frame_start, scene.frame_end)
        set_range(scene, *frames)
        hold(undo, armature.data, "pose_position", "POSE")
        exported = armature
        if deform_only and is_control_rig(armature):
            holders = {mesh.parent_bone for mesh in meshes if mesh.parent_type == "BONE"}
            exported = undo.enter_context(game_skeleton(armature, holders))
            _stand_in(exported, armature, meshes, change)
        for each in (exported, *meshes):
            hold(undo, each, "hide_select", False)
            link_to_scene(undo, each)
        layer.update()
        for each in filter(None, layer.objects):
            undo.callback(each.select_set, each.select_get())
            each.select_set(each == exported or each in meshes)
        change(scene, "name", name)
        change(scene, "frame_step", 1)
        change(layer.objects, "active", exported)
        # The exporters would drop a root bone that deforms nothing, and the travel with it.
        for bone in exported.data.bones:
            if bone.parent is None and any(child.use_deform for child in bone.children_recursive):
                change(bone, "use_deform", True)
        yield exported


def _stand_in(copy: Any, armature: Any, meshes: list[Any], change: Callable[[Any, str, Any], None]) -> None:
    """Give a copy the armature's meshes and name, by way of `change(owner, field, value)`."""
    for mesh in meshes:
        if mesh.parent == armature:
            change(mesh, "matrix_parent_inverse", inverse := mesh.matrix_parent_inverse.copy())
            change(mesh, "parent", copy)
            mesh.matrix_parent_inverse = inverse
        for modifier in mesh.modifiers:
            if modifier.type == "ARMATURE" and modifier.object == armature:
                change(modifier, "object", copy)
    if armature.library is None and armature.override_library is None:
        name = armature.name
        change(armature, "name", f"{name} controls")
        change(copy, "name", name)


def _to_fbx(armature: Any, folder: Path, deform_only: bool, metres: float, apply_modifiers: bool) -> Fbx:
    enable(FBX_ADDON)
    settings = scene_of(armature).unit_settings
    options = {
        "use_selection": True,
        "use_armature_deform_only": deform_only,
        "use_mesh_modifiers": apply_modifiers,
        "add_leaf_bones": False,
        # The unit goes in the file's settings, so that no node is scaled by 100.
        "apply_scale_options": "FBX_SCALE_ALL",
        "global_scale": metres / (1.0 if settings.system == "NONE" else settings.scale_length),
        "bake_anim_use_all_actions": False,
        "bake_anim_use_nla_strips": False,
        "bake_anim_simplify_factor": 0.0,
    }

    def export(name: str, **more: Any) -> Fbx:
        call("export it", bpy.ops.export_scene.fbx, filepath=str(folder / name), **options, **more)
        return Fbx((folder / name).read_bytes())

    file = export("clip.fbx", path_mode="COPY", embed_textures=True)
    # The exporter stores the pose that is showing as the rest pose.
    position, armature.data.pose_position = armature.data.pose_position, "REST"
    try:
        bpy.context.view_layer.update()
        file.rest_as(export("rest.fbx", bake_anim=False, object_types={"ARMATURE"}))
    finally:
        armature.data.pose_position = position
    return file


def _to_gltf(armature: Any, folder: Path, deform_only: bool, metres: float, apply_modifiers: bool) -> Gltf:
    enable(GLTF_ADDON)
    options = {
        "use_selection": True,
        "use_active_scene": True,
        "export_apply": apply_modifiers,
        "export_def_bones": deform_only,
        "export_animation_mode": "SCENE",
        "export_anim_scene_split_object": False,
        "export_optimize_animation_size": False,
        "export_all_influences": True,
    }
    call("export it", bpy.ops.export_scene.gltf, filepath=str(folder / "clip.glb"), **options)
    file = Gltf((folder / "clip.glb").read_bytes())
    for scene in file.json["scenes"] if metres != 1 else ():
        file.json["nodes"].append({"name": "Metres", "scale": [metres] * 3, "children": scene["nodes"]})
        scene["nodes"] = [len(file.json["nodes"]) - 1]
    return file.reread()


def _from_zero(file: Fbx | Gltf, shares: Array, rate: float) -> Fbx | Gltf:
    """Return the file with its clip keyed from time 0 at this rate, on these shares of the way through it."""
    if not file.clips:
        raise BonesetterError("Blender's exporter found nothing that moves.")
    editor, clip = editor_of(file), file.clips[0]
    keys = np.concatenate([curve.times for curves in clip.curves.values() for curve in curves])
    times = np.arange(len(shares)) * (file.timebase.ticks / rate)
    editor.retime(clip, keys.min() + shares * np.ptp(keys), times)
    editor.set_span(clip, times, rate)
    return editor.finish()


def _lost_stretch(armature: Any, seen: Evaluated) -> list[str]:
    """Return a warning if a deform bone is plainly stretched or squashed, which a `game_skeleton` makes even."""
    bones, scales = armature.pose.bones, np.linalg.norm(seen.poses[..., :3, :3], axis=2)
    uneven = (np.ptp(scales, axis=2) / (scales.max(2) + 1e-9)).max(0) * [bone.bone.use_deform for bone in bones]
    if uneven.max() < _STRETCHED:
        return []
    return [f"{bones[int(uneven.argmax())].name} stretches, and with Deform Bones Only it grows thicker too."]


def _moved_joints(armature: Any, seen: Evaluated, file: Fbx | Gltf, seconds: Array, metres: float) -> list[str]:
    """Return a warning if the file's joints are not where Blender has `seen` them, as under a stretched parent."""
    bones = armature.pose.bones
    shown = metres * quat.unrotate(Y_UP_TO_Z_UP, (seen.placement[:, None] @ seen.poses)[..., :3, 3].astype(float))
    warnings = []
    for each in performances(file):
        names = [name for node in each.character.bones if (name := file.nodes[node].name) in bones]
        wanted = shown[:, [bones.find(name) for name in names]]
        misses = norm(joint_origins(each, names, seconds) - wanted).max(0) if names else np.zeros(1)
        if names and misses.max() > _MOVED * norm(np.ptp(wanted[0], axis=0)) + 1e-6:
            joint = names[misses.argmax()]
            warnings.append(
                f"The format cannot hold the pose exactly: {joint} is off by {rough(100 * misses.max())} cm."
            )
    return warnings

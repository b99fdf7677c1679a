"""Whole files in Blender. Opening one replaces what Blender has loaded."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import addon_utils
import bpy
import numpy as np

from ...errors import BonesetterError
from ...formats.fbx.binary import MAGIC
from ...formats.files import check_links, check_readable
from ...motion.input_limits import MAX_FILE_BYTES
from ...motion.take import FRAME_TOLERANCE
from ..fcurves import sampling, versions
from ..fcurves.keys import read_field
from .bvh import import_bvh

FBX_ADDON, GLTF_ADDON = "io_scene_fbx", "io_scene_gltf2"


def clear() -> None:
    """Load an empty factory scene. Importers and exporters would follow the units and rate of the user's own."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def open_file(path: Path, rate: float | None = None) -> list[str]:
    """Load a .blend, .bvh, .fbx or glTF file, and return any warnings. A glTF has no rate, so give its keys'."""
    check_readable(path, MAX_FILE_BYTES)
    suffix, name = path.suffix.lower(), str(path.absolute())
    if suffix == ".blend":
        call("read it", bpy.ops.wm.open_mainfile, filepath=name, load_ui=False, use_scripts=False)
        return []
    clear()
    if suffix == ".bvh":
        return import_bvh(path)[1]
    render = bpy.context.scene.render
    if suffix == ".fbx":
        _import_fbx(path)
    else:
        enable(GLTF_ADDON)
        render.fps = round(rate or render.fps) or 1
        call("read it", bpy.ops.import_scene.gltf, filepath=name, disable_bone_shape=True)
        if rate and abs(rate / render.fps - 1) > 1e-5:
            retime(rate / render.fps, 0)
            render.fps_base = render.fps / rate
    if bpy.data.actions:
        ranges = np.array([action.frame_range for action in bpy.data.actions])
        bpy.context.scene.frame_start, bpy.context.scene.frame_end = round(ranges.min()), round(ranges.max())
    return []


def _import_fbx(path: Path) -> None:
    """Import with Blender's older importer where it can, which is for binary files of version 7, or else the newer."""
    with path.open("rb") as file:
        head = file.read(27)
    if head.startswith(MAGIC) and int.from_bytes(head[23:], "little") >= 7100:
        enable(FBX_ADDON)
        call("read it", bpy.ops.import_scene.fbx, filepath=str(path.absolute()))
    elif "fbx_import" in dir(bpy.ops.wm):
        call("read it", getattr(bpy.ops.wm, "fbx_import"), filepath=str(path.absolute()))  # noqa: B009, for the stubs
    else:
        raise BonesetterError("Blender opens an ASCII or old FBX file only from version 4.5 on.")
    disconnect_bones()
    base = bpy.context.scene.render.fps_base
    if 1e-5 < abs(base - 1) > 10 * abs(key_step() - base):
        retime(1 / base, 1 - 1 / base)  # 29.97 fps keys were placed at 30


def enable(addon: str) -> None:
    """Enable one of Blender's add-ons, without changing the user's preferences."""
    if not getattr(sys.modules.get(addon), "__addon_enabled__", False):
        addon_utils.enable(addon, default_set=False)


def disconnect_bones() -> None:
    """Disconnect all bones. The FBX importer connects some, and a connected bone ignores its location keys."""
    view_layer = bpy.context.view_layer
    for armature in [obj for obj in view_layer.objects if obj.type == "ARMATURE" and obj.visible_get()]:
        view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        for bone in armature.data.edit_bones:
            bone.use_connect = False
        bpy.ops.object.mode_set(mode="OBJECT")


def key_step() -> float:
    """Return the frames from one captured sample to the next, in all that is loaded."""
    curves = [curve for action in bpy.data.actions for curve in versions.all_curves(action) if not curve.is_empty]
    times = sampling.grid(curves, 1, coarse=True) if curves else np.empty(0)
    return float(times[1] - times[0]) if len(times) > 1 else 1.0


def retime(scale: float, shift: float) -> None:
    """Move every key of every action to its frame times `scale`, plus `shift`."""
    for action in bpy.data.actions:
        for curve in versions.all_curves(action):
            for name in ("co", "handle_left", "handle_right"):
                points = read_field(curve, name) * [scale, 1] + [shift, 0]
                whole = np.round(points[:, 0])  # an exporter drops a last key that is a hair short of its frame
                points[:, 0] = np.where(np.abs(points[:, 0] - whole) < FRAME_TOLERANCE, whole, points[:, 0])
                curve.keyframe_points.foreach_set(name, points.astype(np.float32).reshape(-1))
        action.update_tag()  # or an exporter is shown the keys as they were


def save_blend(path: Path) -> None:
    """Save all that is loaded, with no backup file."""
    # No draft: Blender itself writes beside the file and renames, and needs the true folder for relative paths.
    check_links(path)
    paths = bpy.context.preferences.filepaths
    backups, paths.save_version = paths.save_version, 0
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        call(f"write {path}", bpy.ops.wm.save_as_mainfile, filepath=str(path.resolve()), copy=True)
    finally:
        paths.save_version = backups


def call(purpose: str, operator: Any, **options: Any) -> None:
    """Run an operator. If it fails, raise "Blender cannot <purpose>", with its reason."""
    try:
        operator(**options)
    except RuntimeError as error:  # how every operator fails; the text may hold a whole traceback
        lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
        cause = lines[-1].removeprefix("Error: ").rstrip(".") if lines else "no reason given"
        raise BonesetterError(f"Blender cannot {purpose} ({cause}).") from error

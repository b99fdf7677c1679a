"""Revert what the clip tools change besides keys: the scene's range and rate, and a new root bone."""

from __future__ import annotations

from typing import Any

import bpy

from ..fcurves import versions
from ..fcurves.animation import Animation, bone_path, scene_of
from ..stored import journal
from .root_bone import remove_root_bone


def remember(armature: Any, **fields: Any) -> None:
    """Set fields of the action's `BonesetterClipUndo`. The first call also saves the scene's range and rate in it."""
    if not journal.is_kept(armature):
        return
    entries, scene = armature.bonesetter.clip.undo, scene_of(armature)
    if (index := _index(armature)) is None:
        entry, index = entries.add(), -1
        entry.action, entry.rate = Animation(armature).action, armature.bonesetter.rate
        entry.frame_range = scene.frame_start, scene.frame_end
        entry.fps, entry.fps_base = scene.render.fps, scene.render.fps_base
    for name, value in fields.items():
        setattr(entries[index], name, value)


def remembered(armature: Any, field: str) -> float:
    """Return a number that `remember` has set, or 0."""
    index = _index(armature) if journal.is_kept(armature) else None
    return 0.0 if index is None else float(getattr(armature.bonesetter.clip.undo[index], field))


def restore(armature: Any) -> None:
    """Put back what `remember` noted. An added bone stays if some action still keys it."""
    if (index := _index(armature)) is None:
        return
    entry, scene = armature.bonesetter.clip.undo[index], scene_of(armature)
    scene.render.fps, scene.render.fps_base = entry.fps, entry.fps_base
    armature.bonesetter.rate = entry.rate
    set_range(scene, *entry.frame_range)
    curves = (curve for action in bpy.data.actions if action.users for curve in versions.all_curves(action))
    if entry.root in armature.data.bones and not any(c.data_path.startswith(bone_path(entry.root)) for c in curves):
        remove_root_bone(armature, entry.root)
    forget(armature)


def forget(armature: Any) -> None:
    if (index := _index(armature)) is not None:
        armature.bonesetter.clip.undo.remove(index)


def set_range(scene: Any, first: int, last: int) -> None:
    # Blender moves one end to keep it on its side of the other.
    scene.frame_start = first
    scene.frame_end = last
    scene.frame_start = first


def _index(armature: Any) -> int | None:
    action = Animation(armature).action
    return next((index for index, entry in enumerate(armature.bonesetter.clip.undo) if entry.action == action), None)

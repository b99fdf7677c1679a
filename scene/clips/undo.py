"""Revert what the clip tools change besides keys: the scene's range and rate, the lists, and a new root bone."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..fcurves.animation import Animation, scene_of
from ..stored import journal
from .root_bone import remove_unused_root_bone


def remember(armature: Any, **fields: Any) -> None:
    """Set fields of the action's `BonesetterClipUndo`."""
    if not journal.is_kept(armature):
        return
    if (entry := _entry(armature)) is None:
        entry = armature.bonesetter.clip.undo.add()
        entry.action = Animation(armature).action
    for name, value in fields.items():
        setattr(entry, name, value)


def remembered(armature: Any, field: str) -> Any:
    """Return a field that `remember` has set, or else a false value."""
    return getattr(_entry(armature) if journal.is_kept(armature) else None, field, 0)


@contextmanager
def noting_timing(armature: Any) -> Iterator[None]:
    """Note what the block changes of the scene's range, its rate and the take's Capture Rate."""
    before, changes = _timing(armature), json.loads(remembered(armature, "timing") or "{}")
    yield
    for name, after in _timing(armature).items():
        if after != before[name]:
            original, left = changes.get(name, (None, None))
            changes[name] = original if left == before[name] else before[name], after
    remember(armature, timing=json.dumps(changes))


def restore(armature: Any) -> str:
    """Put back the timing, unless it has been changed since, and remove the root bone. Return the saved lists."""
    if (entry := _entry(armature)) is None:
        return ""
    scene, now = scene_of(armature), _timing(armature)
    wanted = now | {name: old for name, (old, left) in json.loads(entry.timing or "{}").items() if now[name] == left}
    scene.render.fps, scene.render.fps_base = wanted["fps"]
    set_range(scene, *wanted["range"])
    armature.bonesetter.rate = wanted["capture_rate"]
    lists = str(entry.lists)
    remove_unused_root_bone(armature, entry.root)
    entries = armature.bonesetter.clip.undo
    entries.remove(list(entries).index(_entry(armature)))
    return lists


def accept(armature: Any) -> None:
    """Forget what there is to put back. How the take was reduced and resampled still holds for its export."""
    if _entry(armature) is not None:
        remember(armature, timing="", lists="", root="")


def set_range(scene: Any, first: int, last: int) -> None:
    # Blender moves one end to keep it on its side of the other.
    scene.frame_start = first
    scene.frame_end = last
    scene.frame_start = first


def _timing(armature: Any) -> dict[str, Any]:
    scene = scene_of(armature)
    return {
        "range": [scene.frame_start, scene.frame_end],
        "fps": [scene.render.fps, scene.render.fps_base],
        "capture_rate": armature.bonesetter.rate if journal.is_kept(armature) else 0,
    }


def _entry(armature: Any) -> Any:
    action = Animation(armature).action
    return next((entry for entry in armature.bonesetter.clip.undo if entry.action == action), None)

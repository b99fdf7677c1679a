"""Rows name their bones, and Blender does not tell us when one is renamed. The names last seen are kept to compare."""

from __future__ import annotations

import json
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from ..fcurves import versions
from ..fcurves.animation import bone_path
from .rows import revise


def follow_renames(armature: Any) -> None:
    """Apply renames to all that is stored. A bone is known by its place in an unchanged skeleton."""
    if armature.type != "ARMATURE":
        return
    record, names = armature.bonesetter, armature.data.bones.keys()
    seen = json.loads(record.bone_names or "{}")
    names_bones = len(record.faults) or len(record.kept) or len(record.contacts) or len(record.history)
    if seen.get("names") == names or not names_bones:
        return
    heads = np.empty(3 * len(names), np.float32)
    armature.data.bones.foreach_get("head_local", heads)
    shape = zlib.crc32((heads.round(4) + 0).tobytes())
    with suppress(AttributeError):  # drawing code may not write, so it waits for the next caller
        record.bone_names = json.dumps({"names": names, "shape": shape})
        if seen.get("shape") == shape:
            _rename(record, {old: new for old, new in zip(seen["names"], names) if old != new})


def _rename(record: Any, new_names: dict[str, str]) -> None:
    """Rename bones in all that is stored about an armature: rows, contacts, the journal and Before copies."""
    new_paths = {bone_path(old): bone_path(new) for old, new in new_names.items()}
    for row in (*record.faults, *record.kept):
        for bone in row.bones:
            bone.name = new_names.get(bone.name, bone.name)
    for row in record.contacts:
        row.bone = new_names.get(row.bone, row.bone)
    for entry in record.clip.undo:
        entry.root = new_names.get(entry.root, entry.root)
        if entry.lists:
            lists = json.loads(entry.lists)
            for row in (row for rows in lists.values() for row in rows):
                row["bones"] = [new_names.get(name, name) for name in row["bones"]]
            entry.lists = json.dumps(lists)
    revise(record)

    def renamed_path(path: str) -> str:
        owner = path[: path.find('"]') + 2]
        return new_paths.get(owner, owner) + path[len(owner) :]

    def renamed(text: str) -> str:
        stored = json.loads(text)
        for curve in stored if isinstance(stored, list) else stored["curves"]:
            curve["path"] = renamed_path(curve["path"])
        if "found" in stored:
            stored["found"]["bones"] = [new_names.get(name, name) for name in stored["found"]["bones"]]
        return json.dumps(stored)

    for row in record.faults:
        if row.originals:
            row.originals = renamed(row.originals)
    for entry in record.history:
        if entry.is_step:
            entry.channels = renamed(entry.channels)
        else:
            entry.curves = renamed(entry.curves)

    # Blender renames the curves of the actions that play. Of a take and its Before copy, one does not.
    pairs = [(entry.action, entry.copy) for entry in record.history if entry.copy and entry.action]
    for action in (action for pair in pairs for action in pair):
        curves = versions.all_curves(action)
        present = {curve.data_path for curve in curves}
        for curve in curves:
            if renamed_path(curve.data_path) not in present:
                curve.data_path = renamed_path(curve.data_path)

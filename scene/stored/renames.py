"""Rows name their bones, and Blender does not tell us when one is renamed. The names last seen are kept to compare."""

from __future__ import annotations

import json
import zlib
from contextlib import suppress
from typing import Any

import numpy as np

from ..fcurves.animation import bone_path


def follow_renames(armature: Any) -> None:
    """A bone that has another name in the same place of the same skeleton is the same bone."""
    record, names = armature.bonesetter, armature.data.bones.keys()
    seen = json.loads(record.bone_names or "{}")
    if seen.get("names") == names or not (
        len(record.faults) or len(record.kept) or len(record.contacts) or len(record.history)
    ):
        return
    heads = np.empty(3 * len(names), np.float32)
    armature.data.bones.foreach_get("head_local", heads)
    shape = zlib.crc32((heads.round(4) + 0).tobytes())
    with suppress(AttributeError):  # drawing code may not write, so it waits for the next caller
        record.bone_names = json.dumps({"names": names, "shape": shape})
        if seen.get("shape") == shape:
            _rename(record, {old: new for old, new in zip(seen["names"], names) if old != new})


def _rename(record: Any, new: dict[str, str]) -> None:
    paths = {bone_path(old): bone_path(name) for old, name in new.items()}
    for row in (*record.faults, *record.kept):
        for bone in row.bones:
            bone.name = new.get(bone.name, bone.name)
    for row in record.contacts:
        row.bone = new.get(row.bone, row.bone)

    def renamed(text: str) -> str:
        stored = json.loads(text)
        for curve in stored["curves"]:
            owner, _, name = curve["path"].rpartition(".")
            curve["path"] = f"{paths.get(owner, owner)}.{name}"
        if "found" in stored:
            stored["found"]["bones"] = [new.get(name, name) for name in stored["found"]["bones"]]
        return json.dumps(stored)

    for row in (row for row in record.faults if row.originals):
        row.originals = renamed(row.originals)
    for entry in record.history:
        entry.curves = renamed(entry.curves)
        entry.channels = json.dumps([(curve["path"], curve["index"]) for curve in json.loads(entry.curves)["curves"]])

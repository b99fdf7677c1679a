"""Keep an action's fault rows, contacts and kept poses true when a clip tool moves its frames or mirrors it."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ...analysis.contacts import Contact
from ...analysis.take_analysis import TakeAnalysis
from ...clips.mirroring import twins_of
from ...finding.fault import Fault
from ...motion.arrays import Array
from ..fcurves.animation import Animation
from ..rigs.reading import open_rig
from ..stored import contact_list
from ..stored.records import add_row, listed_rows, of_action
from ..stored.rows import MENDED, as_found, is_kept_in_repair, remove_items, revise, set_bones, set_extent, to_fault


def saved_lists(armature: Any) -> str:
    """Return the lists as JSON, with every repaired row as it was found."""
    faults = [
        asdict(as_found(row)) | {"status": "OPEN" if row.status in MENDED else row.status}
        for row in listed_rows(armature).values()
    ]
    contacts = [
        {"bones": [row.bone], "first": row.first, "last": row.last, "edited": row.edited}
        for row in contact_list.rows(armature).values()
    ]
    repaired = [row for row in listed_rows(armature).values() if row.status in MENDED]
    marks = [mark for mark in _marks(armature).values() if not any(is_kept_in_repair(mark, row) for row in repaired)]
    kept = [{"bones": mark.bones.keys(), "frame": mark.frame} for mark in marks]
    return json.dumps({"faults": faults, "contacts": contacts, "kept": kept})


def restore_lists(armature: Any, text: str) -> None:
    """Replace the lists with those that `saved_lists` gave."""
    saved, animation, record = json.loads(text), Animation(armature), armature.bonesetter
    _remove_rows(armature, listed_rows(armature))
    contact_list.remove(armature, contact_list.rows(armature))
    remove_items(record.kept, _marks(armature))
    for fault in saved["faults"]:
        add_row(animation, Fault.from_row(fault)).status = fault["status"]
    for row in saved["contacts"]:
        contact_list.add(armature, [Contact(row["bones"][0], row["first"], row["last"])], row["edited"])
    for row in saved["kept"]:
        mark = record.kept.add()
        mark.action, mark.frame = animation.action, row["frame"]
        set_bones(mark, row["bones"])


def move_lists(armature: Any, old: Array, new: Array) -> None:
    """Move what is listed on the `old` frames to the `new` ones, and drop what lies outside them."""

    def outside(rows: dict[int, Any]) -> list[int]:
        return [index for index, row in rows.items() if row.last < old[0] or row.first > old[-1]]

    def moved(frame: float) -> float:
        return round(float(np.interp(frame, old, new)), 2)

    contact_list.remove(armature, outside(contact_list.rows(armature)))
    for row in contact_list.rows(armature).values():
        row.first, row.last, row.edited = moved(row.first), moved(row.last), row.edited
    _remove_rows(armature, outside(listed_rows(armature)))
    for row in listed_rows(armature).values():
        if (span := (moved(row.first), moved(row.last))) != (row.first, row.last):
            set_extent(row, replace(to_fault(row), first=math.floor(span[0]), last=math.ceil(span[1])))
    marks = _marks(armature)
    remove_items(
        armature.bonesetter.kept, [index for index, mark in marks.items() if not old[0] <= mark.frame <= old[-1]]
    )
    for mark in _marks(armature).values():
        mark.frame = float(new[np.abs(old - mark.frame).argmin()])


def mirror_lists(armature: Any) -> None:
    """Name each listed bone's twin in its place."""
    faults, contacts, marks = listed_rows(armature), contact_list.rows(armature), _marks(armature)
    if not (faults or contacts or marks):
        return
    twins = _twin_namer(armature)
    for row in faults.values():
        set_extent(row, replace(to_fault(row), bones=twins(row.bones.keys(), row.first)))
    for row in contacts.values():
        row.bone = twins([row.bone], row.first)[0]
    for mark in marks.values():
        set_bones(mark, twins(mark.bones.keys(), mark.frame))


def _twin_namer(armature: Any) -> Callable[[list[str], float], tuple[str, ...]]:
    """Return a function from the names of some bones or controls, and a frame, to the names of their twins."""
    take = open_rig(armature).take
    skeleton, twins = take.skeleton, twins_of(TakeAnalysis(take))

    def named(names: list[str], frame: float) -> tuple[str, ...]:
        bones = skeleton.indices(name for name in names if name in armature.data.bones)
        return skeleton.display_names(twins[bones].tolist(), frame) or tuple(names)

    return named


def _marks(armature: Any) -> dict[int, Any]:
    return of_action(armature, armature.bonesetter.kept)


def _remove_rows(armature: Any, indices: Iterable[int]) -> None:
    remove_items(armature.bonesetter.faults, indices)
    armature.bonesetter.active = -1
    revise(armature.bonesetter)

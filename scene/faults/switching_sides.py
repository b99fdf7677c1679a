"""The switch that says that a row's frames are the good ones, and that the fault lies on either side of them."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from ...common.progress import finish
from ...errors import BonesetterError
from ...finding.fault import OFFSET_KINDS, Fault
from ...repair.guides import NO_GUIDES
from ...repair.other_side import other_sides
from ...repair.pipeline import clean_steps
from ..fcurves.animation import Animation, driven_bones
from ..rigs.body import is_control_rig
from ..rigs.reading import open_rig
from ..stored.records import add_row, listed_rows
from ..stored.rows import MENDED, as_found, names_of, new_uid, remove_items
from .as_before import as_before
from .listing import key_rows, spared_faults
from .repairing import options_for, rig_for
from .reverting import prepare, revert_rows

_REMEMBERED = ("first", "last", "kind", "severity", "reason", "confidence")


def has_other_side(row: Any) -> bool:
    return bool(row.instead_of or row.kind in OFFSET_KINDS)


def switch_sides(armature: Any, index: int, solver: str, child: str) -> list[int]:
    """Replace a row with repaired rows for the stretches beside it, or such rows with the one that they replaced.

    Returns the new rows' indices.
    """
    listed = listed_rows(armature)
    row = listed[index]
    if not has_other_side(row):
        raise BonesetterError(f"A fault of the kind {row.kind!r} has no other side: only an offset has.")
    if row.instead_of:
        old = [each for each, other in listed.items() if other.instead_of == row.instead_of]
        stored = json.loads(row.instead_of)
        faults = [Fault(as_found(row).bones, **stored["fault"])]
        status, instead_of = stored["status"], ""
    else:
        prepare(armature, [index])
        old, found = [index], as_found(row)
        faults = _sides_of(armature, row)
        facts = {name: getattr(found, name) for name in _REMEMBERED}
        status, instead_of = "REPAIRED", json.dumps({"switch": new_uid(), "status": row.status, "fault": facts})

    if repaired := [each for each in old if listed[each].status in MENDED]:
        # Whether new keys show through a constraint is known only once they are written, and so after the revert.
        driven = {} if is_control_rig(armature) else driven_bones(Animation(armature))
        if name := next((name for name in names_of(row) if name in driven), ""):
            raise BonesetterError(f"A new repair may not show on {name}, because of {driven[name]}: revert this first.")
        revert_rows(armature, repaired)
    record = armature.bonesetter
    new = list(range(len(record.faults), len(record.faults) + len(faults)))
    for fault in faults:
        added = add_row(Animation(armature), fault)
        added.instead_of, added.status = instead_of, "OPEN" if status in MENDED else status
    try:
        if status in MENDED:
            _repair(armature, new, faults, old, solver, child)
    except BaseException:
        remove_items(record.faults, new)
        raise
    remove_items(record.faults, old)
    new = [each - len(old) for each in new]
    record.active = new[0] if record.active in old else -1
    return new


def _sides_of(armature: Any, row: Any) -> list[Fault]:
    """Return the faults on either side of a row, judged with its repair taken back."""
    rig = open_rig(armature)
    fault = replace(as_found(row), first=row.first, last=row.last)
    return other_sides(as_before(rig, row, fault, NO_GUIDES) if row.status in MENDED else rig.take, fault)


def _repair(
    armature: Any, indices: list[int], faults: list[Fault], replaced: list[int], solver: str, child: str
) -> None:
    listed, rig = listed_rows(armature), rig_for(armature, faults, None)
    rows = [listed[index] for index in indices]
    options = replace(options_for(rig, solver, child), method=method_for(rows))
    repairs = finish(clean_steps(rig.take, faults, options, None, spared_faults(listed, indices + replaced)))
    key_rows(rig, rows, faults, repairs)


def method_for(rows: list[Any]) -> str:
    """Return the `Options.method` for some rows. The other side of a jump keeps its motion, however long it is."""
    return "OFFSET" if rows and all(row.instead_of for row in rows) else "AUTO"

"""The fault list that is saved with the .blend file. An index is a row's place in `armature.bonesetter.faults`.

The functions that only keep the list or revert also take a scene in place of the armature, for the faults of its marker
empties in `scene.bonesetter_markers.faults`.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import Any

import bpy

from ..common.progress import finish
from ..errors import BonesetterError
from ..finding.search import search_steps
from ..motion.take import Take, check_range
from ..repair import Fault, Repair
from ..repair.pipeline import clean_steps
from .clips import undo
from .faults.as_before import as_before
from .faults.listing import key_rows, list_faults, spared_faults
from .faults.partial_revert import revert_stretch
from .faults.repairing import options_for, rig_for
from .faults.reverting import Reverted, prepare, revert_everything, revert_rows
from .faults.switching_sides import method_for, switch_sides
from .fcurves.animation import Animation, check_armature, check_local
from .rigs.reading import open_rig
from .stored import journal
from .stored.bookkeeping import notice_deleted_layer
from .stored.records import add_row, listed_rows, record_of
from .stored.rewinding import rewind_rows
from .stored.rows import MENDED, as_found, edited, is_kept_in_repair, remove_items, to_fault
from .tools.notes import list_notes, update_notes

__all__ = [
    "Outcome",
    "accept_all",
    "add",
    "approve",
    "changed",
    "ignore",
    "other_side",
    "preview",
    "remove",
    "repair",
    "repair_again",
    "revert",
    "revert_all",
    "revert_part",
    "rows",
    "search",
]

GUESSES = 4  # that Another Guess goes round
_IN_PART = ", and reverted in part"


@dataclass(frozen=True)
class Outcome:
    repairs: list[Repair]  # one for each row that was tried; where `fault.suggested`, nothing was keyed
    skipped: list[int]  # rows left alone because their keys were edited after the search


def rows(armature: Any) -> dict[int, Any]:
    """Return the rows that belong to the armature's present action, by index."""
    if not isinstance(armature, bpy.types.Scene):
        check_armature(armature)
        notice_deleted_layer(armature)
    return listed_rows(armature)


def search(armature: Any, *, sensitivity: float = 1.0) -> list[Fault]:
    """Search the whole action and list its faults and suggestions. Repaired, ignored and added rows stay.

    Returns the new faults.
    """
    return finish(searching(armature, sensitivity))


def searching(armature: Any, sensitivity: float, keep_edited: bool = False) -> Generator[float, None, list[Fault]]:
    """Do what `search` does, yielding its progress. Nothing changes until the last step. See `list_faults`."""
    _editable_rows(armature)
    rig = open_rig(armature)
    found = yield from search_steps(rig.take, sensitivity)
    new = list_faults(rig, found, keep_edited)
    list_notes(rig)
    return [fault for fault in new if not fault.suggested]


def repair(
    armature: Any,
    indices: Iterable[int] | None = None,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    sensitivity: float = 1.0,
    examples: Iterable[Any] | bool = (),
) -> Outcome:
    """Repair the given rows, or every open row whose keys are as the search saw them.

    Given rows are always repaired. Of the others, one whose repair is no better than the capture becomes a suggestion.
    """
    return finish(repairing(armature, indices, solver, child, sensitivity, examples))


def repairing(
    armature: Any,
    indices: Iterable[int] | None,
    solver: str,
    child: str,
    sensitivity: float,
    examples: Iterable[Any] | bool = (),
) -> Generator[float, None, Outcome]:
    """Do what `repair` does, yielding its progress. Nothing changes until the last step."""
    listed, skipped, is_asked_for = _editable_rows(armature), [], indices is not None
    if indices is None:
        prepare(armature)
        waiting = {index: row for index, row in listed.items() if row.status == "OPEN"}
        skipped = edited(waiting)
        indices = [index for index in waiting if index not in skipped]
    chosen = {index: _unrepaired_row(listed, index) for index in indices}
    faults = [replace(to_fault(row), suggested=False) for row in chosen.values()]
    rig = rig_for(armature, faults, None)
    options = options_for(rig, solver, child, examples)
    options = replace(options, forced=is_asked_for, method=method_for(list(chosen.values())))
    repairs = yield from clean_steps(rig.take, faults, options, sensitivity, spared_faults(listed, chosen))
    keyed = key_rows(rig, list(chosen.values()), faults, repairs, forced=is_asked_for)
    if any(len(rig.take) < 2 * len(repair.patch.local.rotations) for repair in keyed):  # most of the take has changed
        update_notes(armature)
    return Outcome(keyed, skipped)


def preview(
    armature: Any,
    index: int,
    *,
    solver: str = "AUTO",
    child: str = "AUTO",
    sensitivity: float = 1.0,
    examples: Iterable[Any] | bool = (),
) -> Repair:
    """Return what `repair` would do to one row. Nothing is changed."""
    return preview_with_take(armature, index, sensitivity, solver, child, examples)[1]


def preview_with_take(
    armature: Any, index: int, sensitivity: float, solver: str, child: str, examples: Iterable[Any] | bool
) -> tuple[Take, Repair]:
    """Do what `preview` does, and return the take that the repair's patch is for too."""
    listed = rows(armature)
    fault = replace(to_fault(_unrepaired_row(listed, index)), suggested=False)
    rig = rig_for(armature, [fault], None)
    options = replace(options_for(rig, solver, child, examples), forced=True, method=method_for([listed[index]]))
    return rig.take, finish(clean_steps(rig.take, [fault], options, sensitivity, spared_faults(listed, [index])))[0][1]


def repair_again(
    armature: Any,
    index: int,
    *,
    guess: int | None = None,
    solver: str = "AUTO",
    child: str = "AUTO",
    examples: Iterable[Any] | bool = (),
) -> Repair:
    """Repair a repaired row afresh from its original keys, through any poses kept since.

    `guess` is 0 for the likeliest fill, 1 for the next and so on; by default, the one after the row's present one.
    """
    check_armature(armature)
    listed = _editable_rows(armature)
    row = _repaired_row(listed, index)
    if guess is None and row.guess < 0:
        raise BonesetterError("The frames around this fault settle it, so there is no other guess.")
    if (guess := (row.guess + 1) % GUESSES if guess is None else guess) < 0:
        raise BonesetterError("Guesses count from 0.")
    prepare(armature, [index])
    found = as_found(row)
    fault = replace(found, first=row.first, last=row.last)
    present = rig_for(armature, [found], None)
    options = replace(options_for(present, solver, child, examples), guess=guess, method=method_for([row]))
    take = as_before(present, row, fault, options.guides)
    repairs = finish(clean_steps(take, [fault], options, None, spared_faults(listed, [index])))
    # Later repairs make the take look more predictable than it was. Only a kept pose says more about the gap.
    if row.review and not any(is_kept_in_repair(mark, row) for mark in armature.bonesetter.kept):
        doubted = {"review": row.review, "estimate": row.estimate}
        repairs = [(place, repair if repair.review else replace(repair, **doubted)) for place, repair in repairs]
    return key_rows(present, [row], [found], repairs, guess)[0]


def other_side(armature: Any, index: int, *, solver: str = "AUTO", child: str = "AUTO") -> list[int]:
    """Take a row's frames for the good ones: revert it, and repair the stretches on either side of it instead.

    The row makes way for rows for those, whose indices are returned. On one of them, this switches back.
    """
    check_armature(armature)
    _row(_editable_rows(armature), index)
    return switch_sides(armature, index, solver, child)


def revert(armature: Any, index: int | Iterable[int]) -> list[int]:
    """Put back the exact original keys of a row, or of several, and return the rows that were reverted.

    Later repairs of the same keys go with them. Keys that the user has set since stay.
    """
    return revert_with_report(armature, list(index) if isinstance(index, Iterable) else [index]).rows


def revert_with_report(armature: Any, indices: list[int] | None) -> Reverted:
    """Do what `revert` does, or `revert_all` for None, and return all that there is to say of it."""
    listed = _editable_rows(armature)
    if indices is None:
        reverted = revert_everything(armature)
        if not isinstance(armature, bpy.types.Scene):
            list_notes(open_rig(armature, drivable=False))
        return reverted
    for index in indices:
        _repaired_row(listed, index)
    return revert_rows(armature, indices)


def revert_part(
    armature: Any, index: int, bones: Iterable[str], frame_start: float, frame_end: float, *, keep: bool = False
) -> int:
    """Revert a row on some bones and frames only or, with `keep`, everywhere else. Returns how many bones changed.

    What is reverted eases into what stays. While any of its repair stays, the row can still be reverted exactly.
    """
    check_armature(armature)
    row = _repaired_row(_editable_rows(armature), index)
    check_range(frame_start, frame_end)
    prepare(armature, [index])
    changed_bones = revert_stretch(armature, row, list(_bone_names(bones)), frame_start, frame_end, keep)
    if not rewind_rows(Animation(armature), {row.uid})[0].originals():  # that was all that was left of it
        revert_rows(armature, [index])
    elif not row.method.endswith(_IN_PART):
        row.method += _IN_PART
    return changed_bones


def revert_all(armature: Any) -> bool:
    """Take back every repair and every tool's change, and remove the layer. Keys that the user has set since stay.

    Returns whether all could be: a tool's change to a very long take is not kept.
    """
    return revert_with_report(armature, None).complete


def accept_all(armature: Any) -> None:
    """Keep the take as it is now for good: drop the repaired rows, and all that was stored for Revert."""
    check_armature(armature)
    listed = _editable_rows(armature)
    prepare(armature)
    if (animation := Animation(armature)).stack.layer is not None:
        raise BonesetterError("The changes are on a layer: merge it first.")
    journal.clear(animation)
    undo.accept(armature)
    remove_items(armature.bonesetter.faults, [index for index, row in listed.items() if row.status in MENDED])
    armature.bonesetter.active = -1


def approve(armature: Any, index: int) -> None:
    """Mark a row that needs review as looked at and good."""
    if (row := _row(_editable_rows(armature), index)).status != "REVIEW":
        raise BonesetterError("This row does not need review.")
    row.status, row.approved = "REPAIRED", True


def ignore(armature: Any, index: int, ignored: bool = True) -> None:
    """Leave a row out of Repair All and of later searches, or take it back in."""
    row = _unrepaired_row(_editable_rows(armature), index)
    row.status, row.review = "IGNORED" if ignored else "OPEN", ""


def add(armature: Any, bones: Iterable[str], frame_start: float, frame_end: float) -> int:
    """List a fault by hand, and return its index."""
    _editable_rows(armature)
    fault = Fault(_bone_names(bones), frame_start, frame_end, reason="Marked by hand.")
    rig = rig_for(armature, [fault], None)
    rig.take.skeleton.indices(fault.bones)
    rig.take.rows(frame_start, frame_end)
    add_row(rig.animation, fault)
    return len(armature.bonesetter.faults) - 1


def remove(armature: Any, index: int) -> None:
    """Drop a row. Its keys stay as they are, and only `revert_all` can still take its repair back."""
    if _row(_editable_rows(armature), index).status in MENDED:
        prepare(armature)
    record = record_of(armature)
    record.faults.remove(index)
    record.active = -1


def changed(armature: Any) -> list[int]:
    """Return the rows whose keys have been edited since they were found or repaired."""
    return edited(rows(armature))


def _editable_rows(armature: Any) -> dict[int, Any]:
    listed = rows(armature)
    check_local(armature)
    return listed


def _row(listed: dict[int, Any], index: int) -> Any:
    if index not in listed:
        raise BonesetterError(f"The fault list has no row {index} for this action.")
    return listed[index]


def _repaired_row(listed: dict[int, Any], index: int) -> Any:
    if (row := _row(listed, index)).status not in MENDED:
        raise BonesetterError(
            f"This fault is not repaired: {row.review}." if row.review else "This fault has not been repaired."
        )
    return row


def _unrepaired_row(listed: dict[int, Any], index: int) -> Any:
    if (row := _row(listed, index)).status in MENDED:
        raise BonesetterError("This fault is already repaired: revert it first.")
    return row


def _bone_names(bones: Iterable[str]) -> tuple[str, ...]:
    if not (names := (bones,) if isinstance(bones, str) else tuple(bones)):
        raise BonesetterError("No bones are selected.")
    return names

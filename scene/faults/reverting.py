"""Taking changes back: some rows' repairs, a part of one, or everything."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ...errors import BonesetterError
from ..clips import undo
from ..clips.lists import restore_lists
from ..fcurves import layering
from ..fcurves.animation import Animation
from ..fcurves.edits import Edit, trial
from ..fcurves.keys import GENERATED, read_keys
from ..stored import journal
from ..stored.before import leave_before
from ..stored.bookkeeping import keeping_fingerprints, notice_deleted_layer, reopen
from ..stored.records import MENDED, listed_rows
from ..stored.rewinding import Rewind, check_seamless, overlaps, rewind_all, rewind_rows
from ..stored.rows import is_of_markers, objects_of, stamp
from ..stored.upgrading import upgrade


@dataclass(frozen=True)
class Reverted:
    rows: list[int]  # the rows that are open again
    kept: int  # how many keys of the user's stayed among those that went back, a property on a frame being one
    complete: bool = True  # False if some tool's change was too large to keep in the journal
    has_older: bool = False  # whether Generated keys stay that the journal did not hold, as from the first release


def prepare(subject: Any, indices: Iterable[int] | None = ()) -> None:
    """Bring the journal up to date with the scene. Refuse if it cannot hold these rows' repairs, or None for all."""
    if hasattr(subject, "pose"):
        leave_before(subject)
        notice_deleted_layer(subject)
    refusals = upgrade(subject)
    for index in refusals if indices is None else indices:
        if index in refusals:
            raise refusals[index]


def revert_rows(subject: Any, indices: list[int]) -> Reverted:
    """Revert repaired rows, and the later repairs of the same keys. `subject` is an armature, or a scene of markers."""
    prepare(subject, indices)
    listed = listed_rows(subject)
    indices = _with_later_repairs(listed, indices)
    rows = [listed[index] for index in indices]
    uids = {row.uid for row in rows}
    owners = dict.fromkeys(owner for row in rows for owner in objects_of(row))
    rewinds = [rewind_rows(Animation(owner), uids) for owner in owners]
    check_seamless([step for _, later in rewinds for step in later])
    for row in rows:
        _check_keys_are_left(row, [rewind for rewind, _ in rewinds])

    with keeping_fingerprints(subject, [(row.first, row.last) for row in rows]), ExitStack() as stack:
        edits = [stack.enter_context(Edit(rewind.animation)) for rewind, _ in rewinds if rewind.keys]
        for edit, rewind in zip(edits, (rewind for rewind, _ in rewinds if rewind.keys)):
            edit.restore(rewind.originals())
    crossed = {rewind.animation.owner for rewind, later in rewinds if later}
    for edit in edits:
        _note_reversal(edit, uids, edit.animation.owner in crossed)
    reopen(rows)
    return Reverted(indices, sum(len(rewind.kept) for rewind, _ in rewinds))


def revert_steps(armature: Any, marks: set[str]) -> None:
    """Take back the tools' steps that have these marks in place of a row's `uid`. Refuse if others rest on them."""
    prepare(armature)
    rewind, later = rewind_rows(Animation(armature), marks)
    if later:
        raise BonesetterError("A later change was made on top of this step: undo that first, or use Revert All.")
    with keeping_fingerprints(armature, [(-math.inf, math.inf)]), Edit(rewind.animation) as edit:
        edit.restore(rewind.originals())
    _note_reversal(edit, marks, False)
    for step in journal.steps(edit.animation):
        if step.row in marks:
            step.entry.row, step.entry.role = "", journal.SPLICE


def check_revertible(armature: Any, indices: list[int], marks: set[str]) -> None:
    """Refuse as `revert_steps` with these marks would, or `revert_rows` after it. Nothing changes."""
    prepare(armature, indices)
    rows = [listed_rows(armature)[index] for index in indices]
    rewind, later = rewind_rows(Animation(armature), marks | {row.uid for row in rows})
    check_seamless(later)
    for row in rows:
        _check_keys_are_left(row, [rewind])
    with trial(rewind.animation) as edit:
        edit.restore(rewind.originals())


def revert_everything(subject: Any) -> Reverted:
    """Take back every step of an armature's journal and remove its layer, or revert all of a scene's marker rows."""
    prepare(subject, None)
    listed = listed_rows(subject)
    mended = [index for index, row in listed.items() if row.status in MENDED]
    if not hasattr(subject, "pose"):
        return revert_rows(subject, mended)
    animation = Animation(subject)
    rewind = rewind_all(animation)
    with Edit(rewind.animation) as edit:
        edit.restore(rewind.originals())
    if animation.stack.layer is not None:
        layering.remove_layer(subject)
    saved_lists = undo.restore(subject)
    complete = not any(step.entry.skipped for step in journal.steps(animation))
    journal.clear(animation)
    reopen([listed[index] for index in mended])
    stamp(listed.values())
    if saved_lists:
        restore_lists(subject, saved_lists)
    has_older = any((read_keys(curve)["type"] == GENERATED).any() for curve in Animation(subject).curves.values())
    return Reverted(mended, len(rewind.kept), complete, has_older and not rewind.kept)


def _with_later_repairs(listed: dict[int, Any], indices: list[int]) -> list[int]:
    """Return the rows, followed by those whose repairs were made on top of theirs, and so on."""
    index_of = {row.uid: index for index, row in listed.items() if row.status in MENDED and row.uid}
    steps_of: dict[Any, list[journal.JournalStep]] = {}
    found = list(dict.fromkeys(indices))
    for index in found:  # which grows as it goes
        row = listed[index]
        for owner in objects_of(row):
            if owner not in steps_of:
                steps_of[owner] = [step for step in journal.steps(Animation(owner)) if step.row in index_of]
            own = [step for step in steps_of[owner] if step.row == row.uid]
            for later in steps_of[owner]:
                is_new = index_of[later.row] not in found
                if is_new and any(step.index < later.index and overlaps(step.spans, later.spans) for step in own):
                    found.append(index_of[later.row])
    return found


def _check_keys_are_left(row: Any, rewinds: list[Rewind]) -> None:
    """Refuse a row whose repair cannot be found in the keys any more."""
    for marker in row.markers if is_of_markers(row) else ():
        if marker.empty is None:
            raise BonesetterError(f"The marker {marker.name!r} is gone.")
        if marker.action not in (None, Animation(marker.empty).action):
            raise BonesetterError(f"{marker.empty.name!r} was repaired in another action: {marker.action.name!r}.")
    own = [rewind for rewind in rewinds if row.uid in rewind.rows_undone]
    if not own or any(row.uid in rewind.rows_found for rewind in own):
        return
    if any(step.entry.skipped for rewind in own for step in journal.steps(rewind.animation)):
        raise BonesetterError("A later tool changed these keys, and its change was too large to keep for Revert.")
    raise BonesetterError(
        "None of this repair's keys is left on its frames: they were replaced, moved or deleted since."
    )


def _note_reversal(edit: Edit, uids: set[str], crossed_later_steps: bool) -> None:
    """Drop the rows' steps from the journal or, where other steps rest on them, add the reversal as a step itself."""
    animation = edit.animation
    own = [step for step in journal.steps(animation) if step.row in uids]
    is_under_layer = animation.stack.layer is not None and not all(step.on_layer for step in own)
    leaves_new_curve = any(
        facts["rest"] is not None and channel in animation.curves
        for step in own
        for channel, facts in step.facts.items()
    )
    if crossed_later_steps or is_under_layer or leaves_new_curve:
        journal.record_layer_baseline(edit)
        journal.record(edit)
    else:
        journal.remove(animation.owner, own)

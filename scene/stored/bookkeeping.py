"""Keeping rows true to their keys, as repairs are made and taken back, and as the user changes the scene."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from ..fcurves import layering
from ..fcurves.animation import Animation
from . import journal
from .records import VERSION, listed_rows, of_action, record_of
from .rows import MENDED, as_found, edited, is_kept_in_repair, is_of_markers, new_uid, set_extent, stamp

LAYER_DELETED = "the layer that held its repair was deleted"
_NEARBY = 64  # frames: a repair's guard keys, on sparse curves, may reach this far into another row


def uid_for(row: Any) -> str:
    """Return what a row's steps in the journal are known by: a new name, unless it is repaired already."""
    return str(row.uid) if row.status in MENDED and row.uid else new_uid()


def note_repairs(subject: Any, done: Iterable[tuple[Any, str, Any]]) -> None:
    """Mark rows as repaired. Each comes with its `uid` and its `Repair` or `PointRepair`, in the order of keying."""
    record = record_of(subject)
    record.version = VERSION
    latest = max((row.order for row in record.faults), default=0)
    for order, (row, uid, repair) in enumerate(done, latest + 1):
        row.status, row.approved = "REVIEW" if repair.review else "REPAIRED", False
        row.uid, row.order = uid, order
        row.method, row.estimate, row.review = repair.method, repair.estimate, repair.review


def reopen(reverted: list[Any], why: str = "") -> None:
    """Make rows as they were before their repairs, which are no longer in the keys."""
    for row in reverted:
        if not is_of_markers(row):
            _forget_poses_kept_since(row)
            set_extent(row, as_found(row))
            row.originals, row.guess, row.on_layer = "", -1, False
        row.status, row.uid, row.approved = "OPEN", "", False
        row.method, row.estimate, row.review = "", 0.0, why
    stamp(reverted)


@contextmanager
def keeping_fingerprints(subject: Any, spans: list[tuple[float, float]]) -> Iterator[None]:
    """Within the block, count key changes on these spans of frames as ours, so that no row is marked as edited."""
    first = min((span[0] for span in spans), default=0) - _NEARBY
    last = max((span[1] for span in spans), default=0) + _NEARBY
    near = {index: row for index, row in listed_rows(subject).items() if row.first <= last and row.last >= first}
    unedited = near.keys() - edited(near)
    yield
    stamp(near[index] for index in unedited)


def notice_deleted_layer(armature: Any) -> None:
    """If the user has deleted the layer, reopen the rows whose repairs were on it, and drop its steps."""
    if not journal.is_kept(armature):
        return
    record, animation = record_of(armature), cache(lambda: Animation(armature))
    if not any(each.on_layer and each.action == animation().action for each in (*record.history, *record.faults)):
        return
    if layering.has_layer(armature, animation().action):
        return
    with suppress(AttributeError):  # drawing code may not write, so it waits for the next caller
        reopen([row for row in of_action(armature, record.faults).values() if row.on_layer], LAYER_DELETED)
        steps = journal.steps(animation(), (*journal.CHANGES, journal.LAYER_BASELINE))
        journal.remove(armature, [step for step in steps if step.on_layer])


def _forget_poses_kept_since(row: Any) -> None:
    """Remove the marks of the poses that were kept inside a repair. They were part of it."""
    kept = row.id_data.bonesetter.kept
    for index, mark in reversed(list(enumerate(kept))):
        if is_kept_in_repair(mark, row):
            kept.remove(index)
    row.first_order = 0

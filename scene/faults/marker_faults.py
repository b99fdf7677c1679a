"""Find and repair the faults of marker empties, with a list of them in the scene."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any

import bpy

from ...common.progress import finish, scaled
from ...errors import BonesetterError
from ...finding.fault import Fault
from ...keypoints import Recording, find_point_faults
from ...keypoints.repair.mending import NOT_REPAIRED, PointRepair, mend_steps, place_of
from ..fcurves.animation import Animation, rate_of
from ..fcurves.marker_tracks import marker_tracks
from ..stored.marker_rows import VERSION, record_of
from ..stored.records import MENDED
from .marker_keys import MarkerEdit, check_keyable, fingerprint


def find_marker_faults(empties: Iterable[Any], *, sensitivity: float = 1.0) -> list[Fault]:
    """Search the empties and list their faults, in place of their open rows. `bones` has the objects' names."""
    empties = _checked(empties)
    faults = _unlisted(find_point_faults(_read(empties), sensitivity, suggestions=True))
    _list(empties, faults)
    return [fault for fault in faults if not fault.suggested]


def repair_marker_faults(empties: Iterable[Any], *, sensitivity: float = 1.0) -> list[PointRepair]:
    """Search the empties, and repair all but the faults that are ignored or only suggested."""
    return finish(repair_steps(empties, sensitivity))


def repair_steps(empties: Iterable[Any], sensitivity: float) -> Generator[float, None, list[PointRepair]]:
    """Changes nothing before its last step."""
    recording = _read(empties := _checked(empties))
    yield 0.1
    faults = _unlisted(find_point_faults(recording, sensitivity, suggestions=True))
    sure = [fault for fault in faults if not fault.suggested]
    return (yield from scaled(_repair(empties, recording, sure, faults), 0.2, 1.0))


def repair_row(empties: Iterable[Any], index: int) -> PointRepair:
    """Repair one row that is open, suggested or ignored, with these empties as its neighbours."""
    row = record_of(bpy.context.scene).faults[index]
    _check_unedited(row, "search")
    empties = _checked({*empties, *(marker.empty for marker in row.markers)})
    return finish(_repair(empties, _read(empties), [to_fault(row)], None))[0]


def revert_row(index: int) -> None:
    """Put back the keys that a row's repair replaced."""
    rows = record_of(bpy.context.scene).faults
    row = rows[index]
    if any(other.status in MENDED and other.order > row.order and _overlap(other, to_fault(row)) for other in rows):
        raise BonesetterError("A later repair builds on this one: revert that first.")
    _check_unedited(row, "repair")
    with ExitStack() as stack:
        for marker in (marker for marker in row.markers if marker.originals):
            stack.enter_context(MarkerEdit(marker.empty)).put_back(row.first, row.last, marker.originals)
    row.status, row.method, row.review = "OPEN", "", ""
    for marker in row.markers:
        marker.originals = ""
    _stamp(other for other in rows if _overlap(other, to_fault(row)))


def to_fault(row: Any) -> Fault:
    names = tuple(marker.empty.name if marker.empty else marker.name for marker in row.markers)
    return Fault(names, row.first, row.last, row.kind, row.severity, row.reason)


def _checked(empties: Iterable[Any]) -> list[Any]:
    chosen = sorted(empties, key=lambda empty: empty.name)
    if not chosen or any(empty.type != "EMPTY" for empty in chosen):
        raise BonesetterError("Select the markers first: animated empties.")
    return chosen


def _read(empties: list[Any]) -> Recording:
    _, points, first = marker_tracks(empties)
    recording = Recording.of([empty.name for empty in empties], points, rate=rate_of(bpy.context.scene))
    return replace(recording, first_frame=first)


def _repair(
    empties: list[Any], recording: Recording, faults: list[Fault], relisted: list[Fault] | None
) -> Generator[float, None, list[PointRepair]]:
    """`relisted` takes the place of the open rows. Without it, the faults are rows already."""
    named, record = {empty.name: empty for empty in empties}, record_of(bpy.context.scene)
    for name in dict.fromkeys(name for fault in faults for name in fault.bones):
        check_keyable(named[name])
    mended = yield from mend_steps(recording, faults)
    # Swaps go first, with the values that they alone give, so that a fill over one can be reverted by itself.
    swaps = [fault for fault in faults if fault.kind == "swap"]
    unswapped, originals = finish(mend_steps(recording, swaps)), {}
    repairs = sorted(mended.repairs, key=lambda repair: repair.fault.kind != "swap")
    with ExitStack() as stack:
        edits: dict[str, MarkerEdit] = {}
        for fault in (repair.fault for repair in repairs if repair.method != NOT_REPAIRED):
            rows, columns = place_of(recording, fault)
            points = (unswapped if fault.kind == "swap" else mended).recording.points
            for name, column in zip(fault.bones, columns):
                edits[name] = edits.get(name) or stack.enter_context(MarkerEdit(named[name]))
                originals[fault, name] = edits[name].place(recording.first_frame + rows.start, points[rows, column])
    if relisted is not None:
        _list(empties, relisted)
    waiting = {_identity(to_fault(row)): row for row in record.faults if row.status not in MENDED}
    done = [waiting[_identity(repair.fault)] for repair in repairs]
    latest = max((row.order for row in record.faults), default=0)
    for order, (row, repair) in enumerate(zip(done, repairs), latest + 1):
        row.status, row.order = "REVIEW" if repair.review else "REPAIRED", order
        row.method, row.estimate, row.review = repair.method, repair.estimate, repair.review
        for marker in row.markers:
            marker.originals = originals.get((repair.fault, marker.empty.name), "")
    _stamp(done)
    bpy.context.view_layer.update()
    return mended.repairs


def _unlisted(faults: list[Fault]) -> list[Fault]:
    """Without those that a person has ignored, or that a row already has up for review."""
    settled = [row for row in record_of(bpy.context.scene).faults if row.status in ("IGNORED", "REVIEW")]
    spans: dict[str, list[tuple[int, int]]] = {}
    for row in settled:
        for name in to_fault(row).bones:
            spans.setdefault(name, []).append((row.first, row.last))

    def is_settled(fault: Fault, name: str) -> bool:
        return any(first <= fault.last and fault.first <= last for first, last in spans.get(name, ()))

    left = [replace(fault, bones=tuple(n for n in fault.bones if not is_settled(fault, n))) for fault in faults]
    return [fault for fault in left if len(fault.bones) > (fault.kind == "swap")]


def _list(empties: list[Any], faults: list[Fault]) -> None:
    record, named = record_of(bpy.context.scene), {empty.name: empty for empty in empties}
    for index in reversed(range(len(record.faults))):
        row = record.faults[index]
        gone = any(marker.empty is None or not marker.empty.users_scene for marker in row.markers)
        if gone or (row.status in ("OPEN", "SUGGESTED") and any(name in named for name in to_fault(row).bones)):
            record.faults.remove(index)
    record.version, record.active, kept = VERSION, -1, len(record.faults)
    for fault in faults:
        row = record.faults.add()
        row.first, row.last, row.status = int(fault.first), int(fault.last), "SUGGESTED" if fault.suggested else "OPEN"
        row.kind, row.severity, row.reason = fault.kind, fault.severity, fault.reason
        for name in fault.bones:
            marker = row.markers.add()
            marker.name, marker.empty = name, named[name]
    _stamp(record.faults[kept:])


def _stamp(rows: Iterable[Any]) -> None:
    animation_of = cache(Animation)  # each reads its keys once
    for row in rows:
        for marker in (marker for marker in row.markers if marker.empty is not None):
            marker.fingerprint = fingerprint(animation_of(marker.empty), row.first, row.last)


def _check_unedited(row: Any, since: str) -> None:
    for marker in row.markers:
        if marker.empty is None:
            raise BonesetterError(f"The marker {marker.name!r} is gone.")
        if marker.fingerprint != fingerprint(Animation(marker.empty), row.first, row.last):
            raise BonesetterError(f"The keys of {marker.empty.name!r} were edited after the {since}.")


def _identity(fault: Fault) -> tuple[Any, ...]:
    return fault.bones, fault.first, fault.last, fault.kind


def _overlap(row: Any, fault: Fault) -> bool:
    return bool(row.first <= fault.last and fault.first <= row.last and set(to_fault(row).bones) & set(fault.bones))

"""Finding and repairing the faults of marker empties. Their list is the scene's, and `review` keeps it."""

from __future__ import annotations

from collections.abc import Generator, Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...common.progress import as_part, finish
from ...errors import BonesetterError
from ...finding.fault import Fault
from ...keypoints import Recording, find_point_faults
from ...keypoints.repair.mending import NOT_REPAIRED, PointRepair, mend_steps, place_of
from ...motion.arrays import Array
from ..fcurves.animation import Animation, is_moving, rate_of
from ..fcurves.edits import Edit
from ..fcurves.keys import make_keys
from ..fcurves.marker_tracks import marker_tracks
from ..stored import journal
from ..stored.bookkeeping import keeping_fingerprints, note_repairs
from ..stored.records import VERSION, record_of
from ..stored.rows import (
    MARKER_REACH,
    MENDED,
    WAITING,
    copy_details,
    edited,
    names_of,
    new_uid,
    objects_of,
    stamp,
    to_fault,
)
from .reverting import prepare

_CHANNELS = [("location", index) for index in range(3)]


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
    """Do what `repair_marker_faults` does, yielding its progress. Nothing changes until the last step."""
    recording = _read(empties := _checked(empties))
    yield 0.1
    faults = _unlisted(find_point_faults(recording, sensitivity, suggestions=True))
    sure = [fault for fault in faults if not fault.suggested]
    return (yield from as_part(_repair(empties, recording, sure, faults), 0.2, 1.0))


def repair_rows(empties: Iterable[Any], indices: list[int]) -> Generator[float, None, list[PointRepair]]:
    """Repair rows that are open, suggested or ignored, with these empties as their neighbours."""
    faults_listed = record_of(bpy.context.scene).faults
    if max(indices) >= len(faults_listed):
        raise BonesetterError(f"The fault list has no row {max(indices)}.")
    rows = {index: faults_listed[index] for index in indices}
    if any(row.status in MENDED for row in rows.values()):
        raise BonesetterError("This fault is already repaired: revert it first.")
    for index in edited(rows):
        raise BonesetterError(f"The keys of {names_of(rows[index])[0]!r} were edited after the search, or it is gone.")
    empties = _checked({*empties, *(empty for row in rows.values() for empty in objects_of(row))})
    faults = [replace(to_fault(row), suggested=False) for row in rows.values()]
    return (yield from _repair(empties, _read(empties), faults, None))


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
    """Repair and key faults. `relisted` takes the place of the open rows; without it, the faults are rows already."""
    scene, named = bpy.context.scene, {empty.name: empty for empty in empties}
    for name in dict.fromkeys(name for fault in faults for name in fault.bones):
        _check_keyable(named[name])
    mended = yield from mend_steps(recording, faults)
    # Swaps go first, with the values that they alone give, so that a fill over one can be reverted by itself.
    unswapped = finish(mend_steps(recording, [fault for fault in faults if fault.kind == "swap"]))
    repairs = {new_uid(): repair for repair in sorted(mended.repairs, key=lambda repair: repair.fault.kind != "swap")}
    prepare(scene)
    edits: dict[str, Edit] = {}
    with keeping_fingerprints(scene, [(fault.first, fault.last) for fault in faults]), ExitStack() as stack:
        for uid, repair in repairs.items():
            if repair.method == NOT_REPAIRED:
                continue
            rows, columns = place_of(recording, repair.fault)
            points = (unswapped if repair.fault.kind == "swap" else mended).recording.points
            for name, column in zip(repair.fault.bones, columns):
                if name not in edits:
                    edits[name] = stack.enter_context(Edit(Animation(named[name])))
                edits[name].row = uid
                _key(edits[name], recording.first_frame + rows.start, points[rows, column])
    for edit in edits.values():
        journal.record(edit)
    if relisted is not None:
        _list(empties, relisted)
    waiting = {_identity(to_fault(row)): row for row in record_of(scene).faults if row.status not in MENDED}
    done = [(waiting[_identity(repair.fault)], uid, repair) for uid, repair in repairs.items()]
    note_repairs(scene, done)
    stamp(row for row, _, _ in done)
    for marker in (marker for row, _, _ in done for marker in row.markers):
        marker.action = Animation(marker.empty).action
    bpy.context.view_layer.update()
    return mended.repairs


def _check_keyable(empty: Any) -> None:
    """Refuse an empty whose place in the world is more than its own location keys and a fixed parent."""
    animation, data = Animation(empty), empty.animation_data
    if not all(animation.playing(*channel) for channel in _CHANNELS):
        raise BonesetterError(f"{empty.name!r} has no location keys that play, so it cannot be repaired.")
    carried = empty.parent is not None and (empty.parent_type != "OBJECT" or is_moving(empty.parent))
    offset = any(path == "delta_location" for path, _ in animation.curves)
    modified = any(len(animation.curves[channel].modifiers) for channel in _CHANNELS)
    if carried or offset or modified or animation.layered or len(empty.constraints) or len(data.drivers):
        raise BonesetterError(f"More than its location keys move {empty.name!r}: bake it to keys first.")
    if others := animation.other_users():
        raise BonesetterError(f"{empty.name!r} shares its keys with {others[0]!r}: give it an action of its own.")


def _key(edit: Edit, first: int, points: Array) -> None:
    """Key an empty at world positions (frames, 3) from a frame on, with no key where they are NaN."""
    animation, known = edit.animation, np.isfinite(points[:, 0])
    empty = animation.owner
    parent = np.array(empty.parent.matrix_world @ empty.matrix_parent_inverse if empty.parent else np.eye(4))
    local = (points[known] - parent[:3, 3]) @ np.linalg.pinv(parent[:3, :3]).T - empty.delta_location
    times = animation.to_action(first + np.flatnonzero(known).astype(float))
    start, end = animation.to_action(np.array([first - MARKER_REACH, first + len(points) - 1 + MARKER_REACH]))
    for channel, values in zip(_CHANNELS, local.T):
        edit.replace_keys(channel, empty.name, start, end, make_keys(times, values))


def _unlisted(faults: list[Fault]) -> list[Fault]:
    """Return the faults without the markers that are ignored there, or whose repair there was doubtful already."""
    spans: dict[str, list[tuple[int, int]]] = {}
    for row in record_of(bpy.context.scene).faults:
        if row.status in ("IGNORED", "REVIEW") or row.approved:
            for name in names_of(row):
                spans.setdefault(name, []).append((row.first, row.last))

    def is_settled(fault: Fault, name: str) -> bool:
        return any(first <= fault.last and fault.first <= last for first, last in spans.get(name, ()))

    left = [replace(fault, bones=tuple(n for n in fault.bones if not is_settled(fault, n))) for fault in faults]
    return [fault for fault in left if len(fault.bones) >= (2 if fault.kind == "swap" else 1)]


def _list(empties: list[Any], faults: list[Fault]) -> None:
    """List faults in place of these empties' waiting rows, and of the rows of deleted empties."""
    record, named = record_of(bpy.context.scene), {empty.name: empty for empty in empties}
    for index in reversed(range(len(record.faults))):
        row = record.faults[index]
        gone = any(marker.empty is None or not marker.empty.users_scene for marker in row.markers)
        if gone or (row.status in WAITING and any(name in named for name in names_of(row))):
            record.faults.remove(index)
    record.version, record.active, kept = VERSION, -1, len(record.faults)
    for fault in faults:
        row = record.faults.add()
        row.first, row.last = int(fault.first), int(fault.last)
        copy_details(row, fault)
        for name in fault.bones:
            marker = row.markers.add()
            marker.name, marker.empty = name, named[name]
    stamp(record.faults[kept:])


def _identity(fault: Fault) -> tuple[Any, ...]:
    return fault.bones, fault.first, fault.last, fault.kind

"""One row of a fault list, whether it is of an armature's bones or of a scene's marker empties."""

from __future__ import annotations

import json
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from ...finding.fault import Fault
from ..fcurves.animation import Animation, bone_path
from ..fcurves.keys import window

STATUSES = [
    ("OPEN", "Open", "Not repaired yet", "ERROR", 0),
    ("IGNORED", "Ignored", "Left as it is", "HIDE_ON", 1),
    ("REPAIRED", "Repaired", "Repaired, and can be reverted", "CHECKMARK", 2),
    ("REVIEW", "Needs Review", "Filled, but not believably: look at it", "QUESTION", 3),
    ("SUGGESTED", "Suggested", "Perhaps a fault. Repair All leaves it alone", "INFO", 4),
]
MENDED = ("REPAIRED", "REVIEW")
WAITING = ("OPEN", "SUGGESTED")
POSE_PROPERTIES = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle")
MARKER_REACH = 0.49  # frames on each side: a marker's key on a sub-frame belongs to the nearest frame


def new_uid() -> str:
    return uuid.uuid4().hex


def revise(record: Any) -> None:
    """Note that a list's rows have changed. The number is random, so that none comes again after an undo."""
    record.revision = uuid.uuid4().int % 2**31


def is_of_markers(row: Any) -> bool:
    return hasattr(row, "markers")


def names_of(row: Any) -> tuple[str, ...]:
    """Return the names of a row's bones or empties."""
    if is_of_markers(row):
        return tuple(marker.empty.name if marker.empty else marker.name for marker in row.markers)
    return tuple(row.bones.keys())


def objects_of(row: Any) -> list[Any]:
    """Return the objects whose keys a row is about, without any that have been deleted."""
    if is_of_markers(row):
        return [marker.empty for marker in row.markers if marker.empty is not None]
    return [row.id_data]


def to_fault(row: Any) -> Fault:
    facts = row.first, row.last, row.kind, row.severity, row.reason
    return Fault(names_of(row), *facts, confidence=row.confidence, suggested=row.status == "SUGGESTED")


def copy_details(row: Any, fault: Fault) -> None:
    """Give a new row all of a fault but its extent."""
    row.status = "SUGGESTED" if fault.suggested else "OPEN"
    row.kind, row.severity, row.reason, row.confidence = fault.kind, fault.severity, fault.reason, fault.confidence


def set_extent(row: Any, fault: Fault) -> None:
    """Give a row of bones a fault's bones and frames. It has no fingerprint until it is stamped."""
    row.fingerprint = ""
    row.first, row.last = fault.first, fault.last
    set_bones(row, fault.bones)


def set_bones(owner: Any, names: Iterable[str]) -> None:
    """Give a row or a kept pose these bones, in place of its own."""
    owner.bones.clear()
    for name in names:
        owner.bones.add().name = name


def remove_items(collection: Any, indices: Iterable[int]) -> None:
    """Remove items from a stored collection, the last first so that the other indices hold."""
    for index in sorted(set(indices), reverse=True):
        collection.remove(index)


def as_found(row: Any) -> Fault:
    """Return a row's fault with the bones and frames that it had before its repair changed them."""
    if is_of_markers(row) or not (extent := json.loads(row.originals or "{}").get("found")):
        return to_fault(row)
    return replace(to_fault(row), bones=tuple(extent["bones"]), first=extent["first"], last=extent["last"])


def is_kept_in_repair(mark: Any, row: Any) -> bool:
    """Return whether a pose was kept inside a row after its repair, and so is a part of that."""
    inside = row.first <= mark.frame <= row.last and set(mark.bones.keys()) & set(names_of(row))
    return bool(mark.action == row.action and inside and mark.order >= (row.first_order or row.order))


def remember_as_found(row: Any, found: Fault) -> None:
    extent = {"bones": found.bones, "first": found.first, "last": found.last}
    row.originals = json.dumps({"version": 3, "curves": [], "found": extent})


def stamp(rows: Iterable[Any], animation_of: Callable[[Any], Animation] | None = None) -> None:
    """Take the rows' keys as they are now for unedited. `animation_of` may give animations that are read already."""
    animation_of = animation_of or cache(Animation)
    for row in rows:
        for holder, fingerprint in _fingerprints(row, animation_of):
            holder.fingerprint = fingerprint


def edited(rows: dict[int, Any], animation_of: Callable[[Any], Animation] | None = None) -> list[int]:
    """Return the indices of the rows whose keys have changed since they were stamped."""
    animation_of = animation_of or cache(Animation)
    return [
        index
        for index, row in rows.items()
        if any(holder.fingerprint != fingerprint for holder, fingerprint in _fingerprints(row, animation_of))
    ]


def _fingerprints(row: Any, animation_of: Callable[[Any], Animation]) -> Iterator[tuple[Any, str]]:
    """Yield each group that stores a fingerprint for the row, with the one that its keys have now."""
    if not is_of_markers(row):
        paths = [f"{bone_path(name)}.{channel}" for name in names_of(row) for channel in POSE_PROPERTIES]
        yield row, _checksum(animation_of(row.id_data), paths, row.first, row.last)
        return
    first, last = row.first - MARKER_REACH, row.last + MARKER_REACH
    for marker in row.markers:
        yield marker, _checksum(animation_of(marker.empty), ["location"], first, last) if marker.empty else "gone"


def _checksum(animation: Animation, paths: list[str], first: float, last: float) -> str:
    """Return a checksum of the times and values of these properties' keys between two scene frames."""
    start, end = animation.to_action(np.array([first, last]))
    total = 0
    curves = animation.curves
    for channel in product(paths, range(4)):
        if channel in curves:
            points = animation.points_of(*channel)
            total = zlib.crc32(points[slice(*window(points[:, 0], start, end))].tobytes(), total)
    return f"{total:08x}"

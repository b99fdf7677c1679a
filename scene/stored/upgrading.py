"""Moving what .blend versions 1 and 2, and marker rows 1, stored for Revert into the journal.

They kept the keys that were replaced but not those that were written, so the Generated keys that lie there now are
taken for ours. That is only safe while the curves have not been moved. What fails that test stays in its old form, to
be tried again the next time.
"""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE
from ..fcurves.animation import Animation
from ..fcurves.changes import Change, is_among, keys_within, signatures
from ..fcurves.edits import Original
from ..fcurves.keys import GENERATED, KEY, read_keys, window
from . import journal
from .records import MENDED, listed_rows, of_action, record_of
from .rewinding import KeysMoved, Rewind
from .rows import MARKER_REACH, as_found, edited, new_uid, objects_of, remember_as_found

_RESCALED = 0.2  # of a value: keys beside a repair that differ by more no longer join what it replaced


def upgrade(subject: Any) -> dict[int | None, BonesetterError]:
    """Upgrade the rows and the tools' curves of an armature's present action, or a scene's marker rows.

    Returns why some could not be, by the row's index, or under None for the tools' curves.
    """
    rows = {index: row for index, row in listed_rows(subject).items() if row.status in MENDED and not row.uid}
    return _upgrade_armature(subject, rows) if hasattr(subject, "pose") else _upgrade_markers(rows)


def _upgrade_armature(armature: Any, rows: dict[int, Any]) -> dict[int | None, BonesetterError]:
    history = record_of(armature).history
    entries = {index: entry for index, entry in of_action(armature, history).items() if not entry.is_step}
    if not rows and not entries:
        return {}
    shown = Animation(armature)
    views = {True: Rewind(shown), False: Rewind(Animation(armature, (shown.action, shown.slot)))}
    refusals: dict[int | None, BonesetterError] = {}
    waiting: list[tuple[int, Any, Original]] = []
    for index, row in rows.items():
        stored = json.loads(row.originals or '{"curves": []}')
        originals = [_original(curve) for curve in stored["curves"]]
        try:
            _check_row_unmoved(views[row.on_layer].animation, originals, stored.get("landmarks"))
        except KeysMoved as error:
            refusals[index] = error
            continue
        orders = [curve.get("order", 0) for curve in stored["curves"]]
        waiting += [(order, row, original) for order, original in zip(orders, originals)]
        remember_as_found(row, as_found(row))
        row.uid, row.first_order = new_uid(), min(orders, default=0)

    steps: list[tuple[Any, list[Change]]] = []  # newest first
    for _, row, original in sorted(waiting, key=lambda each: each[0])[::-1]:
        change = _undone(views[row.on_layer], original)
        if not steps or steps[-1][0] != row or any(other.channel == change.channel for other in steps[-1][1]):
            steps.append((row, []))
        steps[-1][1].append(change)

    tools, skipped = list[Change](), any(entry.skipped for entry in entries.values())
    curves = [_original(curve) for entry in entries.values() for curve in json.loads(entry.curves)["curves"]]
    try:
        for original in curves:
            _check_curve_unmoved(views[False].animation, original)
    except KeysMoved as error:
        refusals[None], entries = error, {}
    if refusals:  # the tools' curves go back last, so they wait for every row
        entries = {}
    elif entries:
        tools = [_undone(views[False], original) for original in curves]
    for index in reversed(entries):
        history.remove(index)
    for row, changes in steps:
        journal.add_step(shown, changes, row=row.uid, on_layer=row.on_layer, place=0)
    if entries:
        journal.add_step(shown, tools, place=0).entry.skipped = skipped
    return refusals


def _upgrade_markers(rows: dict[int, Any]) -> dict[int | None, BonesetterError]:
    refusals: dict[int | None, BonesetterError] = {}
    views = {empty: Rewind(Animation(empty)) for row in rows.values() for empty in objects_of(row)}
    touched = set(edited(rows))
    for index, row in sorted(rows.items(), key=lambda pair: -pair[1].order):
        is_built_on = any(other.order > row.order and _share_keys(row, other) for other in rows.values())
        if index in touched and not is_built_on:
            refusals[index] = BonesetterError("The marker's keys were edited after this repair.")
            continue
        row.uid = new_uid()
        for marker in (marker for marker in row.markers if marker.originals and marker.empty):
            view = views[marker.empty]
            first, last = view.animation.to_action(np.array([row.first - MARKER_REACH, row.last + MARKER_REACH]))
            stored = enumerate(json.loads(marker.originals))
            originals = [Original("location", axis, first, last, _keys(text), None) for axis, text in stored]
            journal.add_step(view.animation, [_undone(view, each) for each in originals], row=row.uid, place=0)
            marker.originals = ""
    return refusals


def _share_keys(a: Any, b: Any) -> bool:
    return bool(a.first <= b.last and b.first <= a.last and set(objects_of(a)) & set(objects_of(b)))


def _undone(view: Rewind, original: Original) -> Change:
    """Return old keys as a change that wrote the Generated keys which lie there now, and take it back in the view."""
    channel = (original.path, original.index)
    keys = view.keys_of(channel)
    inside = keys_within(keys, original.first, original.last)
    written = inside[(inside["type"] == GENERATED) | is_among(inside, original.keys)]
    change = Change(*channel, original.keys, signatures(written), original.rest).with_landmarks(keys["co"])
    view.undo([change])
    return change


def _original(curve: dict[str, Any]) -> Original:
    return Original(curve["path"], curve["index"], curve["first"], curve["last"], _keys(curve["keys"]), curve["rest"])


def _keys(text: str) -> Array:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), KEY).copy()


def _check_curve_unmoved(animation: Animation, original: Original) -> None:
    """Refuse a whole curve's old keys if the curve has been retimed."""
    if (original.path, original.index) in animation.curves and len(original.keys):
        then = _landmarks(original.keys["co"], original)
        now = _landmarks(animation.points_of(original.path, original.index), original)
        if _was_retimed(then | {"beside": None}, now):
            raise KeysMoved(original.path, "time", animation.owner.name)


def _check_row_unmoved(animation: Animation, originals: list[Original], landmarks: list[Any] | None) -> None:
    """Refuse a row's old keys if its curves have been moved or scaled. Version 1 has no landmarks."""
    rescaled = {}
    for original, then in zip(originals, landmarks or [None] * len(originals)):
        if (channel := (original.path, original.index)) not in animation.curves or original.first > original.last:
            continue
        keys = read_keys(animation.curves[channel])
        generated = keys_within(keys, original.first, original.last)["type"] == GENERATED
        inner = generated[2:-2]  # the keys at each end may be old ones whose handles changed
        moved = not generated.any() or (len(inner) > 0 and not (inner[0] and inner[-1]))
        if then is not None:
            now = _landmarks(keys["co"], original)
            moved = not generated.any() or _was_retimed(then, now) or (moved and now["beside"] != then["beside"])
            comparable = len(now["beside"]) == len(then["beside"]) > 0 and len(original.keys) > 0
            if comparable and original.path.endswith("location") and np.ptp(keys["co"][:, 1]) > 0:
                scale = np.abs(then["beside"]).max() + original.keys["co"][:, 1].clip(-9, 9).std()
                rescaled[channel] = np.abs(np.subtract(now["beside"], then["beside"])).min() > _RESCALED * scale
        if moved:
            raise KeysMoved(original.path, "time", animation.owner.name)
    if rescaled and np.mean(list(rescaled.values())) > 0.6:
        raise KeysMoved(next(iter(rescaled))[0], "value", animation.owner.name)


def _landmarks(points: Array, original: Original) -> dict[str, Any]:
    """Return a curve's count of keys, its first and last time, and its values next to the old keys."""
    start, stop = window(points[:, 0], original.first, original.last)
    beside = np.nan_to_num(np.r_[points[:start, 1][-1:], points[stop:, 1][:1]])
    ends = points[[0, -1], 0].tolist() if len(points) else [0, 0]
    return {"count": len(points), "ends": ends, "beside": beside.tolist()}


def _was_retimed(then: dict[str, Any], now: dict[str, Any]) -> bool:
    """Return whether a curve's keys were shifted or scaled. A trim also moves its ends, but not the other keys."""
    ends = np.abs(np.subtract(now["ends"], then["ends"])) > FRAME_TOLERANCE
    return bool(ends.any() and (now["count"] == then["count"] or (ends.all() and now["beside"] != then["beside"])))

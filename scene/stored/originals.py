"""The keys that a row's repair replaced, as the text that is saved with it, and whether they can still be put back."""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...finding.fault import Fault
from ...motion.take import FRAME_TOLERANCE
from ..fcurves.animation import Animation
from ..fcurves.edits import Original
from ..fcurves.keys import GENERATED, KEY, read_keys, window

VERSION = 2  # version 1 has no "found" and no "landmarks"
_SCALED = 0.2  # of a value: keys beside a repair that differ by more no longer join what it replaced


def pack(animation: Animation, originals: list[Original], found: Fault) -> str:
    """JSON, with each curve's keys as little-endian `KEY` records, deflated, in base64. `found` is the old row."""
    extent = {"bones": found.bones, "first": found.first, "last": found.last}
    landmarks = [_landmarks(animation, original) for original in originals]
    return pack_curves(originals, found=extent, landmarks=landmarks)


def pack_curves(originals: list[Original], **more: Any) -> str:
    curves = [vars(o) | {"keys": base64.b64encode(zlib.compress(o.keys.tobytes(), 1)).decode()} for o in originals]
    return json.dumps({"version": VERSION, "curves": curves, **more})


def unpack(text: str) -> list[Original]:
    return [
        Original(**curve | {"keys": np.frombuffer(zlib.decompress(base64.b64decode(curve["keys"])), KEY)})
        for curve in (json.loads(text)["curves"] if text else [])
    ]


def found_extent(text: str) -> dict[str, Any]:
    """The row's `bones`, `first` and `last` before its repair, if they were saved."""
    extent = json.loads(text or "{}").get("found", {})
    return extent and extent | {"bones": tuple(extent["bones"])}


def check_unmoved(animation: Animation, text: str) -> None:
    """Refuse if the curves were moved or scaled since: the old keys would land on other, good frames."""
    originals, changed = unpack(text), {}
    for original, then in zip(originals, json.loads(text or "{}").get("landmarks") or [None] * len(originals)):
        if (key := (original.path, original.index)) not in animation.curves or original.first > original.last:
            continue
        keys = read_keys(animation.curves[key])
        written = keys["type"][slice(*window(keys["co"][:, 0], original.first, original.last))] == GENERATED
        # The keys at each end may be old ones whose handles changed.
        moved = not written.any() or not written[2:-2][[0, -1][: len(written[2:-2])]].all()
        if then is not None:
            now = _landmarks(animation, original)
            moved = not written.any() or _retimed(then, now) or (moved and now["beside"] != then["beside"])
            scale = (
                np.abs(then["beside"]).max(initial=0) + original.keys["co"][:, 1].clip(-9, 9).std()
                if len(original.keys)
                else np.inf
            )
            if (
                len(now["beside"]) == len(then["beside"]) > 0
                and original.path.endswith("location")
                and np.ptp(keys["co"][:, 1]) > 0
            ):
                changed[key] = np.abs(np.subtract(now["beside"], then["beside"])).min() > _SCALED * scale
        if moved:
            raise BonesetterError("The keys were moved or scaled in time after this repair, so it cannot be reverted.")
    if changed and np.mean(list(changed.values())) > 0.6:
        raise BonesetterError("The keys were moved or scaled in value after this repair, so it cannot be reverted.")


def _landmarks(animation: Animation, original: Original) -> dict[str, Any]:
    """The curve's count of keys, its first and last time, and its values next to the repair."""
    points = animation.points_of(original.path, original.index)
    start, stop = window(points[:, 0], original.first, original.last)
    beside = np.nan_to_num(np.r_[points[:start, 1][-1:], points[stop:, 1][:1]])
    return {
        "count": len(points),
        "ends": points[[0, -1], 0].tolist() if len(points) else [0, 0],
        "beside": beside.tolist(),
    }


def _retimed(then: dict[str, Any], now: dict[str, Any]) -> bool:
    """Trimming a curve changes its ends too, but leaves the keys beside the repair where they were."""
    ends = np.abs(np.subtract(now["ends"], then["ends"])) > FRAME_TOLERANCE
    return bool(ends.any() and (now["count"] == then["count"] or (ends.all() and now["beside"] != then["beside"])))

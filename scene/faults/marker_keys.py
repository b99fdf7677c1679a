"""A marker empty's location keys on some frames: replaced by repaired ones, and put back."""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ..fcurves.animation import Animation, is_moving
from ..fcurves.edits import Edit
from ..fcurves.keys import KEY, make_keys, window

_CHANNELS = [("location", index) for index in range(3)]


def check_keyable(empty: Any) -> None:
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


def fingerprint(animation: Animation, first: int, last: int) -> str:
    """A checksum of the keys on these frames, which shows whether they have been edited."""
    total = 0
    for channel in (channel for channel in _CHANNELS if channel in animation.curves):
        points = animation.points_of(*channel)
        total = zlib.crc32(points[slice(*window(points[:, 0], *_span(animation, first, last)))].tobytes(), total)
    return f"{total:08x}"


class MarkerEdit(Edit):
    def __init__(self, empty: Any) -> None:
        super().__init__(Animation(empty))

    def __enter__(self) -> MarkerEdit:
        return self

    def place(self, first: int, points: Array) -> str:
        """Key world positions (frames, 3) from a frame on, with no key where NaN. Returns what `put_back` takes."""
        empty, known = self.animation.owner, np.isfinite(points[:, 0])
        parent = np.array(empty.parent.matrix_world @ empty.matrix_parent_inverse if empty.parent else np.eye(4))
        local = (points[known] - parent[:3, 3]) @ np.linalg.pinv(parent[:3, :3]).T - empty.delta_location
        times = self.animation.to_action(first + np.flatnonzero(known).astype(float))
        span = _span(self.animation, first, first + len(points) - 1)
        old = [self._exchange(index, span, make_keys(times, local[:, index])) for index in range(3)]
        return json.dumps([base64.b64encode(zlib.compress(keys.tobytes(), 1)).decode() for keys in old])

    def put_back(self, first: int, last: int, originals: str) -> None:
        for index, text in enumerate(json.loads(originals)):
            keys = np.frombuffer(zlib.decompress(base64.b64decode(text)), KEY)
            self._exchange(index, _span(self.animation, first, last), keys)

    def _exchange(self, index: int, span: tuple[float, float], new: Array) -> Array:
        buffer = self._open(("location", index), self.animation.owner.name)
        start, stop = buffer.window(*span)
        buffer.replace(start, old := buffer.read(start, stop), new)
        return old


def _span(animation: Animation, first: int, last: int) -> tuple[float, float]:
    """In the action's time, with the sub-frames that belong to these frames."""
    start, end = animation.to_action(np.array([first - 0.49, last + 0.49]))
    return float(start), float(end)

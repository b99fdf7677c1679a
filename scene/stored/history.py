"""The curves as they were before the panel's tools first changed them, for Before / After and Revert All.

A listed repair keeps its own originals, and a layer leaves the take alone, so neither is noted here.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..fcurves.animation import Animation
from ..fcurves.edits import Channel, Edit, Original
from ..fcurves.keys import chained, read_keys, window
from . import originals
from .records import MENDED, VERSION, of_action, record_of
from .renames import follow_renames

MOST_KEYS = 4_000_000  # in one action: each takes some twenty bytes of the file
_WHOLE = 1e9  # frames


@contextmanager
def recording() -> Iterator[None]:
    """Meanwhile, each edit notes the curves that it is the first to change."""
    Edit.witness = _Witness
    try:
        yield
    finally:
        Edit.witness = None


def entries(armature: Any) -> dict[int, Any]:
    return of_action(armature, record_of(armature).history)


def every_original(armature: Any) -> list[Original]:
    """What to put back into the take's own action, in this order, for it to be as it was."""
    return _of_rows(armature) + [
        each for entry in entries(armature).values() for each in originals.unpack(entry.curves)
    ]


def is_complete(armature: Any) -> bool:
    return not any(entry.skipped for entry in entries(armature).values())


def _of_rows(armature: Any) -> list[Original]:
    rows = of_action(armature, record_of(armature).faults).values()
    own = [
        each for row in rows if row.status in MENDED and not row.on_layer for each in originals.unpack(row.originals)
    ]
    return sorted(own, key=lambda original: original.order)[::-1]


class _Witness:
    def __init__(self, animation: Animation) -> None:
        self.animation, self.noted = animation, list[Original]()
        earlier = entries(animation.owner).values() if animation.owner.type == "ARMATURE" else None
        self.known = {(path, index) for entry in earlier or () for path, index in json.loads(entry.channels)}
        self.watching, self.skipped = earlier is not None and animation.stack.layer is None, False
        self.room = MOST_KEYS - sum(entry.keys_held for entry in earlier or ())

    def opened(self, key: Channel, rest: float | None) -> None:
        if self.watching and key not in self.known:
            keys = read_keys(self.animation.curves[key])
            self.room -= len(keys)
            self.skipped |= self.room < 0
            self.noted += [Original(*key, -_WHOLE, _WHOLE, keys, rest)] * (self.room >= 0)

    def succeeded(self) -> None:
        if not self.noted and not self.skipped:
            return
        owner, whole = self.animation.owner, {(each.path, each.index): each for each in self.noted}
        for earlier in _of_rows(owner):
            if (own := whole.get(key := (earlier.path, earlier.index))) is not None:
                start, stop = window(own.keys["co"][:, 0], earlier.first, earlier.last)
                keys = chained(own.keys[:start], earlier.keys, own.keys[max(start, stop) :])
                whole[key] = Original(*key, -_WHOLE, _WHOLE, keys, own.rest if earlier.rest is None else earlier.rest)
        record = record_of(owner)
        record.version, entry = VERSION, record.history.add()
        entry.action, entry.channels, entry.skipped = self.animation.action, json.dumps(list(whole)), self.skipped
        follow_renames(owner)
        entry.curves, entry.keys_held = (
            originals.pack_curves(list(whole.values())),
            int(np.sum([len(o.keys) for o in whole.values()])),
        )

"""One curve's keys while they are being changed.

Keys that replace as many others go straight into the curve. Any other change means rewriting all of it, so from then on
the keys are kept here and stored once, and many repairs cost no more than one pass.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import HUGE
from .keys import chained, read_keys, read_stretch, window, write_keys, write_stretch


class KeyBuffer:
    def __init__(self, curve: Any, points: Array) -> None:
        """`points` (keys, 2) holds the curve's times and values."""
        self.curve, self.points = curve, points.copy()
        self.sound = bool(np.abs(points).max(initial=0) < HUGE)  # a NaN key spoils automatic handles far away
        self._keys: Array | None = None  # all of them, once they are kept here
        self._is_stored = True
        self._changes: list[tuple[int, Array, Array]] = []

    def __len__(self) -> int:
        return len(self.points)

    def window(self, first: float, last: float) -> tuple[int, int]:
        """Return the start and stop of the keys between two times."""
        return window(self.points[:, 0], first, last)

    def read(self, start: int, stop: int) -> Array:
        if self._keys is None and (keys := read_stretch(self.curve, start, stop)) is not None:
            return keys
        return chained(self._all_keys()[start:stop])

    def replace(self, start: int, old: Array, new: Array) -> None:
        """Put new keys in place of the old ones that `read` gave from `start`."""
        self._changes.append((start, old, new))
        stop = start + len(old)
        if len(new) != len(old):
            self._keys = chained(self._all_keys()[:start], new, self._all_keys()[stop:])
            self.points, self._is_stored = self._keys["co"].copy(), False
            return
        self.points[start:stop] = new["co"]
        if self._keys is not None or not write_stretch(self.curve, start, new):
            self._all_keys()[start:stop] = new
            self._is_stored = False

    def undo(self) -> None:
        for start, old, new in self._changes[::-1]:
            self.replace(start, new, old)
        self.store()

    def store(self) -> None:
        if self._keys is not None and not self._is_stored:
            write_keys(self.curve, self._keys)
            self._is_stored = True

    def evaluate(self, time: float) -> float:
        """Return the curve's value, with the changes so far."""
        start, stop = self.window(time, time)
        if start < stop and not len(self.curve.modifiers):
            return float(self.points[start, 1])
        self.store()
        return float(self.curve.evaluate(time))

    def _all_keys(self) -> Array:
        if self._keys is None:
            self._keys = read_keys(self.curve)
        return self._keys

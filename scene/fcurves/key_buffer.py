"""One curve's keys while they are being changed.

Blender gives and takes keys either one by one or as a whole curve. A few keys in a long curve are quicker one by one.
Past that the curve is read whole, changed here, and stored once, so that many repairs cost no more than one pass.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import HUGE
from .keys import FIELDS, chained, read_keys, read_some, window, write_keys, write_some

_FEW = 0.1  # of a curve's keys


class KeyBuffer:
    def __init__(self, curve: Any, points: Array) -> None:
        """`points` (keys, 2) holds the curve's times and values."""
        self.curve, self.points = curve, points.copy()
        self.sound = bool(np.abs(points).max(initial=0) < HUGE)  # a NaN key spoils automatic handles far away
        self._allowance = _FEW * len(points)
        self._keys: Array | None = None
        self._stored: Array | None = None
        self._changes: list[tuple[int, Array, Array]] = []

    def __len__(self) -> int:
        return len(self.points)

    def window(self, first: float, last: float) -> tuple[int, int]:
        return window(self.points[:, 0], first, last)

    def read(self, start: int, stop: int) -> Array:
        self._allowance -= stop - start
        if self._keys is None and self._allowance > 0:
            return read_some(self.curve, start, stop)
        return chained(self._whole()[start:stop])

    def replace(self, start: int, old: Array, new: Array) -> None:
        """`old` is what `read` gave from `start`."""
        self._changes.append((start, old, new))
        stop = start + len(old)
        if len(new) != len(old):
            self._keys = chained(self._whole()[:start], new, self._whole()[stop:])
            self.points = self._keys["co"].copy()
            return
        self.points[start:stop] = new["co"]
        # Set one by one, an infinite value would be clamped.
        if self._keys is None and not any(np.isinf(new[name]).any() for name in FIELDS[:3]):
            write_some(self.curve, start, new, old)
        else:
            keys = self._whole()
            self._keys = chained(keys) if keys is self._stored else keys
            self._keys[start:stop] = new

    def undo(self) -> None:
        for start, old, new in self._changes[::-1]:
            self.replace(start, new, old)
        self.store()

    def store(self) -> None:
        if self._keys is not None and self._keys is not self._stored:
            write_keys(self.curve, self._keys, self._stored)
            self._stored = self._keys

    def evaluate(self, time: float) -> float:
        start, stop = self.window(time, time)
        if start < stop and not len(self.curve.modifiers):
            return float(self.points[start, 1])
        self.store()
        return float(self.curve.evaluate(time))

    def _whole(self) -> Array:
        if self._keys is None:
            self._keys = self._stored = read_keys(self.curve)
        return self._keys

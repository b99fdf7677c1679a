"""An AnimationCurve element as a `Curve`, and back.

Runs of keys share an attribute: flags, and four words that hold the slope that leaves the key, the slope that arrives
at the next, both handles' weights, and velocities. An automatic tangent's slope is not stored.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import without_nonsense
from ...motion.series import widen
from ..nodes.curve import CUBIC, LINEAR, STEP, STEP_NEXT, THIRD, Curve, Rewrite
from .element import Element

_CONSTANT, _LINEAR, _CUBIC = 0x2, 0x4, 0x8
_NEXT = _AUTO = 0x100
_TCB, _USER, _BROKEN = 0x200, 0x400, 0x800
_CLAMPED, _TIMELESS, _NO_OVERSHOOT = 0x1000, 0x2000, 0x4000
_WEIGHTED = (0x1000000, 0x2000000)
_FLAGS = np.array([_CONSTANT, _CONSTANT | _NEXT, _LINEAR | _USER, _CUBIC | _USER | _BROKEN])  # by mode
_PLAIN_WEIGHTS = 3333 << 16 | 3333  # in parts of 9999


class Keys:
    def __init__(self, element: Element, ticks: float, is_ascii: bool, version: int) -> None:
        self.element, self.ticks = element, ticks
        self._ascii, self._words_as_ints = is_ascii, is_ascii and version >= 7200

    @staticmethod
    def blank(*values: object) -> Element:
        """A new curve's element, to be filled by `write`."""
        arrays = ("KeyTime", "KeyValueFloat", "KeyAttrFlags", "KeyAttrDataFloat", "KeyAttrRefCount")
        children = [Element("Default", 0.0), Element("KeyVer", np.int32(4008)), *map(Element, arrays)]
        return Element("AnimationCurve", *values, children=children)

    def read(self) -> Curve | None:
        if not len(times := self._array("KeyTime")):
            return None
        curve = Curve.of(times.astype(float), _doubles(self._array("KeyValueFloat"))[:, None])
        flags, words = self._attributes(len(times))
        stepped = np.where(flags & _NEXT, STEP_NEXT, STEP)
        modes = np.select([flags & _CUBIC > 0, flags & _CONSTANT > 0], [CUBIC, stepped], LINEAR)
        if not (modes == CUBIC).any():
            return replace(curve, modes=modes) if (modes != LINEAR).any() else curve
        weights = np.column_stack([words[:, 2] & 0xFFFF, words[:, 2] >> 16 & 0xFFFF]) / 9999
        handles = np.where(flags[:, None] & _WEIGHTED, np.minimum(weights, 1), THIRD)
        stored = np.nan_to_num(without_nonsense(_doubles(words[:, :2].copy().view(np.float32)))) / self.ticks
        automatic, slopes = (modes == CUBIC) & _is_automatic(flags), _automatic_slopes(curve, flags, handles)
        leaving, arriving = (np.where(automatic, slopes, part) for part in (stored[:, 0], np.r_[0, stored[:-1, 1]]))
        return replace(curve, modes=modes, arriving=arriving[:, None], leaving=leaving[:, None], handles=handles)

    def write(self, rewrite: Rewrite) -> None:
        new, old, present = rewrite.curve, self.read(), self._array("KeyValueFloat")
        values = new.values[:, 0].copy()
        if self._ascii:  # as many digits as single precision needs
            values[rewrite.fresh] = values[rewrite.fresh].astype(np.float32).astype(str).astype(float)
        else:
            values = values.astype(present.dtype if present.dtype.kind == "f" and len(present) else np.float32)
        self.element.find("KeyValueFloat").set(values)
        grew = old is None or len(new.times) > len(old.times)
        flags, words = (part[rewrite.sources] for part in self._attributes(len(old.times) if old else 2))
        was = flags.copy(), words.copy()
        if grew:
            self.element.find("KeyTime").set(np.round(new.times).astype(np.int64))
        # An automatic tangent follows new values by itself, but a new neighbour would bend the motion beyond it.
        fixed = (new.modes == CUBIC) & (widen(rewrite.fresh, 1) if grew else rewrite.fresh & ~_is_automatic(flags))
        other_mode = new.modes != (old.modes[rewrite.sources] if old else LINEAR)
        weighted = ((new.handles != THIRD) * _WEIGHTED).sum(1)
        flags = np.where(fixed | other_mode, _FLAGS[new.modes] | weighted, flags & ~sum(_WEIGHTED) | flags & weighted)
        slopes = (np.column_stack([new.leaving, np.roll(new.arriving, -1, 0)]) * self.ticks).astype(np.float32)
        ahead = np.r_[(fixed | rewrite.fresh & ~_is_automatic(flags))[1:], False]
        for column, keys in enumerate((fixed, (new.modes == CUBIC) & (fixed | ahead))):
            words[keys, column] = slopes[keys, column].view(np.int32)
        words[fixed & (weighted == 0), 2:] = _PLAIN_WEIGHTS, 0
        if grew or ((flags != was[0]) & (other_mode | (new.modes == CUBIC))).any() or (words != was[1]).any():
            self._set_attributes(flags, words)

    def _array(self, name: str) -> Array:
        return np.asarray(self.element.find(name).value(np.empty(0, np.int32)))

    def _attributes(self, keys: int) -> tuple[Array, Array]:
        """Flags (keys,) and words (keys, 4), as 32-bit integers."""
        flags, data, counts = (self._array(f"KeyAttr{name}") for name in ("Flags", "DataFloat", "RefCount"))
        if not len(flags):
            return np.full(keys, _FLAGS[LINEAR]), np.tile(np.array([0, 0, _PLAIN_WEIGHTS, 0], np.int32), (keys, 1))
        as_ints = self._words_as_ints and data.dtype.kind == "i"
        words = (data.astype(np.int32) if as_ints else data.astype(np.float32).view(np.int32)).reshape(-1, 4)
        run = np.minimum(np.searchsorted(np.cumsum(counts), np.arange(keys), "right"), len(flags) - 1)
        return flags.astype(np.int64)[run], words[run]

    def _set_attributes(self, flags: Array, words: Array) -> None:
        starts = np.flatnonzero(np.r_[True, (flags[1:] != flags[:-1]) | (words[1:] != words[:-1]).any(1)])
        data = words[starts].ravel()
        self.element.find("KeyAttrFlags").set(flags[starts].astype(np.int32))
        self.element.find("KeyAttrDataFloat").set(data if self._words_as_ints else data.view(np.float32))
        self.element.find("KeyAttrRefCount").set(np.diff(starts, append=len(flags)).astype(np.int32))


def _doubles(values: Array) -> Array:
    """A signalling NaN, which numpy would warn of at every use, becomes a quiet one."""
    return np.where(np.isnan(values), np.float32("nan"), values).astype(float)


def _is_automatic(flags: Array) -> Array:
    return (flags & _USER == 0) | (flags & _TCB > 0)


def _automatic_slopes(curve: Curve, flags: Array, handles: Array) -> Array:
    """(keys,). Tension, continuity and bias are taken as zero."""
    if len(curve.times) < 2:
        return np.zeros(1)
    spans = np.maximum(np.diff(curve.times), 1)
    chords = np.nan_to_num(np.diff(without_nonsense(curve.values[:, 0]))) / spans
    (left, right), (earlier, later) = ((np.r_[part[0], part], np.r_[part, part[-1]]) for part in (chords, spans))
    slopes = (left * earlier + right * later) / (earlier + later)
    slopes = np.where(flags & _TIMELESS, slopes, (slopes + (left * later + right * earlier) / (earlier + later)) / 2)
    slopes[(flags & _CLAMPED > 0) & (left * right == 0)] = 0
    reach = np.maximum(np.column_stack([np.r_[THIRD, handles[:-1, 1]], handles[:, 0]]), 1e-4)
    most = np.where(left * right > 0, (np.abs(np.column_stack([left, right])) / reach).min(1), 0)
    most[[0, -1]] = 0
    return np.where(flags & _NO_OVERSHOOT, np.clip(slopes, -most, most), slopes)

"""An AnimationCurve element as a `Curve`, and back.

Each key has flags and four 32-bit words, which runs of equal keys share. What the words mean depends on the tangent:

    word 0  a user key's leaving slope, an automatic key's bias on its right, or a TCB key's tension
    word 1  the next key's arriving slope, or minus its bias on its left if it is automatic; a TCB key's continuity
    word 2  the weights of the two handles on the way to the next key; a TCB key's bias
    word 3  velocities, which only repeat what the weights and the biases say
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import without_nonsense
from ...motion.series import runs, widen
from ..nodes import extrapolation
from ..nodes.curve import CUBIC, LINEAR, STEP, STEP_NEXT, THIRD, Curve
from ..nodes.curve_edits import Rewrite
from ..nodes.extrapolation import Extrapolation
from .element import Element
from .tangents import automatic_slopes, tcb_slopes

_CONSTANT, _LINEAR, _CUBIC = 0x2, 0x4, 0x8
_NEXT, _TCB, _USER, _BROKEN = 0x100, 0x200, 0x400, 0x800
_WEIGHTED = (0x1000000, 0x2000000)  # the handle that leaves the key, and the one that arrives at the next
_FLAGS = np.array([_CONSTANT, _CONSTANT | _NEXT, _LINEAR | _USER, _CUBIC | _USER | _BROKEN])  # by mode
_WEIGHT_STEPS = 10_000
_PLAIN_WORDS = np.array([0, 0, 3333 << 16 | 3333, 0], np.int32)
_EXTRAPOLATIONS = {
    "K": extrapolation.SLOPE,
    "R": extrapolation.REPEAT,
    "A": extrapolation.REPEAT_WITH_OFFSET,
    "M": extrapolation.MIRROR,
}


class FbxCurve:
    """The keys of one AnimationCurve element, in a file that counts `ticks` to the second."""

    def __init__(self, element: Element, ticks: float, is_ascii: bool, version: int) -> None:
        self.element, self.ticks = element, ticks
        self._ascii, self._words_as_ints = is_ascii, is_ascii and version >= 7200

    @staticmethod
    def blank() -> list[Element]:
        """Return the children of a new curve's element, to be filled by `write` or `set_linear`."""
        arrays = ("KeyTime", "KeyValueFloat", "KeyAttrFlags", "KeyAttrDataFloat", "KeyAttrRefCount")
        return [Element("Default", 0.0), Element("KeyVer", np.int32(4008)), *map(Element, arrays)]

    def read(self) -> Curve | None:
        """Return the curve, or None if it has no keys."""
        if not len(times := self._array("KeyTime")):
            return None
        curve = Curve.of(times.astype(float), _doubles(self._array("KeyValueFloat"))[:, None])
        flags, words = self._attributes(len(times))
        modes = _modes(flags)
        if (modes != LINEAR).any():
            curve = replace(curve, modes=modes)
        if (modes == CUBIC).any() and len(times) > 1:
            curve = self._with_tangents(curve, flags, words)
        return replace(curve, before=self._extrapolation(curve, "Pre"), after=self._extrapolation(curve, "Post"))

    def set_linear(self, times: Array, values: Array) -> None:
        """Replace all keys with linear ones. `times` are in ticks."""
        self.element.find("KeyTime").set(np.round(times).astype(np.int64))
        self._set_values(values, np.ones(len(values), bool))
        self._set_attributes(np.full(len(times), _FLAGS[LINEAR]), np.tile(_PLAIN_WORDS, (len(times), 1)))

    def write(self, rewrite: Rewrite) -> None:
        """Store an edit of the curve that `read` returns. Keys keep their kind of tangent wherever they can."""
        new, count = rewrite.curve, len(self._array("KeyTime"))
        self._set_values(new.values[:, 0], rewrite.fresh)
        grew = len(new.times) > count
        if grew:
            self.element.find("KeyTime").set(np.round(new.times).astype(np.int64))
        flags, words = (part[rewrite.sources] for part in self._attributes(count or 2))
        explicit = _keys_to_make_explicit(rewrite, flags)
        if grew or explicit.any():
            self._set_attributes(*self._with_explicit_tangents(new, explicit, flags, words))

    def _with_tangents(self, curve: Curve, flags: Array, words: Array) -> Curve:
        """Return a curve of two keys or more with the slopes and handles that its attributes stand for."""
        seconds, values = (curve.times - curve.times[0]) / self.ticks, without_nonsense(curve.values[:, 0])
        numbers = np.nan_to_num(without_nonsense(_doubles(words[:, :3].copy().view(np.float32))))
        cubic, tcb = curve.modes == CUBIC, _is_tcb(flags)
        weights = np.column_stack([words[:, 2] & 0xFFFF, words[:, 2] >> 16 & 0xFFFF]) / _WEIGHT_STEPS
        handles = np.where((flags[:, None] & _WEIGHTED > 0) & cubic[:, None], np.minimum(weights, 1), THIRD)
        handles[tcb, 1] = THIRD

        leaving = numbers[:, 0]
        arriving = np.r_[0, np.where(cubic & ~tcb, numbers[:, 1], 0)[:-1]]
        if (automatic := _is_automatic(flags)).any():
            sides = np.array([np.r_[THIRD, handles[:-1, 1]], handles[:, 0]])
            slopes = automatic_slopes(seconds, values, flags, sides, np.array([-arriving, leaving]))
            arriving, leaving = np.where(automatic, slopes, (arriving, leaving))
        if tcb.any():
            arriving, leaving = np.where(tcb, tcb_slopes(seconds, values, *numbers.T), (arriving, leaving))
        per_tick = np.array([arriving, leaving])[..., None] / self.ticks
        return replace(curve, arriving=per_tick[0], leaving=per_tick[1], handles=handles)

    def _with_explicit_tangents(self, curve: Curve, chosen: Array, flags: Array, words: Array) -> tuple[Array, Array]:
        """Return flags and words in which the chosen keys state the curve's own modes, slopes and weights."""
        cubic = curve.modes == CUBIC
        weighted = ((curve.handles != THIRD) * _WEIGHTED).sum(1) * cubic
        new_flags = np.where(chosen, _FLAGS[curve.modes] | weighted, flags)
        new_words = np.where(chosen[:, None], _PLAIN_WORDS, words)
        weights = np.round(curve.handles * _WEIGHT_STEPS).astype(np.int32)
        slopes = np.column_stack([curve.leaving, np.roll(curve.arriving, -1, 0)]) * self.ticks
        slopes = slopes.astype(np.float32).view(np.int32)
        own = chosen & cubic
        new_words[own, 0] = slopes[own, 0]
        new_words[own, 2] = weights[own, 1] << 16 | weights[own, 0]
        # Word 1 is about the next key. If that one stays automatic, it is a bias, and must keep its value.
        before_automatic = np.r_[_is_automatic(new_flags)[1:], False]
        bias_kept = own & before_automatic & ~_is_tcb(flags)
        new_words[bias_kept, 1] = words[bias_kept, 1]
        stated = cubic & ~before_automatic & ~_is_tcb(new_flags) & (chosen | np.r_[chosen[1:], False])
        new_words[stated, 1] = slopes[stated, 1]
        return new_flags, new_words

    def _extrapolation(self, curve: Curve, side: str) -> Extrapolation:
        element = self.element.find(f"{side}-Extrapolation")
        letter = element.find("Type").value("C")
        mode = _EXTRAPOLATIONS.get(letter if isinstance(letter, str) else chr(letter))
        if mode is None or len(curve.times) < 2:
            return Extrapolation()
        repeats = int(element.find("Repetition").value(-1))
        slope = _end_slope(curve, side == "Pre") if mode == extrapolation.SLOPE else 0.0
        return Extrapolation(mode, np.inf if repeats < 0 else repeats, slope)

    def _array(self, name: str) -> Array:
        return np.asarray(self.element.find(name).value(np.empty(0, np.int32)))

    def _set_values(self, values: Array, fresh: Array) -> None:
        present = self._array("KeyValueFloat")
        if self._ascii:  # new values get as many digits as single precision needs
            values = values.copy()
            values[fresh] = values[fresh].astype(np.float32).astype(str).astype(float)
        else:
            values = values.astype(present.dtype if present.dtype.kind == "f" and len(present) else np.float32)
        self.element.find("KeyValueFloat").set(values)

    def _attributes(self, keys: int) -> tuple[Array, Array]:
        """Return the flags (keys,) and the words (keys, 4), as integers."""
        flags, data, counts = (self._array(f"KeyAttr{name}") for name in ("Flags", "DataFloat", "RefCount"))
        if not len(flags):
            return np.full(keys, _FLAGS[LINEAR]), np.tile(_PLAIN_WORDS, (keys, 1))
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


def _keys_to_make_explicit(rewrite: Rewrite, flags: Array) -> Array:
    """Return a mask of the keys whose old `flags` and words would no longer play the edited curve."""
    cubic, tcb = rewrite.curve.modes == CUBIC, _is_tcb(flags)
    computed = tcb | _is_automatic(flags)
    chosen = (rewrite.curve.modes != _modes(flags)) | (cubic & (rewrite.added | rewrite.fresh & ~computed))
    # A computed tangent follows its neighbours' new values. That is welcome, unless it bends the way to other rows.
    shows = rewrite.spans_rows | np.r_[False, rewrite.spans_rows[:-1]]
    chosen |= cubic & widen(rewrite.fresh, 1) & (shows | widen(rewrite.added, 1))
    # A TCB key has no word for the slope at the next key, so those that lead up to an explicit key become explicit.
    for start, stop in runs(tcb & ~chosen):
        chosen[start:stop] = chosen[stop : stop + 1].any()
    return chosen


def _end_slope(curve: Curve, first: bool) -> float:
    """Return the slope, per tick, on the inner side of the first or the last key."""
    key = 0 if first else len(curve.times) - 2
    if curve.modes[key] == CUBIC:
        return float(curve.leaving[0, 0] if first else curve.arriving[-1, 0])
    rise = np.nan_to_num(np.diff(without_nonsense(curve.values[key : key + 2, 0]))[0])
    return float(rise / max(curve.times[key + 1] - curve.times[key], 1)) if curve.modes[key] == LINEAR else 0.0


def _doubles(values: Array) -> Array:
    """Return the values in double precision. A signalling NaN, which numpy would warn of, becomes a quiet one."""
    return np.where(np.isnan(values), np.float32("nan"), values).astype(float)


def _modes(flags: Array) -> Array:
    stepped = np.where(flags & _NEXT, STEP_NEXT, STEP)
    return np.select([flags & _CONSTANT > 0, flags & _CUBIC > 0], [stepped, CUBIC], LINEAR)


def _is_tcb(flags: Array) -> Array:
    return flags & (_CONSTANT | _CUBIC | _TCB) == _CUBIC | _TCB


def _is_automatic(flags: Array) -> Array:
    return flags & (_CONSTANT | _CUBIC | _TCB | _USER) == _CUBIC

"""The times at which a take is sampled, which neither format states: they are read from its keys."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import check_size

_COMMON_RATES = (24, 30, 25, 60, 50, 48, 120, 24 / 1.001, 30 / 1.001, 60 / 1.001)
_COARSEST_CAPTURE = 8.0  # frames between keys; wider than this is hand animation
_FEWEST_CAPTURED = 24  # keys
_SAME_TIME = 0.02  # of a step


@dataclass(frozen=True)
class Timebase:
    """How a file counts time."""

    ticks: float  # in a second
    rate: float | None  # frames a second, if the file says
    zero: float  # the number of the frame at time 0
    rounding: float = 0.0  # of a stored time, as a share of it


@dataclass(frozen=True, eq=False)
class SampleTimes:
    times: Array  # (rows,), in ticks
    frames: Array  # (rows,)
    rate: float  # rows a second
    slack: float  # ticks within which two times are one

    def keys_on_rows(self, keys: Array) -> tuple[Array, Array]:
        """Return, for each row, whether one of these rising key times is on it, and the index of that key."""
        if not len(keys):
            return np.zeros(len(self.times), bool), np.zeros(len(self.times), int)
        nearest = np.minimum(np.searchsorted(keys, self.times - self.slack), len(keys) - 1)
        return np.abs(keys[nearest] - self.times) <= self.slack, nearest


def clock_for(
    keys: list[Array], base: Timebase, bones: int, curved: bool = False, on_frames: bool = False
) -> SampleTimes:
    """Return the capture's own samples where the curves' key times show them, and otherwise whole frames.

    `curved` says that tangents shape the motion between keys. The frames between such keys are then samples too.
    `on_frames` asks for whole frames in any case.
    """
    every = np.unique(np.concatenate(list({id(times): times for times in keys}.values())))
    rounding = base.rounding * np.abs(every).max()
    rate = base.rate or _rate_of(every / base.ticks, rounding / base.ticks)
    frame = base.ticks / rate
    captured = next((times for times in (every, max(keys, key=len)) if _is_capture(times, frame)), None)
    if captured is None or on_frames or (curved and base.rate and np.median(np.diff(captured)) > 1.5 * frame):
        first, last = np.floor(every[0] / frame + _SAME_TIME), np.ceil(every[-1] / frame - _SAME_TIME)
        check_size(int(min(last - first + 1, 1e15)), bones)
        times, step = frame * np.arange(first, max(first, last) + 1), frame
    else:
        times, step = _with_skipped(captured, every[0], every[-1], bones)
        step = base.ticks / _standard_rate(base.ticks / step, 1e-5 + 2 * rounding / (captured[-1] - captured[0]))
        frame = frame if base.rate else step
    frames = base.zero + times / frame
    whole = np.round(frames)
    if np.abs(frames - whole).max() < _SAME_TIME + rounding / frame and (np.diff(whole) > 0).all():
        frames = whole
    return SampleTimes(times, frames, base.ticks / step, min(_SAME_TIME * step + rounding, 0.2 * step))


def _is_capture(times: Array, frame: float) -> bool:
    """Return whether keys are dense and about evenly spaced, though a tracker's clock may waver or skip."""
    if len(times) < 3:
        return False
    gaps = np.diff(times)
    usual = np.median(gaps)
    dense = usual < 1.01 * frame or (usual <= _COARSEST_CAPTURE * frame and len(times) >= _FEWEST_CAPTURED)
    return bool(dense and gaps.min() > 0.55 * usual and np.mean(np.abs(gaps / usual - 1) < 0.35) > 0.7)


def _with_skipped(samples: Array, first: float, last: float, bones: int) -> tuple[Array, float]:
    """Return the samples' times from `first` to `last`, with the skipped ones put back, and the mean step."""
    gaps = np.diff(samples)
    usual = gaps[gaps < 1.5 * np.median(gaps)].mean()
    check_size(int(min((last - first) / usual, 1e15)), bones)
    rows = np.r_[0, np.cumsum(np.maximum(np.round(gaps / usual), 1))]
    step = (samples[-1] - samples[0]) / rows[-1]
    before, after = (np.arange(1, round(span / step) + 1) * step for span in (samples[0] - first, last - samples[-1]))
    return np.r_[
        samples[0] - before[::-1], np.interp(np.arange(rows[-1] + 1), rows, samples), samples[-1] + after
    ], step


def _rate_of(seconds: Array, rounding: float) -> float:
    """Return the first common rate on whose frames the keys lie, or else a rate that is as dense as they are."""
    for rate in _COMMON_RATES:
        if np.mean(np.abs(seconds * rate - np.round(seconds * rate)) < _SAME_TIME + rounding * rate) > 0.9:
            return rate
    return float(np.clip(np.floor((len(seconds) - 1) / max(np.ptp(seconds), 1e-3) + 0.01), 30, 240))


def _standard_rate(rate: float, tolerance: float) -> float:
    """Return the whole or NTSC rate that a measured one stands for."""
    return next((near for near in (round(rate), round(rate * 1.001) / 1.001) if abs(near / rate - 1) < tolerance), rate)

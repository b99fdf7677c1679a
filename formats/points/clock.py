"""Which frame each row of a table is, from its frame numbers, its times or its place."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import HUGE
from ..text import LineError


@dataclass(frozen=True, eq=False)
class Clock:
    rows: Array  # (table rows,): the recording's row for each
    first_frame: int = 1
    rate: float | None = None
    start: float | None = None
    uneven: bool = False  # whether a start and a rate fail to give the times
    warnings: list[str] = field(default_factory=list)


def read_clock(lines: Array, frames: Array | None, times: Array | None, rate: float | None, in_seconds: bool) -> Clock:
    """`lines`, `frames` and `times` are (table rows,). Rows that share a frame, as a long table's do, come as one."""
    warnings, first_frame = [], 1
    if times is not None and not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        warnings += ["The times are not all numbers that rise from row to row, so they are not used."] * bool(
            np.isfinite(times).any()
        )
        times = None
    if frames is not None:
        if (broken := ~(np.abs(frames) < HUGE) | (frames != np.round(frames))).any():
            raise LineError(lines[broken.argmax()] + 1, "the row has no whole frame number")
        if (backwards := np.diff(frames) <= 0).any():
            row = backwards.argmax() + 1
            raise LineError(lines[row] + 1, f"frame {frames[row]:.0f} comes after frame {frames[row - 1]:.0f}")
        rows, first_frame = (frames - frames[0]).astype(int), int(frames[0])
        if len(rows) > 3 and (stride := np.gcd.reduce(rows)) > 1:
            rows //= stride
            warnings.append(f"The frame numbers rise in steps of {stride}, and each step is counted as one frame.")
    elif times is not None and len(times) > 1:
        steps = np.diff(times)
        usual = 1 / rate if rate and in_seconds else np.median(steps)
        # A late frame is made up for by an early one, which a lost frame is not.
        late = np.minimum(np.r_[steps[1:], usual], np.r_[usual, steps[:-1]]).clip(None, usual) - usual
        rows = np.r_[0, np.cumsum(np.clip(np.round((steps + late) / usual - 0.1), 1, HUGE))].astype(int)
    else:
        rows = np.arange(len(lines))
    if times is None or not in_seconds:
        return Clock(rows, first_frame, rate, None, False, warnings)
    if rows[-1]:
        shown = _rounded(rows[-1] / (times[-1] - times[0]), rows, times)
        if rate is None and shown < 1:  # milliseconds, most likely
            warnings.append("The times are too far apart to be seconds, so they give no rate.")
            return Clock(rows, first_frame, None, None, True, warnings)
        if rate and abs(rows[-1] / rate - rows[-1] / shown) > 1 / shown:
            warnings.append(f"The header gives {rate:g} frames a second, and is believed; the times give {shown:g}.")
        rate = rate or shown
    uneven = bool(rate and np.abs(times - times[0] - rows / rate).max() > 0.1 / rate)
    return Clock(rows, first_frame, rate, float(times[0]), uneven, warnings)


def _rounded(rate: float, rows: Array, times: Array) -> float:
    """The roundest rate that explains the times as well, since they were rounded themselves."""

    def miss(candidate: float) -> float:
        return float(np.ptp(times - rows / candidate))

    rounder = (round(rate, digits) for digits in range(4))
    return float(next((each for each in rounder if each and miss(each) <= 1.5 * miss(rate) + 1e-9), rate))

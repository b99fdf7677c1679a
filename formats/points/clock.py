"""Which frame each row of a table is, from its frame numbers, its times or its place."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import HUGE

# A table may skip this many frames, and this many more for each of its rows. Memory then stays in step with its size.
_MOST_SKIPPED, _MOST_SKIPPED_PER_ROW = 1000, 10
_LONG_JUMP = 100  # frames; a jump is long if it is also longer than the table


@dataclass(frozen=True, eq=False)
class RowFrames:
    rows: Array  # (table rows,): the recording's row for each
    first_frame: int = 1
    rate: float | None = None
    start: float | None = None  # in seconds
    uneven: bool = False  # whether a start and a rate fail to give the times
    warnings: list[str] = field(default_factory=list)


def read_clock(
    lines: Array, frames: Array | None, times: Array | None, rate: float | None, in_seconds: bool
) -> RowFrames:
    """Return the place in time of each row, with a warning for all that is guessed.

    `lines`, `frames` and `times` are (table rows,), with NaN for a cell that is no number. Rows that share a frame, as
    a long table's do, come as one.
    """
    warnings: list[str] = []
    if times is not None and not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
        if np.isfinite(times).any():
            warnings.append("The times are not all numbers that rise from row to row, so they are not used.")
        times = None
    in_order = np.zeros(len(lines), bool) if frames is None else rows_in_order(frames)
    if frames is not None and len(misfits := lines[~in_order]):
        others = f", nor in {len(misfits) - 1} more" if len(misfits) > 1 else ""
        warnings.append(
            f"line {misfits[0] + 1}: no frame number follows on from the last in this row{others}. "
            "Each such row is taken for the next frame."
        )
    if frames is not None and in_order.any():
        skips = _skips_by_number(frames, in_order, warnings)
    elif times is not None and len(times) > 1:
        skips = _skips_by_time(times, rate if in_seconds else None)
    else:
        skips = np.zeros(len(lines))
    believed = _believable(skips, lines, warnings)
    rows = np.arange(len(lines)) + np.cumsum(believed).astype(int)
    first_frame = 1
    if frames is not None and in_order.any():
        mistyped_start = len(lines) > 1 and believed[1] != skips[1]
        anchor = 1 if mistyped_start else in_order.argmax()
        first_frame = round(frames[anchor]) - int(rows[anchor])
    if times is None or not in_seconds:
        return RowFrames(rows, first_frame, rate, None, False, warnings)
    return _with_times(rows, first_frame, times, rate, warnings)


def rows_in_order(frames: Array) -> Array:
    """Return a mask of the rows whose number is above the one before, and is no lone outlier between its neighbours."""
    usable = np.abs(frames) < HUGE
    before, own, after = frames[:-2], frames[1:-1], frames[2:]
    usable[1:-1] &= ~((before < after) & ((own <= before) | (own > after)))
    if len(frames) > 2 and frames[1] < frames[2] < frames[0]:
        usable[0] = False
    numbers = frames[usable]
    usable[usable] = np.r_[True, numbers[1:] > numbers[:-1]][: len(numbers)]
    return usable


def _skips_by_number(frames: Array, in_order: Array, warnings: list[str]) -> Array:
    """Return how many frames are left out before each row."""
    rows = np.flatnonzero(in_order)
    rises, distances = np.diff(frames[rows]), np.diff(rows)
    stride = _stride(rises[distances == 1])
    if stride != 1:
        warnings.append(f"The frame numbers rise in steps of {stride:g}, and each step is counted as one frame.")
    skips = np.zeros(len(frames))
    skips[rows[1:]] = np.maximum(np.round(rises / stride) - distances, 0)
    return skips


def _stride(rises: Array) -> float:
    """Return what the numbers rise by from one frame to the next."""
    if (rises != np.round(rises)).any():
        return float(np.median(rises))
    ordinary = rises[rises <= _LONG_JUMP * rises.min(initial=HUGE)]
    return float(np.gcd.reduce(ordinary.astype(int))) if len(ordinary) > 2 else 1.0


def _skips_by_time(times: Array, rate: float | None) -> Array:
    """Return how many frames are left out before each row."""
    intervals = np.diff(times)
    usual = 1 / rate if rate else np.median(intervals)
    # A late frame is made up for by an early one, which a lost frame is not.
    early = np.minimum(np.r_[intervals[1:], usual], np.r_[usual, intervals[:-1]]).clip(None, usual) - usual
    return np.r_[0, np.clip(np.round((intervals + early) / usual - 0.1), 1, HUGE) - 1]


def _believable(skips: Array, lines: Array, warnings: list[str]) -> Array:
    """Return the skips without those that look like typing mistakes. Every long jump gets a warning."""
    long = skips > max(len(skips), _LONG_JUMP)
    mistyped = long & np.isin(np.arange(len(skips)), (1, len(skips) - 1))  # only the first or last row lies apart
    allowed = _MOST_SKIPPED + _MOST_SKIPPED_PER_ROW * len(skips)
    shortest_first = np.argsort(skips * ~mistyped, kind="stable")
    mistyped[shortest_first] |= np.cumsum((skips * ~mistyped)[shortest_first]) > allowed
    for jumps, outcome in ((mistyped, "a mistake, and the row for the next frame"), (long & ~mistyped, "a gap")):
        if jumps.any():
            row = jumps.argmax()
            others = f" So are {jumps.sum() - 1} more." if jumps.sum() > 1 else ""
            warnings.append(
                f"line {lines[row] + 1}: the clock jumps by {skips[row] + 1:,.0f} frames, which is taken for {outcome}."
                + others
            )
    return skips * ~mistyped


def _with_times(rows: Array, first_frame: int, times: Array, rate: float | None, warnings: list[str]) -> RowFrames:
    """Return the clock with the start and, unless the header gives one, the rate that the times show."""
    if rows[-1]:
        shown = _rounded(rows[-1] / (times[-1] - times[0]), rows, times)
        if rate is None and shown < 1:  # milliseconds, most likely
            warnings.append("The times are too far apart to be seconds, so they give no rate.")
            return RowFrames(rows, first_frame, None, None, True, warnings)
        if rate and abs(rows[-1] / rate - rows[-1] / shown) > 1 / shown:
            warnings.append(f"The header gives {rate:g} frames a second, and is believed; the times give {shown:g}.")
        rate = rate or shown
    uneven = bool(rate and np.abs(times - times[0] - rows / rate).max() > 0.1 / rate)
    return RowFrames(rows, first_frame, rate, float(times[0]), uneven, warnings)


def _rounded(rate: float, rows: Array, times: Array) -> float:
    """Return the roundest rate that explains the times as well, since they were rounded themselves."""

    def miss(candidate: float) -> float:
        return float(np.ptp(times - rows / candidate))

    rounder = (round(rate, digits) for digits in range(4))
    return float(next((each for each in rounder if each and miss(each) <= 1.5 * miss(rate) + 1e-9), rate))

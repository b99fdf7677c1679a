"""The MOTION part of a BVH file."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array
from ..motion.limits import check_size, without_nonsense
from .text import LineError, to_number

FRAME_COUNT = re.compile(r"(\s*frames\s*:?\s*)(\d{1,30})\b", re.IGNORECASE | re.ASCII)
_FRAME_TIME = re.compile(r"\s*frame\s*time\s*:?\s*(\S+)\s*$", re.IGNORECASE)
_MOST_SHORT_ROWS = 0.2  # beyond this share, the header is what is wrong


@dataclass
class Motion:
    values: Array  # (frames, columns), NaN where missing
    frame_time: float  # seconds
    count_line: int  # the index of the line that gives the frame count
    row_lines: list[int]  # the index of each frame's line
    warnings: list[str]


def parse_motion(lines: list[str], start: int, width: int, bones: int) -> Motion:
    """`start` is the index of the line after MOTION."""
    used = [index for index in range(start, len(lines)) if lines[index].strip(" \t\r\n\x00\x1a")]
    if not used or not (count := FRAME_COUNT.match(lines[used[0]])):
        raise LineError(used[0] + 1 if used else start, "a line such as 'Frames: 120' must follow MOTION")
    frame_time = _frame_time(lines[used[1]]) if len(used) > 1 else None
    if frame_time is None:
        raise LineError(used[:2][-1] + 1, "a line such as 'Frame Time: 0.0333' must follow the frame count")
    row_lines = used[2:]
    if not row_lines:
        raise LineError(used[1] + 1, f"the header promises {count[2]} frames, but no rows of motion follow")
    check_size(len(row_lines), bones)
    values, warnings = _rows(lines, row_lines, width)
    if int(count[2]) != len(values):
        warnings.append(f"line {used[0] + 1}: the header says {count[2]} frames, but {len(values)} rows follow.")
    return Motion(without_nonsense(values), frame_time, used[0], row_lines, warnings)


def _frame_time(line: str) -> float | None:
    match = _FRAME_TIME.match(line)
    try:
        seconds = float(match[1].replace(",", ".")) if match else 0.0
    except ValueError:
        return None
    return seconds if 1e-6 <= seconds <= 1e3 else None


def _rows(lines: list[str], row_lines: list[int], width: int) -> tuple[Array, list[str]]:
    try:
        values = np.loadtxt((lines[index] for index in row_lines), ndmin=2, comments=None)
        if values.shape == (len(row_lines), width):
            return values, []
    except ValueError:
        pass  # some row is unusual; going row by row will read it or name it
    counts = np.array([len(lines[index].split()) for index in row_lines])
    short = np.flatnonzero(counts < width)
    if (counts > width).any() or len(short) > max(_MOST_SHORT_ROWS * len(counts), len(counts) > 1):
        row = int(np.argmax(counts > width)) if (counts > width).any() else short[0]
        raise LineError(row_lines[row] + 1, f"the row has {counts[row]} values, but the header has {width} channels")
    values = np.full((len(row_lines), width), np.nan)
    for row in np.flatnonzero(counts == width):
        values[row] = [to_number(word, row_lines[row] + 1) for word in lines[row_lines[row]].split()]
    if not len(short):
        return values, []
    others = f", as are {len(short) - 1} more" if len(short) > 1 else ""
    return values, [f"line {row_lines[short[0]] + 1}: the row is short, so it is read as a gap{others}."]

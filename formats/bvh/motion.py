"""The MOTION part of a BVH file."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import check_size, without_nonsense
from ..spooled_lines import SpooledLines
from ..text import LineError, to_number

FRAME_COUNT = re.compile(r"(\s*frames\s*:?\s*)(\d{1,30})\b", re.IGNORECASE | re.ASCII)
_FRAME_TIME = re.compile(r"\s*frame\s*time\s*:?\s*(\S+)\s*$", re.IGNORECASE)
_MOST_SHORT_ROWS = 0.2  # beyond this share, the header is what is wrong


class Motion:
    """Rows stay text, and are parsed when they are asked for: an hour's numbers would take a gigabyte more."""

    def __init__(self, lines: list[str] | SpooledLines, start: int, width: int, bones: int) -> None:
        """`start` is the index of the line after MOTION."""
        used = [index for index in range(start, len(lines)) if lines[index].strip(" \t\r\n\x00\x1a")]
        if not used or not (count := FRAME_COUNT.match(lines[used[0]])):
            raise LineError(used[0] + 1 if used else start, "a line such as 'Frames: 120' must follow MOTION")
        frame_time = _frame_time(lines[used[1]]) if len(used) > 1 else None
        if frame_time is None:
            raise LineError(used[:2][-1] + 1, "a line such as 'Frame Time: 0.0333' must follow the frame count")
        if len(used) < 3:
            raise LineError(used[1] + 1, f"the header promises {count[2]} frames, but no rows of motion follow")
        check_size(len(used) - 2, bones)
        self.lines, self.width, self.frame_time = lines, width, frame_time  # in seconds
        self.count_line, self.row_lines = used[0], used[2:]  # indices into the lines
        self._promised = int(count[2])
        self._short: set[int] = set()

    def __len__(self) -> int:
        return len(self.row_lines)

    @property
    def warnings(self) -> list[str]:
        """The warnings about the rows that have been read so far."""
        warnings = []
        if self._short:
            others = f", as are {len(self._short) - 1} more" if len(self._short) > 1 else ""
            warnings.append(f"line {min(self._short) + 1}: the row is short, so it is read as a gap{others}.")
        if self._promised != len(self):
            warnings.append(
                f"line {self.count_line + 1}: the header says {self._promised} frames, but {len(self)} rows follow."
            )
        return warnings

    def values(self, rows: slice = slice(None)) -> Array:
        """Return the numbers of these rows as (rows, columns), with NaN for the missing."""
        indices = self.row_lines[rows]
        with suppress(ValueError):  # some row is unusual; going row by row will read it or name it
            values = np.loadtxt((self.lines[index] for index in indices), ndmin=2, comments=None)
            if values.shape == (len(indices), self.width):
                return without_nonsense(values)
        values = np.full((len(indices), self.width), np.nan)
        for row, index in enumerate(indices):
            words = self.lines[index].split()
            if len(words) > self.width:
                raise self._misfit(index)
            if len(words) == self.width:
                values[row] = [to_number(word, index + 1) for word in words]
                continue
            self._short.add(index)
            if len(self._short) > max(_MOST_SHORT_ROWS * len(self), len(self) > 1):
                raise self._misfit(min(self._short))
        return without_nonsense(values)

    def _misfit(self, index: int) -> LineError:
        count = len(self.lines[index].split())
        return LineError(index + 1, f"the row has {count} values, but the header has {self.width} channels")


def _frame_time(line: str) -> float | None:
    match = _FRAME_TIME.match(line)
    try:
        seconds = float(match[1].replace(",", ".")) if match else 0.0
    except ValueError:
        return None
    return seconds if 1e-6 <= seconds <= 1e3 else None

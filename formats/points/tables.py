"""Keypoints as text. A table keeps its lines, so that saving it rewrites only the cells of points that changed."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...common.wording import count, listing
from ...errors import BonesetterError
from ...keypoints.recording import Recording, plain
from ...motion.arrays import Array
from ...motion.input_limits import check_size
from ..encoding import Encoding
from ..files import write_lines
from ..text import LineError, to_number
from .clock import RowFrames, read_clock, rows_in_order
from .layouts import BLANKS, Sheet, TableLayout, recognise, trc
from .source import PointFile

_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # as 1,360 is
_MOST_DECIMALS = 9


def parse_csv(text: str) -> Recording:
    return Table(*recognise(text.splitlines(True))).source().recording


def parse_trc(text: str) -> Recording:
    return Table(*trc(text.splitlines(True))).source().recording


class Table:
    """A table of points, with the lines that it was read from."""

    def __init__(self, sheet: Sheet, layout: TableLayout, encoding: Encoding | None = None) -> None:
        self.sheet, self.layout, self.encoding = sheet, layout, encoding or Encoding()
        self.warnings: list[str] = []
        self.lines = self._data_lines()
        self.is_cut_short = self._is_cut_short()
        check_size(len(self.lines) if layout.point is None else 1, len(layout.columns))
        self.axes = np.array([[own[axis] for axis in "xyz"] for own in layout.columns.values()], int)
        qualities = [own.get(key, -1) for key in ("score", "error") for own in layout.columns.values()]
        values = self._numbers([*self.axes.ravel().tolist(), *qualities]).reshape(len(self.lines), 5, -1)
        # (table rows, points in a row, 5): x, y, z, score and error.
        self.values = np.dstack([values[:, :3].reshape(len(values), -1, 3), values[:, 3:].swapaxes(1, 2)])
        self._refuse_thousands_separators()
        self.frames = None if layout.frame is None else self._clock_column(layout.frame)
        self.times = None if layout.time is None else self._clock_column(layout.time)
        self.names, self.points = self._points()
        self.clock, self.rows, self._firsts = self._clock()
        self.length = int(self.rows.max()) + 1
        check_size(self.length, len(self.names))

    def source(self) -> PointFile:
        layout, clock = self.layout, self.clock
        values = np.full((self.length, len(self.names), 5), np.nan)
        values[self.rows[:, None], self.points] = self.values
        recording = Recording.of(self.names, values[..., :3], values[..., 3], clock.rate, layout.unit)
        errors = np.nan_to_num(values[..., 4], nan=0, posinf=0, neginf=0)
        if len(known := errors[(errors > 0) & (errors < 1e9)]):  # one far above the usual lowers the weight
            recording.confidence[:] /= 1 + np.clip(errors / (4 * np.median(known) + 1e-9), 0, 10) ** 2
        recording = replace(recording, first_frame=clock.first_frame + layout.base, start=clock.start, up=layout.up)

        used = {*self.axes.ravel().tolist(), layout.frame, layout.point, *layout.constants}
        used |= {layout.time} if clock.start is not None else set()
        others = [name for column, name in enumerate(layout.headings) if column not in used and name != "fnum"]
        others = list(dict.fromkeys(filter(None, others)))
        extras = list(layout.extras)
        if others:
            extras.append(f"the columns {listing(others, 4)}")
        if clock.uneven and clock.start is not None:
            extras.append("the unevenness of the times")
        warnings = self.warnings + clock.warnings
        if empty := [line for line in self.lines.tolist() if self.sheet.is_empty(line)]:
            warnings.append(f"Taken for lost frames: {count(len(empty), 'empty row')}, from line {empty[0] + 1}.")
        if (layout.frame, layout.time) == (None, None) and len(lone := np.flatnonzero(np.diff(self.lines) > 1)):
            warnings.append(
                f"Not taken for frames: {count(len(lone), 'blank line')}, from line {self.lines[lone[0]] + 2}."
            )
        if self.is_cut_short:
            warnings.append(f"line {self.lines[-1] + 1}: the last row is cut short, so what it lacks is a gap.")
        if layout.count and (stated := self._stated_count()) > len(clock.rows):
            warnings.append(f"The header counts {stated} frames, but the file holds {len(clock.rows)}.")
        return PointFile(recording, self.save, extras, warnings)

    def save(self, path: Path, points: Array, changed: Array) -> None:
        """Write the table with the `changed` (frames, points) points replaced, and rows added for those it skipped."""
        lines, layout = list(self.sheet.lines), self.layout
        ending = re.sub(r"[^\r\n]", "", lines[layout.top - 1]) or "\n"
        to_text = _NumberFormat(self.values[..., :3], self._uses_commas, self.sheet.delimiter, layout.blank)

        def fill(cells: list[str], row: int, columns: Array, slots: Array) -> list[str]:
            cells += [""] * (self.axes.max() + 1 - len(cells))
            for axes, point in zip(self.axes[slots].tolist(), points[row, columns].tolist()):
                for column, value in zip(axes, point):
                    cells[column] = to_text(value)
            return cells

        for index in np.flatnonzero(changed[self.rows[:, None], self.points].any(1)):
            line, row, columns = self.lines[index], self.rows[index], self.points[index]
            slots = np.flatnonzero(changed[row, columns])
            cells = self._raw(line) if not self.sheet.is_empty(line) else self._new_row(row, index)
            tail = lines[line][len(lines[line].rstrip("\r\n")) :]
            lines[line] = self.sheet.delimiter.join(fill(cells, row, columns[slots], slots)) + tail

        # A frame, or in a long table a point, that had no row gets one after the last row before it.
        absent, added = changed.copy(), 0
        absent[self.rows[:, None], self.points] = False
        order, examples = np.argsort(self.rows, kind="stable"), np.unique(self.points[:, 0], return_index=True)[1]
        rising = self.rows[order]
        for row in np.flatnonzero(absent.any(1)):
            line = self.lines[order[np.searchsorted(rising, row, "right") - 1]]
            for columns in [self.points[0]] if layout.point is None else np.flatnonzero(absent[row])[:, None]:
                cells = fill(self._new_row(row, examples[columns[0]]), row, columns, np.arange(len(columns)))
                new = self.sheet.delimiter.join(cells)
                lines[line] += new + ending if lines[line].endswith(("\n", "\r")) else ending + new
                added += 1
        if added and layout.count:
            (line, column), cells = layout.count, self._raw(layout.count[0])
            cells[column : column + 1] = [str(len(self.lines) + added)]
            lines[line] = self.sheet.delimiter.join(cells) + ending
        write_lines(path, lines, self.encoding)

    def _data_lines(self) -> Array:
        """Return the indices of the lines that stand for frames."""
        sheet, layout = self.sheet, self.layout
        every = range(layout.top, layout.bottom or len(sheet.lines))
        filled = np.array([line for line in every if not sheet.is_empty(line)], int)
        if layout.frame is not None:
            numbered = np.array([re.search(r"\d", sheet.lines[line]) is not None for line in filled], bool)
            if len(remarks := filled[~numbered]):
                self.warnings.append(
                    f"Not taken for frames: {count(len(remarks), 'row')} of text, from line {remarks[0] + 1}."
                )
            filled = filled[numbered]
        if not len(filled):
            raise BonesetterError(f"line {layout.top}: no rows follow the header.")
        if layout.frame is not None or (
            layout.time is not None and np.isfinite(self._clock_column(layout.time, filled)).all()
        ):
            return filled
        # With nothing else to tell the time, an empty row is a frame. A lone blank line only spaces the rows out.
        rows = np.arange(layout.top, filled[-1] + 1)
        blank = np.array([False, *(not sheet.lines[line].strip("\r\n ") for line in rows), False])
        return rows[~blank[1:-1] | ((blank[:-2] | blank[2:]) & (rows > filled[0]))]

    def _numbers(self, columns: Sequence[int]) -> Array:
        """Return these columns as (table rows, columns), with NaN for an empty or absent cell and for column -1."""
        values, width = np.full((len(self.lines), len(columns)), np.nan), len(self.layout.headings)
        wanted = np.array(columns) >= 0
        present = [column for column in columns if column >= 0]
        for index, line in enumerate(self.lines.tolist()):
            cells = self.sheet.cells(line)
            if not self.layout.ragged and any(cell.strip() for cell in cells[width:]):
                hint = " (with decimal commas, part the columns by semicolons)" if self.sheet.delimiter == "," else ""
                raise LineError(line + 1, f"the row has {len(cells)} cells, but the header has {width}{hint}")
            if self.is_cut_short and line == self.lines[-1] and not self.sheet.lines[line].endswith(("\r", "\n")):
                cells.pop()  # the file may end in the middle of this number
            cells += [""] * (width - len(cells))
            try:
                values[index, wanted] = [float(cells[column] or "nan") for column in present]
            except ValueError:
                words = [cells[column].strip() for column in present]
                values[index, wanted] = [np.nan if w.lower() in BLANKS else to_number(w, line + 1) for w in words]
                if "," in (row := "".join(words)) and "." in row:
                    cause = "the row has both commas and points, so one is a thousands separator: save it without"
                    raise LineError(line + 1, cause) from None
        return values

    def _refuse_thousands_separators(self) -> None:
        """Raise an error if all coordinates are whole and under 1,000, but for some that are written like 1,360."""
        values = np.nan_to_num(self.values[..., :3])
        whole = values == np.round(values)
        if whole.all() or not 100 <= np.abs(values[whole]).max(initial=0) < 1000 or np.abs(values[~whole]).max() >= 100:
            return
        places = [(self.lines[row], self.axes[point, axis]) for row, point, axis in np.argwhere(~whole)[:200]]
        words = [self.sheet.words(line)[column] for line, column in places]
        if all(map(_GROUPED.fullmatch, words)):
            cause = f"{words[0]!r} seems to have a thousands separator: save the numbers without one"
            raise LineError(places[0][0] + 1, cause)

    def _clock_column(self, column: int, lines: Array | None = None) -> Array:
        """Return the frame numbers or times, with NaN for what is no number, such as a date or an image's name."""
        values = []
        for line in (self.lines if lines is None else lines).tolist():
            try:
                values.append(to_number(self.sheet.cells(line)[column].strip(), line))
            except (LineError, IndexError):
                values.append(np.nan)
        return np.where(np.isfinite(values), values, np.nan)

    def _is_cut_short(self) -> bool:
        """Return whether the last row has fewer cells than the header and the row before it."""
        widths = [len(self.sheet.cells(line)) for line in self.lines[-2:].tolist()]
        return widths[-1] < min(widths[0], len(self.layout.headings))

    def _points(self) -> tuple[list[str], Array]:
        """Return the points' names, and which of them each row holds (table rows, points in a row)."""
        layout = self.layout
        if layout.point is None:
            return list(layout.columns), np.broadcast_to(np.arange(len(layout.columns)), self.values.shape[:2])
        width = len(layout.headings)
        rows = [[*self.sheet.words(line), *[""] * width] for line in self.lines.tolist()]
        owners = [column for column in layout.owners if len({row[column] for row in rows}) > 1]
        labels = [":".join(row[column] for column in (*owners, layout.point)) for row in rows]
        firsts: dict[str, str] = {}  # one name may be typed in several ways
        names = {label: firsts.setdefault(normalize("NFKC", label).casefold().rstrip("."), label) for label in labels}
        numbers = {name: number for number, name in enumerate(firsts.values())}
        return list(numbers), np.array([[numbers[names[label]]] for label in labels])

    def _clock(self) -> tuple[RowFrames, Array, Array]:
        """Return the clock, each table row's row in the recording, and the first table row of each frame."""
        layout, firsts = self.layout, np.arange(len(self.lines))
        which = firsts
        if layout.point is not None:
            keys = self.times if self.frames is None else self.frames
            assert keys is not None
            if not np.isfinite(keys).all():
                raise LineError(self.lines[np.isfinite(keys).argmin()] + 1, "the row has no frame number")
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            unique = np.unique(which * len(self.names) + self.points[:, 0], return_index=True)[1]
            if len(again := np.setdiff1d(np.arange(len(which)), unique)):
                name = self.names[self.points[again[0], 0]]
                raise LineError(self.lines[again[0]] + 1, f"{name!r} has a row for this frame already")
        elif self.frames is not None and (np.diff(np.sort(self.frames)) == 1).all():  # whole, but perhaps sorted anew
            _, firsts, which = np.unique(self.frames, return_index=True, return_inverse=True)
        frames, times = (None if part is None else part[firsts] for part in (self.frames, self.times))
        clock = read_clock(self.lines[firsts], frames, times, layout.rate, layout.in_seconds)
        return clock, clock.rows[which], firsts

    def _stated_count(self) -> int:
        assert self.layout.count is not None
        word = "".join(self.sheet.words(self.layout.count[0])[self.layout.count[1] :][:1])
        return int(word) if re.fullmatch("[0-9]{1,9}", word) else 0

    def _raw(self, line: int) -> list[str]:
        """Return a line's cells as they are written, with their quotes."""
        cells: list[str] = []
        for piece in self.sheet.lines[line].rstrip("\r\n").split(self.sheet.delimiter):
            if cells and cells[-1].lstrip().startswith('"') and cells[-1].count('"') % 2:
                cells[-1] += self.sheet.delimiter + piece
            else:
                cells.append(piece)
        return cells

    def _new_row(self, row: int, example: int) -> list[str]:
        """Return the cells for a frame that has no row: its number, its time, and the names in the row `example`."""
        layout, like = self.layout, self._raw(self.lines[example])
        cells = [layout.constants.get(column, "") for column in range(max(len(like), len(layout.headings)))]
        for column in () if layout.point is None else (layout.point, *layout.owners):
            cells[column] = "".join(like[column : column + 1])
        for place, values in ((layout.frame, self.frames), (layout.time, self.times)):
            if place is not None and values is not None and (usable := rows_in_order(values[self._firsts])).any():
                known = values[self._firsts][usable]
                to_text = _NumberFormat(known[:50], self._uses_commas, self.sheet.delimiter)
                cells[place] = to_text(float(np.interp(row, self.clock.rows[usable], known)))
        for column, heading in enumerate(layout.headings):  # ours has `fnum` beside `frame`
            if plain(heading) == "fnum" and column != layout.frame and like[column:] and like[column].isdecimal():
                cells[column] = str(int(like[column]) + row - self.rows[example])
        return cells

    @cached_property
    def _uses_commas(self) -> bool:
        rows = (self.sheet.cells(line) for line in self.lines[:: len(self.lines) // 20 + 1].tolist())
        return any("," in cell for cells in rows for cell in cells[self.axes.min() : self.axes.max() + 1][:3])


class _NumberFormat:
    """Writes a number with as many decimals as the file's own have."""

    def __init__(self, values: Array, commas: bool, delimiter: str, blank: str = "") -> None:
        known = values[np.abs(values) < 1e15]
        enough = (digits for digits in range(_MOST_DECIMALS + 1) if (np.round(known, digits) == known).all())
        self.decimals, self.commas, self.delimiter, self.blank = next(enough, None), commas, delimiter, blank

    def __call__(self, value: float) -> str:
        if value != value:
            return self.blank
        text = repr(value) if self.decimals is None else f"{value:.{self.decimals}f}"
        text = text.replace(".", ",") if self.commas else text
        return f'"{text}"' if self.delimiter in text else text

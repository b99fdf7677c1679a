"""Keypoints as text: CSV with `name_x`, `name_y`, `name_z` columns, and TRC."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence

import numpy as np

from ...errors import BonesetterError
from ...keypoints.recording import Recording
from ...motion.arrays import Array
from ...motion.input_limits import check_size
from ..text import LineError, to_number

_COLUMN = re.compile(r"(.+?)[_ .](x|y|z|score|error)", re.IGNORECASE | re.ASCII)
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none"}
_TITLE_LINES = 50
Rows = list[tuple[int, list[str]]]  # each with its line number


def parse_csv(text: str) -> Recording:
    """Rows above the header are titles. The header also shows which mark parts the columns."""
    lines = text.splitlines()
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t":
            if columns := _point_columns(next(iter(_rows([line], delimiter, index)), (0, []))[1], index + 1):
                return _from_columns(columns, _rows(lines[index:], delimiter, index), delimiter)
    raise BonesetterError("line 1: no row names columns such as wrist_x, wrist_y and wrist_z.")


def parse_trc(text: str) -> Recording:
    lines = text.splitlines()
    start = next((index for index, line in enumerate(lines[:_TITLE_LINES]) if line.lower().startswith("frame#")), 0)
    if start < 2:
        raise BonesetterError(
            "line 1: there is no row that starts with Frame# and names the markers, so this is not TRC."
        )
    header = [line.split() for line in lines[:start] if line.strip()]
    facts = dict(zip(map(str.lower, header[-2]), header[-1])) if len(header) > 1 else {}
    names = [name.strip() for name in lines[start].split("\t")[2:] if name.strip()]
    rows = [row for row in _rows(lines[start + 1 :], "\t", start + 1) if row[1][0].strip()]
    points = _numbers(rows, range(2, 2 + 3 * len(names))).reshape(len(rows), len(names), 3)
    rate = to_number(facts.get("datarate", "nan"), start)
    return Recording.of(names, points, rate=rate if 0 < rate < 1e6 else None, unit=facts.get("units", "").lower())


def table(headings: Sequence[str], values: Array) -> str:
    """CSV, with empty cells for NaN. A heading that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in headings)
    writer.writerows(_cells(row) for row in values.tolist())
    return text.getvalue()


def dump_csv(recording: Recording) -> str:
    headings = [f"{name}_{axis}" for name in recording.names for axis in "xyz"]
    return table(
        [*headings, "fnum"], np.column_stack([recording.points.reshape(len(recording), -1), np.arange(len(recording))])
    )


def dump_trc(recording: Recording, name: str) -> str:
    rate, count, frames = recording.rate or 30.0, len(recording.names), len(recording)
    facts = {
        "DataRate": rate,
        "CameraRate": rate,
        "NumFrames": frames,
        "NumMarkers": count,
        "Units": recording.unit or "m",
    }
    facts |= {"OrigDataRate": rate, "OrigDataStartFrame": 1, "OrigNumFrames": frames}
    rows: list[Iterable[object]] = [["PathFileType", 4, "(X/Y/Z)", name], facts, facts.values()]
    rows += [["Frame#", "Time", *(cell for marker in recording.names for cell in (" ".join(marker.split()), "", ""))]]
    rows += [["", "", *(f"{axis}{number + 1}" for number in range(count) for axis in "XYZ")], []]
    rows += [
        [row + 1, row / rate, *_cells(values)]
        for row, values in enumerate(recording.points.reshape(frames, -1).tolist())
    ]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def _cells(values: list[float]) -> list[str]:
    return [repr(value).removesuffix(".0") if value == value else "" for value in values]


def _rows(lines: list[str], delimiter: str, skipped: int) -> Rows:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return [(skipped + reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
    except csv.Error as error:
        raise LineError(skipped + reader.line_num, str(error)) from error


def _point_columns(headings: list[str], line: int) -> dict[str, dict[str, int]]:
    """Each point's columns, by x, y, z, score and error."""
    points: dict[str, dict[str, int]] = {}
    spellings: dict[str, str] = {}
    for column, heading in enumerate(headings):
        if match := _COLUMN.fullmatch(heading.strip().removeprefix("'")):
            own = points.setdefault(spellings.setdefault(match[1].casefold(), match[1]), {})
            if own.setdefault(match[2].lower(), column) != column:
                raise LineError(line, f"two columns are named {heading!r}")
    complete = {name: own for name, own in points.items() if set("xyz") <= set(own)}
    if complete and (broken := next((n for n, own in points.items() if 1 < len(set("xyz") & set(own)) < 3), None)):
        raise LineError(line, f"{broken!r} lacks one of its x, y and z columns")
    return complete


def _from_columns(columns: dict[str, dict[str, int]], rows: Rows, delimiter: str) -> Recording:
    (_, headings), *rows = rows
    if not rows:
        raise BonesetterError("line 1: no rows follow the header.")
    for line, row in rows:
        if any(cell.strip() for cell in row[len(headings) :]):
            hint = " (with decimal commas, part the columns by semicolons)" * (delimiter == ",")
            raise LineError(line, f"the row has {len(row)} cells, but the header has {len(headings)}{hint}")
    points = _numbers(rows, [own[axis] for own in columns.values() for axis in "xyz"]).reshape(len(rows), -1, 3)
    scores, errors = (_numbers(rows, [own.get(key, -1) for own in columns.values()]) for key in ("score", "error"))
    recording = Recording.of(list(columns), points, scores)
    if len(
        known := errors[(errors > 0) & (errors < 1e9)]
    ):  # a reprojection error far above the usual lowers the weight
        recording.confidence[:] /= (
            1 + np.clip(np.nan_to_num(errors, nan=0, posinf=0, neginf=0) / (4 * np.median(known) + 1e-9), 0, 10) ** 2
        )
    return recording


def _numbers(rows: Rows, columns: Sequence[int]) -> Array:
    """(rows, columns), with NaN for an empty or absent cell and for column -1."""
    check_size(len(rows), len(columns) // 3)
    values = np.full((len(rows), len(columns)), np.nan)
    for index, (line, row) in enumerate(rows if max(columns, default=-1) >= 0 else []):
        cells = (row[column].strip() if 0 <= column < len(row) else "" for column in columns)
        values[index] = [np.nan if cell.lower() in _BLANKS else to_number(cell, line) for cell in cells]
    return values

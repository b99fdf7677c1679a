"""Tables that are written from nothing: CSV with `name_x`, `name_y`, `name_z` columns, and TRC."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

import numpy as np

from ...keypoints.fitting.pipeline import Fitted
from ...keypoints.recording import Recording
from ...motion.arrays import Array


def table(headings: Sequence[str], values: Array, timed: Recording | Fitted, delimiter: str = ",") -> str:
    """Return values (frames, columns) as a table, with the clock's columns last and empty cells for NaN.

    A heading that a spreadsheet would run as a formula gets an apostrophe.
    """
    rows = np.arange(len(values))
    clock = {"fnum": rows + max(timed.first_frame - 1, 0)}
    if timed.first_frame != 1 or timed.start is not None:
        clock["frame"] = rows + timed.first_frame
    if timed.start is not None and timed.rate:
        clock["time"] = timed.start + rows / timed.rate
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name for name in (*headings, *clock))
    writer.writerows(_cells(row, "") for row in np.column_stack([values, *clock.values()]).tolist())
    return text.getvalue()


def dump_csv(recording: Recording, delimiter: str = ",") -> str:
    headings = [f"{' '.join(name.splitlines())}_{axis}" for name in recording.names for axis in "xyz"]
    return table(headings, recording.points.reshape(len(recording), -1), recording, delimiter)


def dump_trc(recording: Recording, name: str) -> str:
    """Return the text of a TRC file. The recording has to have a rate and a unit."""
    assert recording.rate
    rate, count, frames, first = recording.rate, len(recording.names), len(recording), recording.first_frame
    start = max(first - 1, 0) / rate if recording.start is None else recording.start
    facts = {"DataRate": rate, "CameraRate": rate, "NumFrames": frames, "NumMarkers": count, "Units": recording.unit}
    facts |= {"OrigDataRate": rate, "OrigDataStartFrame": first, "OrigNumFrames": frames}
    rows: list[Iterable[object]] = [["PathFileType", 4, "(X/Y/Z)", name], facts, facts.values()]
    rows += [["Frame#", "Time", *(cell for marker in recording.names for cell in (" ".join(marker.split()), "", ""))]]
    rows += [["", "", *(f"{axis}{number + 1}" for number in range(count) for axis in "XYZ")], []]
    rows += [
        [first + row, start + row / rate, *_cells(values, "NaN")]  # OpenSim drops empty cells at the end of a row
        for row, values in enumerate(recording.points.reshape(frames, -1).tolist())
    ]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def _cells(values: list[float], blank: str) -> list[str]:
    return [repr(value).removesuffix(".0") if value == value else blank for value in values]

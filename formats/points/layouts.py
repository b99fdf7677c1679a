"""Where the points are in each kind of table. A layout reads only the header, and says what the columns below mean."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ...errors import BonesetterError
from ...keypoints.recording import plain
from ..text import LineError, to_number, unique_names
from .source import rate_or_none, unit_named

_FIELDS = {"likelihood": "score", "confidence": "score"}
_COLUMN = re.compile(r"(?:(.+?)[_ .])?(x|y|z|score|error|likelihood|confidence)(?: ?[(\[](\w+)[)\]])?", re.IGNORECASE)
_FRAME = ("frame", "frames", "framenumber", "framenum", "frameno", "frameindex", "frameidx", "frameid", "fnum")
_SECONDS = ("time", "times", "timesec", "timeseconds", "seconds")
_POINT = ("keypoint", "marker", "landmark", "joint", "bodypart", "point", "name")
_OWNER = ("subject", "individual", "person", "track", "model", "trajectory")
BLANKS = {"", "na", "n/a", "#n/a", "null", "none"}  # cells that stand for a missing number
_TITLE_LINES = 200  # Qualisys puts a line for each event there
Columns = dict[str, dict[str, int]]  # each point's columns, by x, y, z, score and error


@dataclass(frozen=True)
class TableLayout:
    """Which lines and columns of a table hold what."""

    columns: Columns  # a long table has one entry, for whichever point the row names
    headings: list[str]
    top: int  # the first line of data
    bottom: int | None = None  # the line after the last, if more follows
    frame: int | None = None  # the column of frame numbers
    time: int | None = None  # the column of times
    in_seconds: bool = True
    base: int = 0  # what to add to a frame number
    point: int | None = None  # in a long table, the column of names
    owners: Sequence[int] = ()  # and those that tell points of one name apart
    rate: float | None = None
    unit: str = ""
    up: str = ""
    count: tuple[int, int] | None = None  # the line and column that state the number of rows
    ragged: bool = False  # whether a row may have more cells than the header names
    blank: str = ""  # how a missing number is written
    constants: dict[int, str] = field(default_factory=dict)  # cells that a new row needs
    extras: Sequence[str] = ()


class Sheet:
    """Lines of text, read as rows of cells."""

    def __init__(self, lines: list[str], delimiter: str) -> None:
        self.lines, self.delimiter = lines, delimiter

    def cells(self, index: int) -> list[str]:
        line = self.lines[index].rstrip("\r\n") if 0 <= index < len(self.lines) else ""
        if '"' not in line:
            return line.split(self.delimiter)
        try:
            return next(csv.reader([line], delimiter=self.delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise LineError(index + 1, str(error)) from error

    def words(self, index: int) -> list[str]:
        return [cell.strip() for cell in self.cells(index)]

    def is_empty(self, index: int) -> bool:
        return not self.lines[index].strip(f' \t\r\n"{self.delimiter}')

    def find(self, *words: str, start: int = 0, limit: int = _TITLE_LINES) -> int | None:
        """Return the first line whose first cell is one of these words, whatever its case and punctuation."""
        for index in range(start, min(start + limit, len(self.lines))):
            if plain(self.lines[index].partition(self.delimiter)[0]) in words:
                return index
        return None

    def filled(self, start: int, count: int) -> list[int]:
        """Return the next lines that are not empty. Past the last of them, the number of lines stands in."""
        found = [i for i in range(start, min(start + _TITLE_LINES, len(self.lines))) if not self.is_empty(i)]
        return (found + [len(self.lines)] * count)[:count]


def recognise(lines: list[str]) -> tuple[Sheet, TableLayout]:
    """Return a table's cells and layout. The header shows the delimiter, and rows above it are taken for titles."""
    readers: tuple[Callable[[Sheet], TableLayout | None], ...] = (_motive, _qualisys, _deeplabcut, _headed, _nexus)
    for reader in readers:
        for delimiter in ",;\t":
            if (layout := reader(sheet := Sheet(lines, delimiter))) and layout.columns:
                return sheet, _below_units(sheet, layout)
    raise BonesetterError(
        "line 1: no row names columns such as wrist_x, wrist_y and wrist_z, "
        "and these are not markers from Nexus, Motive, Qualisys or DeepLabCut."
    )


def trc(lines: list[str]) -> tuple[Sheet, TableLayout]:
    """Return a TRC file's cells and layout. A spreadsheet may have saved it with another delimiter than tabs."""
    sheets = [Sheet(lines, delimiter) for delimiter in "\t,;"]
    sheet = next((each for each in sheets if each.find("frame")), sheets[0])
    if (start := sheet.find("frame") or 0) < 2:
        raise BonesetterError(
            "line 1: there is no row that starts with Frame# and names the markers, so this is not TRC."
        )
    keys, values = [0, *(index for index in range(start) if not sheet.is_empty(index))][-2:]
    places = {word.lower(): column for column, word in enumerate(sheet.words(keys))}
    # Some writers part these two rows by spaces.
    facts = dict(zip(" ".join(sheet.words(keys)).lower().split(), " ".join(sheet.words(values)).split()))
    columns = _trc_columns(sheet.words(start), start)
    axes = next((index for index in sheet.filled(start + 1, 4) if "x1" in map(str.lower, sheet.words(index))), None)
    below = sheet.filled(start + 1, 1)[0] if axes is None else axes
    layout = TableLayout(
        columns,
        ["Frame#", "Time", *[""] * (max(own["z"] for own in columns.values()) - 1)],
        below + (not sheet.words(below)[0]),
        frame=0,
        time=1,
        rate=rate_or_none(to_number(facts.get("datarate") or "nan", values + 1)),
        unit=unit_named(facts.get("units", "")),
        count=(values, places["numframes"]) if "numframes" in places else None,
        ragged=True,
        blank="NaN",  # OpenSim drops empty cells at the end of a row
    )
    return sheet, _below_units(sheet, layout)


def _below_units(sheet: Sheet, layout: TableLayout) -> TableLayout:
    """Return the layout with its data starting below the rows of units, if any follow the headings, and their unit."""
    starts = [own["x"] for own in layout.columns.values()]
    for index in sheet.filled(layout.top, 2):
        words = sheet.words(index)
        labels = {words[column].lower() for column in starts if column < len(words)} - BLANKS - {"nan", "inf", "-inf"}
        if not labels or re.search(r"\d", "".join(words)):
            break
        units = {unit_named(label) for label in labels} - {""}
        if len(units) > 1:
            raise LineError(index + 1, "the columns are in different units")
        layout = replace(layout, top=index + 1, unit="".join(units) or layout.unit)
    return layout


def _trc_columns(headings: list[str], index: int) -> Columns:
    """Return each named marker's columns. A name stands over its x, or else the names follow each other closely."""
    starts = [column for column, name in enumerate(headings) if name and column >= 2]
    if not starts:
        raise LineError(index + 1, "no marker has a name: label the markers, and export the file again")
    names = unique_names([headings[column] for column in starts])
    if any(column % 3 != 2 for column in starts):
        starts = [2 + 3 * place for place in range(len(names))]
    return {name: {"x": start, "y": start + 1, "z": start + 2} for name, start in zip(names, starts)}


def _headed(sheet: Sheet) -> TableLayout | None:
    """Read one row of headings: `name_x` and so on, or a long table's `frame`, `keypoint`, `x`, `y` and `z`."""
    for index in range(min(len(sheet.lines), _TITLE_LINES)):
        if not re.search("z", sheet.lines[index], re.IGNORECASE):
            continue
        headings = [word.removeprefix("'") for word in sheet.words(index)]
        matches = [_COLUMN.fullmatch(heading) for heading in headings]
        units = {unit_named(match[3]) for match in matches if match and match[3] and len(match[2]) == 1}
        if len(units) > 1:
            raise LineError(index + 1, "the columns are in different units")
        names, parts = ([match[group] or "" if match else "" for match in matches] for group in (1, 2))
        keys = [plain(heading) for heading in headings]
        layout = _with_clock_columns(TableLayout({}, headings, index + 1, unit="".join(units)))
        if columns := _point_columns(names, parts, index):
            return replace(layout, columns=columns)
        if (point := _column_of(keys, _POINT)) is not None and (layout.frame, layout.time) != (None, None):
            columns = _point_columns(["" if name else "point" for name in names], parts, index)
            owners = [column for column, key in enumerate(keys) if key.removesuffix("id") in _OWNER]
            if columns:
                return replace(layout, columns=columns, point=point, owners=owners)
    return None


def _nexus(sheet: Sheet) -> TableLayout | None:
    """Read Vicon Nexus's sections: each has a title, rate, names, axes and units, and an empty line after its rows."""
    start = sheet.find("trajectories", limit=len(sheet.lines))
    if start is None or (header := sheet.find("frame", start=start)) is None:
        return None
    above = [(index, sheet.words(index)) for index in range(start + 1, header)]
    names, axes = next((words for _, words in reversed(above) if any(words[2:])), []), sheet.words(header)
    names = [_merged_heading(names, column) for column in range(len(axes))]
    if not (columns := _point_columns(names, axes, header, renumber=True)):
        return None
    rates = (to_number(words[0], index + 1) for index, words in above if re.fullmatch(r"\d+([.,]\d*)?", words[0]))
    titles = (index for index in range(header + 2, len(sheet.lines)) if sheet.lines[index].lstrip('" ')[:1].isalpha())
    bottom = next((index for index in titles if sheet.is_empty(index - 1)), None)
    has_other_sections = bottom is not None or sheet.find("frame", limit=start) is not None
    return TableLayout(
        columns,
        ["Frame", "", *(f"{name} {axis}".strip() for name, axis in zip(names[2:], axes[2:]))],
        header + 1,
        bottom,
        frame=0,
        rate=rate_or_none(next(rates, 0)),
        constants={1: "0"},
        extras=["the sections other than Trajectories"] if has_other_sections else [],
    )


def _motive(sheet: Sheet) -> TableLayout | None:
    """Read OptiTrack Motive's header: a line of facts, then rows of types, names, IDs, quantities and axes."""
    if (start := sheet.find("formatversion")) is None or (header := sheet.find("frame", start=start)) is None:
        return None
    words = sheet.words(start)
    places = {plain(word): column + 1 for column, word in enumerate(words[:-1]) if not column % 2}
    facts = {key: words[column] for key, column in places.items()}
    rows = [sheet.words(index) for index in range(start + 1, header) if not sheet.is_empty(index)]
    if len(rows) < 3:
        return None
    axes, (kinds, names, *_, quantities) = sheet.words(header), rows
    # What the cameras saw, or failing that where Motive's solve puts markers. Bones may be in their parents' space.
    for wanted in (("marker",), ("bonemarker", "rigidbodymarker", "rigidbody")):
        used = [plain(kind) in wanted and plain(quantity) == "position" for kind, quantity in zip(kinds, quantities)]
        if any(used):
            break
    return TableLayout(
        _point_columns([name if flag else "" for name, flag in zip(names, used)], axes, header, renumber=True),
        [*axes[:2], *(f"{name} {quantity}".strip() for name, quantity in zip(names[2:], quantities[2:]))],
        header + 1,
        frame=0,
        time=1 if plain(axes[1]) in _SECONDS else None,
        rate=rate_or_none(to_number(facts.get("exportframerate") or "nan", start + 1)),
        unit=unit_named(facts.get("lengthunits", "")),
        up="+Y",
        count=(start, places["totalexportedframes"]) if "totalexportedframes" in places else None,
    )


def _qualisys(sheet: Sheet) -> TableLayout | None:
    """Read Qualisys's lines of keys and values. The row of headings, and the frames and times, are each optional."""
    if (listed := sheet.find("markernames")) is None:
        return None
    top = sheet.filled((sheet.find("trajectorytypes") or listed) + 1, 1)[0]
    names, first = unique_names([name for name in sheet.words(listed)[1:] if name]), sheet.words(top)
    if any(word.lower().endswith(" x") for word in first):
        if (layout := _headed(sheet)) is None:
            return None
    else:
        clocked = len(first) >= 3 * len(names) + 2
        headings = (["Frame", "Time"] if clocked else []) + [""] * (3 * len(names))
        places = range(2 * clocked, len(headings), 3)
        columns = {name: {"x": place, "y": place + 1, "z": place + 2} for name, place in zip(names, places)}
        layout = _with_clock_columns(TableLayout(columns, headings, top))
    rate, count = sheet.find("frequency"), sheet.find("noofframes")
    return replace(
        layout,
        rate=None if rate is None else rate_or_none(to_number([*sheet.words(rate), "nan"][1], rate + 1)),
        unit="mm",
        count=None if count is None else (count, 1),
        extras=[] if sheet.find("event") is None else ["the events"],
    )


def _deeplabcut(sheet: Sheet) -> TableLayout | None:
    """Read DeepLabCut's rows of scorers, perhaps individuals, body parts and axes. Column 1 counts the frames."""
    if (parts := sheet.find("bodyparts")) is None or (header := sheet.find("coords")) is None:
        return None
    names, axes = ["", *sheet.words(parts)[1:]], sheet.words(header)
    if (owners := sheet.find("individuals")) is not None:
        names = [name and f"{owner}:{name}" for owner, name in zip(sheet.words(owners), names)]
    if "z" not in map(str.lower, axes):
        raise LineError(header + 1, "these points of DeepLabCut's have no z: triangulate them first")
    return TableLayout(
        _point_columns(names, axes, header), [f"{n} {a}" for n, a in zip(names, axes)], header + 1, frame=0
    )


def _point_columns(names: Sequence[str], parts: Sequence[str], index: int, renumber: bool = False) -> Columns:
    """Return each point's columns, given each column's point and part (x, y, z, score or error).

    `index` is the header's line. With `renumber`, points that share a name get numbers instead of an error.
    """
    found: list[tuple[str, dict[str, int]]] = []
    latest: dict[str, dict[str, int]] = {}
    for column, (name, part) in enumerate(zip(names, map(str.lower, parts))):
        if name and (key := _FIELDS.get(part, part)) in ("x", "y", "z", "score", "error"):
            own = latest.get(name.casefold())
            if own is None or (renumber and key in own):
                found.append((name, own := {}))
                latest[name.casefold()] = own
            if own.setdefault(key, column) != column and key != "score":
                raise LineError(index + 1, f"two columns are named {f'{name}_{part}'!r}")
    complete = [(name, own) for name, own in found if set("xyz") <= set(own)]
    if complete and (broken := next((name for name, own in found if len(set("xyz") & set(own)) == 2), None)):
        raise LineError(index + 1, f"{broken!r} lacks one of its x, y and z columns")
    return dict(zip(unique_names([name for name, _ in complete]), (own for _, own in complete)))


def _with_clock_columns(layout: TableLayout) -> TableLayout:
    keys = [plain(heading) for heading in layout.headings]
    frame, seconds = _column_of(keys, _FRAME), _column_of(keys, _SECONDS)
    time = _column_of(keys, ("timestamp", "timems", "timestampms")) if seconds is None else seconds
    base = int(frame is not None and keys[frame] == "fnum")  # Anipose's and ours count from 0
    return replace(layout, frame=frame, time=time, in_seconds=seconds is not None, base=base)


def _column_of(keys: list[str], wanted: Sequence[str]) -> int | None:
    return next((keys.index(key) for key in wanted if key in keys), None)


def _merged_heading(words: list[str], column: int) -> str:
    """Return a column's heading, in a row where each name stands only over the first of its three columns."""
    return next((word for word in words[max(column - 2, 0) : column + 1][::-1] if word), "")

"""C3D, through the pure-Python `c3d` library, which the extension bundles.

The library reads the header and the parameters. The points are read as one view of the file's bytes, so that saving can
put new ones into the same bytes and leave every other as it was.
"""

from __future__ import annotations

import io
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...keypoints.recording import Recording
from ...motion.arrays import Array
from ...motion.input_limits import check_size
from ..files import replacing, write_bytes
from ..text import unique_names, well_formed
from .source import Source, believable_rate, extra, unit_named

_BLOCK, _MOST_LABELS, _MOST_IN_A_WORD = 512, 255, 65535
_NOT_PLACES = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")  # a gait model's results, stored as points


def read_c3d(path: Path) -> Source:
    library = extra("c3d", "c3d")
    with well_formed("C3D"):
        try:
            return _File(library, path.read_bytes()).source()
        except AssertionError as error:  # the library's way to refuse a file
            raise ValueError(error) from error


def write_c3d(path: Path, recording: Recording) -> None:
    """The recording has to have a rate and a unit, and a first frame of 1 or more."""
    known = np.isfinite(recording.points).all(-1, keepdims=True)
    words = np.dstack([np.where(known, recording.points, 0), np.where(known, 0, -1)]).astype("<f4").tobytes()
    if recording.first_frame + len(recording) <= _MOST_IN_A_WORD:  # past that, readers count padding as frames
        words += bytes(-len(words) % _BLOCK)
    # The library takes a tenth of a millisecond for each frame, and miscounts a first frame past 65,535.
    own = {
        "first_frame": recording.first_frame,
        "_write_frames": lambda writer, file: file.write(words),
    }
    writer = type("Writer", (extra("c3d", "c3d").Writer,), own)(recording.rate, point_units=recording.unit)
    writer._frames = [(recording.points[0], np.empty((0, 0)))] * len(recording)
    for page, start in enumerate(range(0, len(recording.names), _MOST_LABELS)):
        labels = [name.encode(errors="replace")[:120] for name in recording.names[start : start + _MOST_LABELS]]
        for key, texts in (("LABELS", labels), ("DESCRIPTIONS", [b" "] * len(labels))):
            width = max(map(len, texts))
            writer.point_group.add_param(
                f"{key}{page + 1 if page else ''}",
                bytes_per_element=-1,
                bytes=b"".join(text.ljust(width) for text in texts),
                dimensions=[width, len(texts)],
            )
    if recording.up:
        writer.set_screen_axis("+Y" if recording.up[1] == "X" else "+X", recording.up)
    with replacing(path) as draft, draft.open("wb") as file, warnings.catch_warnings(action="ignore"):
        writer.write(file)


class _File:
    def __init__(self, library: Any, data: bytes) -> None:
        # The library refuses a file whose header and parameters differ at all, as a rate of 59.94 makes them.
        lenient = type("Reader", (library.Reader,), {"_check_metadata": lambda reader: None})
        with warnings.catch_warnings(action="ignore"):
            self.reader = lenient(io.BytesIO(data))
        self.data, self.header = data, self.reader.header
        self.scale, self.count = float(self.reader.point_scale), int(self.header.point_count)
        self.dec = self.scale < 0 and self.reader.proc_type == "DEC"
        self.dtype = np.dtype((">" if self.reader.proc_type == "MIPS" else "<") + ("f4" if self.scale < 0 else "i2"))
        self.offset = (int(self.header.data_block) - 1) * _BLOCK
        self.width = 4 * self.count + int(self.header.analog_count)
        if not self.count:
            raise BonesetterError("The file holds no points.")
        self.first, self.stated = self._extent()
        self.frames = min(self.stated, max(len(data) - self.offset, 0) // (self.width * self.dtype.itemsize))
        check_size(self.frames, self.count)
        labels = self._texts("LABELS")[: self.count]
        labels = [label or f"point_{n}" for n, label in enumerate(labels + [""] * (self.count - len(labels)))]
        results = {label for key in _NOT_PLACES for label in self._texts(key)}
        self.columns = np.array([n for n, label in enumerate(labels) if label not in results], int)
        self.names = unique_names([labels[column] for column in self.columns])

    def source(self) -> Source:
        words = self._words(self.data)[:, self.columns]
        with np.errstate(invalid="ignore"):
            values = (_from_dec(words) if self.dec else words).astype(float)
            points = np.where(values[..., 3:] < 0, np.nan, values[..., :3] * (1 if self.scale < 0 else self.scale))
        rate = believable_rate(float(f"{self.reader.point_rate:.7g}"))
        recording = Recording.of(self.names, points, rate=rate, unit=unit_named("".join(self._texts("UNITS")[:1])))
        start = max(self.first - 1, 0) / rate if rate else None
        recording = replace(recording, first_frame=self.first, start=start, up=self._up(recording.points))
        events = self.header.event_count or ((used := self.reader.get("EVENT:USED")) and any(used.bytes))
        extras = ["the analog channels"] * bool(self.header.analog_count) + ["the events"] * bool(events)
        extras += ["the model outputs"] * (len(self.columns) < self.count) + ["the residuals and other parameters"]
        cut = [f"The header counts {self.stated} frames, but the file holds {self.frames}."]
        return Source(recording, self.save, extras, cut * (self.frames < self.stated))

    def save(self, path: Path, points: Array, changed: Array) -> None:
        data, (rows, columns) = bytearray(self.data), np.nonzero(changed)
        new = points[rows, columns] / (1 if self.scale < 0 else self.scale)
        # The fourth word is the residual: below zero for a gap, and zero for a point that was worked out.
        values = np.column_stack([np.nan_to_num(new), np.where(np.isfinite(new).all(1), 0, -1)])
        if self.scale >= 0 and np.abs(values := values.round()).max(initial=0) > np.iinfo(np.int16).max:
            raise BonesetterError("A repaired point lies beyond the range of this file's integers: write a .trc.")
        self._words(data)[rows, self.columns[columns]] = _to_dec(values) if self.dec else values
        write_bytes(path, bytes(data))

    def _words(self, data: bytes | bytearray) -> Array:
        """(frames, points, 4), as a view."""
        size = self.dtype.itemsize
        return np.ndarray(
            (self.frames, self.count, 4), self.dtype, data, self.offset, (self.width * size, 4 * size, size)
        )

    def _extent(self) -> tuple[int, int]:
        """The first frame and the number of frames. The header's words hold neither if it passes 65,535."""
        first, last = int(self.header.first_frame), int(self.header.last_frame)
        fields = [self.reader.get(f"TRIAL:ACTUAL_{end}_FIELD") for end in ("START", "END")]
        if all(field and len(field.bytes) == 4 for field in fields):
            order = self.dtype.str[0]
            begins, ends = (int(np.frombuffer(field.bytes, f"{order}u2") @ [1, 65536]) for field in fields)
            if ends >= max(_MOST_IN_A_WORD, begins):
                return begins, ends - begins + 1
        if first <= last < _MOST_IN_A_WORD:
            return first, last - first + 1
        if (long := self.reader.get("POINT:LONG_FRAMES")) and len(long.bytes) == 4:
            return first, int(long.float_value)
        size = self.width * self.dtype.itemsize  # some writers just carry on, and pad the last block with zeros
        used = max(len(self.data.rstrip(b"\0")), len(self.data) - _BLOCK + 1) - self.offset
        return first, max(-(-used // size), 0)

    def _texts(self, key: str) -> list[str]:
        """A list of the POINT group's, which goes on in KEY2 and so on."""
        texts: list[str] = []
        for page in range(1, self.count // _MOST_LABELS + 2):
            if (entry := self.reader.get(f"POINT:{key}{page if page > 1 else ''}")) and entry.bytes:
                width = entry.dimensions[0] if entry.dimensions else len(entry.bytes)
                cuts = range(0, len(entry.bytes), width)
                texts += [entry.bytes[cut : cut + width].decode(errors="replace").strip(" \0") for cut in cuts]
        return texts

    def _up(self, points: Array) -> str:
        word = "".join(self._texts("Y_SCREEN")).upper().rjust(2, "+")
        if len(word) != 2 or word[0] not in "+-" or word[1] not in "XYZ":
            return ""
        # Some writers count the screen's Y downwards. That shows, as it would put everything under the floor.
        heights = points[..., "XYZ".index(word[1])]
        return f"+{word[1]}" if (heights > 0).sum() > 20 * (heights < 0).sum() else word


def _from_dec(words: Array) -> Array:
    """DEC's floats have their halves the other way round, and stand for a quarter of IEEE's."""
    bits = words.view("<u4")
    return ((bits << 16) | (bits >> 16)).view("<f4") / 4


def _to_dec(values: Array) -> Array:
    bits = (4 * values + 0.0).astype("<f4").view("<u4")  # adding zero turns -0, which DEC reserves, into 0
    return ((bits << 16) | (bits >> 16)).view("<f4")

"""C3D, through the pure-Python `c3d` library, which the extension bundles.

The library reads the header and the parameters. The points are read as one view of the file's bytes, so that saving can
put new ones into the same bytes and leave every other as it was.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from pathlib import Path

import c3d
import numpy as np

from ...errors import BonesetterError
from ...keypoints.recording import Recording
from ...motion.arrays import Array
from ...motion.input_limits import check_size
from ..encoding import decode
from ..files import replacing, write_bytes
from ..text import unique_names, well_formed
from .c3d_layout import (
    BLOCK,
    MOST_IN_A_WORD,
    data_layout,
    frames_before_padding,
    has_unread_data,
    read_metadata,
    stated_frames,
)
from .source import PointFile, rate_or_none, unit_named

_MOST_LABELS = 255  # in one parameter
_MODEL_OUTPUTS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS")  # a gait model's results, stored as points


def read_c3d(path: Path) -> PointFile:
    with well_formed("C3D"):
        try:
            return _File(path.read_bytes()).source()
        except AssertionError as error:  # the library's way to refuse a file
            raise ValueError(error) from error
        except UnboundLocalError as error:
            raise ValueError("its processor type is none of Intel, DEC and MIPS") from error


def write_c3d(path: Path, recording: Recording) -> None:
    """Write a new file. The recording has to have a rate and a unit, and a first frame of 1 or more."""
    known = np.isfinite(recording.points).all(-1, keepdims=True)
    words = np.dstack([np.where(known, recording.points, 0), np.where(known, 0, -1)]).astype("<f4").tobytes()
    if recording.first_frame + len(recording) <= MOST_IN_A_WORD:  # past that, readers count padding as frames
        words += bytes(-len(words) % BLOCK)
    # The library takes a tenth of a millisecond for each frame, and miscounts a first frame past 65,535.
    own = {
        "first_frame": recording.first_frame,
        "_write_frames": lambda writer, file: file.write(words),
    }
    writer = type("Writer", (c3d.Writer,), own)(recording.rate, point_units=recording.unit)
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
    def __init__(self, data: bytes) -> None:
        self.data, self.reader = data, read_metadata(data)
        self.scale = float(self.reader.point_scale)  # negative for floats, which are not scaled
        self.dec = self.scale < 0 and self.reader.proc_type == "DEC"
        self.first, stated = stated_frames(self.reader)
        self.layout = data_layout(self.reader, data, stated)
        self.stated = frames_before_padding(data, self.layout) if stated is None else stated
        self.frames = min(self.stated, max(len(data) - self.layout.offset, 0) // self.layout.frame_bytes)
        if not self.frames:
            raise BonesetterError("The file holds no frames.")
        count = self.layout.points
        check_size(self.frames, count)
        labels = self._texts("LABELS")[:count]
        labels = [label or f"point_{n}" for n, label in enumerate(labels + [""] * (count - len(labels)))]
        results = {label for key in _MODEL_OUTPUTS for label in self._texts(key)}
        self.columns = np.array([n for n, label in enumerate(labels) if label not in results], int)
        if not len(self.columns):
            raise BonesetterError("The file holds a model's outputs, but no markers.")
        self.names = unique_names([labels[column] for column in self.columns])

    def source(self) -> PointFile:
        words = self._words(self.data)[:, self.columns]
        with np.errstate(invalid="ignore"):
            values = (_from_dec(words) if self.dec else words).astype(float)
            points = np.where(values[..., 3:] < 0, np.nan, values[..., :3] * (1 if self.scale < 0 else self.scale))
        rate = rate_or_none(float(f"{self.reader.point_rate:.7g}"))
        recording = Recording.of(self.names, points, rate=rate, unit=unit_named("".join(self._texts("UNITS")[:1])))
        start = max(self.first - 1, 0) / rate if rate else None
        recording = replace(recording, first_frame=self.first, start=start, up=self._up(recording.points))
        events = self.reader.get("EVENT:USED")
        holds = {
            "the analog channels": self.layout.analog_words,
            "the events": self.reader.header.event_count or (events and any(events.bytes)),
            "the model outputs": len(self.columns) < self.layout.points,
            "the residuals and other parameters": True,
        }
        return PointFile(recording, self.save, [what for what, held in holds.items() if held], self._warnings())

    def _warnings(self) -> list[str]:
        if self.frames < self.stated:
            return [f"The header counts {self.stated} frames, but the file holds {self.frames}."]
        if has_unread_data(self.reader, self.data, self.layout, self.frames):
            return [f"The file is longer than its {self.frames} frames need, and the rest is not read."]
        return []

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
        """Return a view (frames, points, 4) of each point's x, y, z and residual."""
        layout, size = self.layout, self.layout.word.itemsize
        strides = (layout.frame_bytes, 4 * size, size)
        return np.ndarray((self.frames, layout.points, 4), layout.word, data, layout.offset, strides)

    def _texts(self, key: str) -> list[str]:
        """Return a parameter of the POINT group that is a list of strings. A long list goes on in KEY2 and so on."""
        texts: list[str] = []
        for page in range(1, self.layout.points // _MOST_LABELS + 2):
            if (entry := self.reader.get(f"POINT:{key}{page if page > 1 else ''}")) and entry.bytes:
                width = entry.dimensions[0] if entry.dimensions else len(entry.bytes)
                cuts, codec = range(0, len(entry.bytes), width), decode(entry.bytes)[1].codec
                texts += [entry.bytes[cut : cut + width].decode(codec, "replace").strip(" \0") for cut in cuts]
        return texts

    def _up(self, points: Array) -> str:
        """Return the up axis, such as +Y, or nothing if the file does not say."""
        word = "".join(self._texts("Y_SCREEN")).upper().rjust(2, "+")
        if len(word) != 2 or word[0] not in "+-" or word[1] not in "XYZ":
            return ""
        # Some writers count the screen's Y downwards. That shows, as it would put everything under the floor.
        heights = points[..., "XYZ".index(word[1])]
        return f"+{word[1]}" if (heights > 0).sum() > 20 * (heights < 0).sum() else word


def _from_dec(words: Array) -> Array:
    """Return IEEE floats. DEC's have their halves the other way round, and stand for a quarter of IEEE's."""
    bits = words.view("<u4")
    return ((bits << 16) | (bits >> 16)).view("<f4") / 4


def _to_dec(values: Array) -> Array:
    bits = (4 * values + 0.0).astype("<f4").view("<u4")  # adding zero turns -0, which DEC reserves, into 0
    return ((bits << 16) | (bits >> 16)).view("<f4")

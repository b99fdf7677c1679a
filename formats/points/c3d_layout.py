"""Where a C3D file keeps its points. Its header and its parameters both say, and its length shows which is right."""

from __future__ import annotations

import io
import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from c3d import c3d

from ...errors import BonesetterError

BLOCK = 512  # bytes
MOST_IN_A_WORD = 65535
_MOST_PADDING = 2 * BLOCK  # bytes after the last frame; some writers add a whole empty block


class _Parameters(dict[str, Any]):
    """A group's parameters. None is ever said to be there, so a second of one name replaces the first."""

    def __contains__(self, name: object) -> bool:
        return False


class _Groups(dict[Any, Any]):
    def setdefault(self, key: Any, default: Any = None) -> Any:
        group = super().setdefault(key, default)
        group._params = _Parameters(group._params)
        return group


class _LenientManager(c3d.Manager):
    """Holds groups that accept a repeated parameter. The library's reader fills them inside its own constructor."""

    def __init__(self, header: Any) -> None:
        super().__init__(header)
        self._groups = _Groups()


class _LenientReader(c3d.Reader, _LenientManager):
    """The library's reader, but it accepts a parameter that is written twice, as Nexus does."""

    def _check_metadata(self) -> None:
        """Do nothing. The library refuses any difference between header and parameters, as a rate of 59.94 makes."""


def read_metadata(data: bytes) -> Any:
    """Return the library's reader, with the file's header and parameters."""
    with warnings.catch_warnings(action="ignore"):
        return _LenientReader(io.BytesIO(data))


@dataclass(frozen=True)
class DataLayout:
    """Each frame holds four words for each point, and then the analog samples."""

    offset: int  # of the first frame, in bytes
    word: np.dtype[Any]
    points: int
    analog_words: int  # in a frame

    @property
    def frame_bytes(self) -> int:
        return (4 * self.points + self.analog_words) * self.word.itemsize

    def spare_bytes(self, data: bytes, frames: int) -> int:
        """Return how many bytes follow that many frames. It is negative if the file is too short for them."""
        return len(data) - self.offset - frames * self.frame_bytes


def data_layout(reader: Any, data: bytes, frames: int | None) -> DataLayout:
    """Return the layout that the file's length bears out. `frames` is the number stated, if one is.

    A wrong layout would take analog samples for points, and a repair would overwrite them. So a file that contradicts
    itself is refused, unless its length settles the matter.
    """
    header = reader.header
    word = np.dtype((">" if reader.proc_type == "MIPS" else "<") + ("f4" if reader.point_scale < 0 else "i2"))
    points = [int(header.point_count), *([int(reader.point_used)] if reader.get("POINT:USED") else [])]
    by_parameters = _analog_words(reader)
    layouts = [
        DataLayout((int(header.data_block) - 1) * BLOCK, word, *counts)
        for counts in product(points, [int(header.analog_count), *by_parameters])
        if counts[0]
    ]
    if not layouts:
        raise BonesetterError("The file holds no points.")
    if len(set(points)) == 1 and (not by_parameters or header.analog_count in by_parameters):
        return layouts[0]
    spare = {layout: layout.spare_bytes(data, frames) for layout in layouts} if frames else {}
    if fitting := [layout for layout in spare if 0 <= spare[layout] < _MOST_PADDING]:
        return min(fitting, key=spare.__getitem__)
    raise BonesetterError(
        f"The header counts {points[0]} points and {header.analog_count} analog samples in a frame, the parameters "
        f"{points[-1]} and {[header.analog_count, *by_parameters][-1]}, and the file's length bears out neither."
    )


def has_unread_data(reader: Any, data: bytes, layout: DataLayout, frames: int) -> bool:
    """Return whether more than padding follows the frames, and no parameter accounts for it."""
    if (rotations := reader.get("ROTATION:USED")) and any(rotations.bytes):
        return False
    return layout.spare_bytes(data.rstrip(b"\0"), frames) >= _MOST_PADDING


def stated_frames(reader: Any) -> tuple[int, int | None]:
    """Return the first frame, and the number of frames if it is stated. The header cannot count past 65,535."""
    first, last = int(reader.header.first_frame), int(reader.header.last_frame)
    fields = [reader.get(f"TRIAL:ACTUAL_{end}_FIELD") for end in ("START", "END")]
    if all(field and len(field.bytes) == 4 for field in fields):
        halves = ">u2" if reader.proc_type == "MIPS" else "<u2"
        begins, ends = (int(np.frombuffer(field.bytes, halves) @ [1, 65536]) for field in fields)
        if ends >= max(MOST_IN_A_WORD, begins):
            return begins, ends - begins + 1
    if first <= last < MOST_IN_A_WORD:
        return first, last - first + 1
    if (long := reader.get("POINT:LONG_FRAMES")) and len(long.bytes) == 4:
        return first, int(long.float_value)
    return first, None


def frames_before_padding(data: bytes, layout: DataLayout) -> int:
    """Return the number of frames in a file whose writer just carried on, and padded the last block with zeros."""
    used = max(len(data.rstrip(b"\0")), len(data) - BLOCK + 1) - layout.offset
    return max(-(-used // layout.frame_bytes), 0)


def _analog_words(reader: Any) -> list[int]:
    """Return the analog samples in a frame: the channels times the header's samples, and times the ratio of rates."""
    if not reader.get("ANALOG:USED"):
        return []
    samples = [int(reader.header.analog_per_frame)]
    if reader.get("ANALOG:RATE") and 0 < reader.point_rate <= reader.analog_rate < np.inf:
        samples.append(round(float(reader.analog_rate) / float(reader.point_rate)))
    return [int(reader.analog_used) * count for count in samples]

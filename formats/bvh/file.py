"""A BVH file as a `Take`. The text is kept, so writing changes only the numbers that a repair changed."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...errors import BonesetterError
from ...motion import Pose, Take, eulers
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.input_limits import MAX_FILE_BYTES
from ...motion.take import Patch
from ..encoding import Encoding
from ..files import read_lines, write_lines
from ..spooled_lines import SpooledLines
from ..text import naming
from .hierarchy import Joint, parse_hierarchy, to_skeleton
from .motion import FRAME_COUNT, Motion

_BLOCK = 4096  # rows that are parsed at a time
_MOST_BYTES_IN_MEMORY = 64 << 20
_MOST_DOUBLE_POSES = 8_000_000  # frames times bones: a longer take is held in single precision, as Blender holds it


class Bvh:
    def __init__(self, text: str | list[str] | SpooledLines, encoding: Encoding | None = None) -> None:
        """`text` is the file's text, or its lines with their endings."""
        self.encoding = encoding or Encoding()
        self.lines = io.StringIO(text, newline="").readlines() if isinstance(text, str) else text
        split = next((index for index, line in enumerate(self.lines) if line.strip().upper() == "MOTION"), None)
        if split is None:
            raise BonesetterError(
                f"line {max(len(self.lines), 1)}: the file ends with no MOTION line, so it is not BVH."
            )
        self.joints, width = parse_hierarchy(self.lines[:split])
        self.motion = Motion(self.lines, split + 1, width, len(self.joints))
        # Parsed at once, so that a bad row is reported on opening, and kept for the first call of `take`.
        self._parsed: Take | None = self._parse()

    @classmethod
    def read(cls, path: Path) -> Bvh:
        with naming(path):
            is_large = path.is_file() and path.stat().st_size > _MOST_BYTES_IN_MEMORY
            return cls(*read_lines(path, MAX_FILE_BYTES, SpooledLines if is_large else list))

    def take(self) -> Take:
        """Return the motion. Frames count from 1, and position channels replace a joint's offset."""
        take, self._parsed = self._parsed or self._parse(), None
        return take

    def apply(self, patch: Patch) -> None:
        """Write a patch into the text. Numbers that it does not change keep their spelling."""
        self._parsed, start = None, max(patch.rows.start - 1, 0)
        near, rows = self.motion.values(slice(start, patch.rows.stop + 1)), patch.shifted(-start).rows
        columns: dict[int, Array] = {}
        for bone in patch.turned:
            columns |= _angles(self.joints[bone], near, rows, patch.local.rotations[:, bone])
        for bone in patch.moved:
            columns |= {
                column: patch.local.positions[:, bone, axis] for axis, column in self.joints[bone].moves.items()
            }
        if not columns:
            return
        new = np.column_stack(list(columns.values()))
        changed = ~(np.abs(near[rows, list(columns)] - new) < 1e-9)
        for index, values, flags in zip(self.motion.row_lines[patch.rows], new.tolist(), changed.tolist()):
            edits = {column: value for column, value, flag in zip(columns, values, flags) if flag}
            self.lines[index] = _edited(self.lines[index], edits, self.motion.width)

    def text(self) -> str:
        return "".join(self._counted_lines())

    def write(self, path: Path) -> None:
        write_lines(path, self._counted_lines(), self.encoding)

    def _counted_lines(self) -> Iterator[str]:
        """Return the lines, with the true number of frames in the header."""
        for index, line in enumerate(self.lines):
            yield FRAME_COUNT.sub(rf"\g<1>{len(self.motion)}", line, 1) if index == self.motion.count_line else line

    def _parse(self) -> Take:
        skeleton, count = to_skeleton(self.joints), len(self.motion)
        precision = np.float32 if count * len(skeleton) > _MOST_DOUBLE_POSES else float
        rotations, positions = (np.empty((len(skeleton), count, width), precision).swapaxes(0, 1) for width in (4, 3))
        positions[:] = skeleton.rest.positions
        for rows in (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)):
            values = self.motion.values(rows)
            for bone, joint in enumerate(self.joints):
                angles = np.radians(values[:, list(joint.turns.values())])
                rotations[rows, bone] = eulers.to_quaternions(angles, list(joint.turns))
                positions[rows, bone, list(joint.moves)] = values[:, list(joint.moves.values())]
        return Take(skeleton, Pose(rotations, positions), np.arange(1.0, count + 1), 1 / self.motion.frame_time)


def _angles(joint: Joint, values: Array, rows: slice, rotations: Array) -> dict[int, Array]:
    """Return degrees by column for some rows of `values`. Rotation channels that the joint lacks count as zero."""
    present = np.radians(values[:, list(joint.turns.values())])
    if (quat.angle(eulers.to_quaternions(present[rows], list(joint.turns)), rotations) < 1e-9).all():
        return {}
    axes = [*joint.turns, *(axis for axis in range(3) if axis not in joint.turns)]
    edges = []
    for row in (rows.start - 1, rows.stop):
        known = present[max(row, 0) : row + 1].ravel()
        usable = len(known) and np.isfinite(known).all()
        edges.append(np.pad(known, (0, 3 - len(known))) if usable else None)
    return dict(zip(joint.turns.values(), np.degrees(eulers.to_curves(rotations, axes, *edges)).T))


def _edited(line: str, edits: dict[int, float], width: int) -> str:
    """Return the row with some numbers replaced, and its spacing and decimal mark kept."""
    body = line.strip()
    lead, trail = line[: len(line) - len(line.lstrip())], line[len(line.rstrip()) :]
    parts = re.split(r"(\s+)", body)
    if len(parts) != 2 * width - 1:  # a short row: nobody knows which of its values is which
        parts = ["nan", " "] * (width - 1) + ["nan"]
    mark = "," if "," in body else "."
    for column, value in edits.items():
        parts[2 * column] = f"{value:.6f}".replace(".", mark)
    return lead + "".join(parts) + trail

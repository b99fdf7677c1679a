"""A BVH file as a `Take`. The text is kept, so writing changes only the numbers that a repair changed."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from ..errors import BonesetterError
from ..motion import Pose, Take, eulers
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.limits import MAX_FILE_BYTES
from ..motion.take import Patch
from .bvh_hierarchy import Joint, parse_hierarchy, to_skeleton
from .bvh_motion import FRAME_COUNT, parse_motion
from .files import read_text, write_text
from .text import naming


class Bvh:
    def __init__(self, text: str) -> None:
        self.lines = re.findall(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text)
        split = next((index for index, line in enumerate(self.lines) if line.strip().upper() == "MOTION"), None)
        if split is None:
            raise BonesetterError(
                f"line {max(len(self.lines), 1)}: the file ends with no MOTION line, so it is not BVH."
            )
        self.joints, width = parse_hierarchy(self.lines[:split])
        self.motion = parse_motion(self.lines, split + 1, width, len(self.joints))

    @classmethod
    def read(cls, path: Path) -> Bvh:
        with naming(path):
            return cls(read_text(path, MAX_FILE_BYTES))

    def take(self) -> Take:
        """Frames count from 1. Position channels replace a joint's offset."""
        skeleton, values = to_skeleton(self.joints), self.motion.values
        rotations = quat.identity(len(values), len(skeleton))
        positions = np.tile(skeleton.rest.positions, (len(values), 1, 1))
        for bone, joint in enumerate(self.joints):
            angles = np.radians(values[:, list(joint.turns.values())])
            rotations[:, bone] = eulers.to_quaternions(angles, list(joint.turns))
            positions[:, bone, list(joint.moves)] = values[:, list(joint.moves.values())]
        return Take(skeleton, Pose(rotations, positions), np.arange(1.0, len(values) + 1), 1 / self.motion.frame_time)

    def apply(self, patch: Patch) -> None:
        columns: dict[int, Array] = {}
        for bone in patch.turned:
            columns |= self._angles(self.joints[bone], patch.rows, patch.local.rotations[:, bone])
        for bone in patch.moved:
            columns |= {
                column: patch.local.positions[:, bone, axis] for axis, column in self.joints[bone].moves.items()
            }
        if not columns:
            return
        block = self.motion.values[patch.rows]
        new = np.column_stack(list(columns.values()))
        changed = ~(np.abs(block[:, list(columns)] - new) < 1e-9)
        block[:, list(columns)] = new
        for index, values, flags in zip(self.motion.row_lines[patch.rows], new.tolist(), changed.tolist()):
            edits = {column: value for column, value, flag in zip(columns, values, flags) if flag}
            self.lines[index] = _edited(self.lines[index], edits, block.shape[1])

    def text(self) -> str:
        lines, index = list(self.lines), self.motion.count_line
        lines[index] = FRAME_COUNT.sub(rf"\g<1>{len(self.motion.values)}", lines[index], 1)
        return "".join(lines)

    def write(self, path: Path) -> None:
        write_text(path, self.text())

    def _angles(self, joint: Joint, rows: slice, rotations: Array) -> dict[int, Array]:
        """Degrees by column. A joint with under three channels is solved with the absent ones at zero."""
        present = np.radians(self.motion.values[rows, list(joint.turns.values())])
        if (quat.angle(eulers.to_quaternions(present, list(joint.turns)), rotations) < 1e-9).all():
            return {}
        axes = [*joint.turns, *(axis for axis in range(3) if axis not in joint.turns)]
        edges = []
        for row in (rows.start - 1, rows.stop):
            known = np.radians(self.motion.values[max(row, 0) : row + 1, list(joint.turns.values())]).ravel()
            usable = len(known) and np.isfinite(known).all()
            edges.append(np.pad(known, (0, 3 - len(known))) if usable else None)
        return dict(zip(joint.turns.values(), np.degrees(eulers.to_curves(rotations, axes, *edges)).T))


def _edited(line: str, edits: dict[int, float], width: int) -> str:
    """The row with some numbers replaced, and its spacing and decimal mark kept."""
    body = line.strip()
    lead, trail = line[: len(line) - len(line.lstrip())], line[len(line.rstrip()) :]
    parts = re.split(r"(\s+)", body)
    if len(parts) != 2 * width - 1:  # a short row: nobody knows which of its values is which
        parts = ["nan", " "] * (width - 1) + ["nan"]
    mark = "," if "," in body else "."
    for column, value in edits.items():
        parts[2 * column] = f"{value:.6f}".replace(".", mark)
    return lead + "".join(parts) + trail

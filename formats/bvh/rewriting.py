"""Put a take of another length or rate into a BVH file. The header stays, and so do numbers that the take still has."""

from __future__ import annotations

import re

import numpy as np

from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.series import runs
from ...motion.take import Patch
from .export import from_take
from .file import Bvh

_ROOT = re.compile(r"(?i)\bROOT\b")
_SAME = 1e-7  # radians, or a share of the largest position


def with_take(file: Bvh, take: Take) -> Bvh:
    """Return a new file that plays the take, which has this file's bones and maybe a new root bone above them.

    A row starts as a copy of the old row that has its frame number. If the header lacks a channel that the take needs,
    or the rest pose was turned, the file is written afresh.
    """
    old = file.take()
    added = take.skeleton.names[1:] == old.skeleton.names and (old.skeleton.parents < 0).sum() == 1
    same = take.skeleton.names == old.skeleton.names
    if not (added or same) or not np.allclose(take.skeleton.rest.rotations, quat.IDENTITY):
        return from_take(take)
    sources = np.clip(np.round(take.frames).astype(int) - 1, 0, len(old) - 1)
    new = Bvh(_lines(file, sources, take.rate, take.skeleton.names[0] if added else ""), file.encoding)
    copied = new.take().local
    turned = ~(quat.angle(copied.rotations, take.local.rotations) < _SAME)
    shifts = np.abs(copied.positions - take.local.positions)
    size = np.nanmax(norm(old.skeleton.rest.positions)) or 1.0
    moved = ~(shifts < _SAME * size).all(2)
    turned &= np.isfinite(take.local.rotations).all(2)
    moved &= np.isfinite(take.local.positions).all(2)
    for start, stop in runs((turned | moved).any(1)):
        rows = slice(start, stop)
        bones = (np.flatnonzero(mask[rows].any(0)).tolist() for mask in (turned, moved))
        new.apply(Patch(rows, take.local.at(rows), *bones))
    # A joint with fewer than three channels of a kind may not hold what the take does with it.
    limited = np.array([[len(joint.turns) < 3, len(joint.moves) < 3] for joint in new.joints])
    if (turned & limited[:, 0]).any() or (moved & limited[:, 1]).any():
        stored = new.take().local
        lost = quat.angle(stored.rotations, take.local.rotations), norm(stored.positions - take.local.positions) / size
        if np.nanmax(lost) > 1e-3:
            return from_take(take)
    return new


def _lines(file: Bvh, sources: Array, rate: float, new_root: str) -> list[str]:
    """Return the file's lines with the rows `sources`, at this rate. With a `new_root`, all hangs from that joint."""
    motion = file.motion
    header = file.lines[: motion.row_lines[0]]
    ending = header[0][len(header[0].rstrip("\r\n")) :]
    rows = [file.lines[motion.row_lines[source]].rstrip("\r\n") + ending for source in sources.tolist()]
    split = next(index for index, line in enumerate(header) if line.strip().upper() == "MOTION")
    time_line = next(line for line in header[motion.count_line + 1 :] if line.strip())
    if abs(rate * motion.frame_time - 1) > 1e-9:
        time_line = f"Frame Time: {1 / rate:.8g}{ending}"
    hierarchy = header[:split]
    if new_root:
        first = next(index for index, line in enumerate(hierarchy) if _ROOT.search(line))
        channels = "CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation"
        opening = [line + ending for line in (f"ROOT {new_root}", "{", "\tOFFSET 0 0 0", f"\t{channels}")]
        inner = [_ROOT.sub("JOINT", hierarchy[first], 1), *hierarchy[first + 1 :]]
        hierarchy = [*hierarchy[:first], *opening, *(f"\t{line}" for line in inner), "}" + ending]
        rows = ["0 0 0 0 0 0 " + row for row in rows]
    return [*hierarchy, header[split], f"Frames: {len(rows)}{ending}", time_line, *rows]

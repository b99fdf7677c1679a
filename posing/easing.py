"""Fading a correction in and out, and keeping only the frames that it changes."""

from __future__ import annotations

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import runs, smoothstep, widen
from ..motion.take import Patch

_EASE = 0.125  # seconds


def difference(start: Pose, end: Pose) -> Array:
    """Return the turn about a bone's own axes, and then the move, that take one pose to another (..., 6)."""
    return np.concatenate(
        [quat.log(quat.relative(start.rotations, end.rotations)), end.positions - start.positions], -1
    )


def displaced(pose: Pose, change: Array) -> Pose:
    """Return a pose with a `difference` applied to it."""
    return Pose(quat.multiply(pose.rotations, quat.exp(change[..., :3])), pose.positions + change[..., 3:])


def faded(offsets: Array, held: Array, frames: int) -> Array:
    """Return offsets (frames, 3) that are kept where `held`, and fade smoothly to zero over `frames` elsewhere."""
    result = offsets * held[:, None]
    for start, stop in runs(~held):
        reach = min(stop - start + 1, frames + 1)
        for edge, inward in ((start - 1, 1), (stop, -1)):
            if 0 <= edge < len(held):
                distance = (np.abs(np.arange(start, stop) - edge) / reach)[:, None]
                behind = edge - inward if 0 <= edge - inward < len(held) and held[edge - inward] else edge
                speed = (offsets[edge] - offsets[behind]) * reach
                result[start:stop] += offsets[edge] * (1 - smoothstep(distance))
                result[start:stop] += speed * distance * np.clip(1 - distance, 0, 1) ** 4
    return result


def edge_fade(analysis: TakeAnalysis, rows: slice) -> Array:
    """Return weights (rows,) of 1 that fade to 0 at each end of the rows, unless it is an end of the take."""
    numbers, ease = np.arange(rows.start, rows.stop), min(_EASE * analysis.rate, (rows.stop - rows.start) / 3) + 1
    start = smoothstep((numbers - rows.start + 1) / ease) if rows.start else np.ones(len(numbers))
    return start * (smoothstep((rows.stop - numbers) / ease) if rows.stop < len(analysis) else 1)


def blended(start: Pose, end: Pose, weights: Array) -> Pose:
    """Return poses (frames, bones) a share `weights` (frames,) of the way to `end`, and exactly `end` at 1."""
    result, rows = end.copy(), np.flatnonzero(weights < 1)
    change = difference(start.at(rows), end.at(rows)) * weights[rows, None, None]
    result.rotations[rows], result.positions[rows] = displaced(start.at(rows), change)
    return result


def check_whole(analysis: TakeAnalysis, rows: slice, bones: Array | slice = slice(None)) -> None:
    """Raise an error if these rows and bones have a gap. What was never seen is none: no repair could fill it."""
    gaps = [mask[rows] & ~mask.all(0) for mask in (analysis.no_rotation, analysis.no_position)]
    missing = (gaps[0] | gaps[1])[:, bones].any(1)
    if missing.any():
        raise BonesetterError(f"Frame {analysis.take.frames[rows][missing][0]:g} has missing values: repair it first.")


def changes(analysis: TakeAnalysis, local: Pose, rows: slice) -> list[Patch]:
    """Return a patch for each stretch in which poses (rows, bones) differ from the take, with the bones that do."""
    before = analysis.local.at(rows)
    turned = norm(quat.relative(before.rotations, local.rotations)[..., 1:]) > 1e-6
    moved = norm(local.positions - before.positions) > 1e-6 * analysis.size
    return [patch.shifted(rows.start) for patch in patches_where(local, turned, moved)]


def patches_where(local: Pose, turned: Array, moved: Array) -> list[Patch]:
    """Return a patch of the poses for each stretch in which the masks (frames, bones) mark any bone."""
    patches = []
    for start, stop in runs(~widen(~widen((turned | moved).any(1), 2), 2)):
        bones = (np.flatnonzero(mask[start:stop].any(0)).tolist() for mask in (turned, moved))
        patches.append(Patch(slice(start, stop), local.at(slice(start, stop)), *bones))
    return patches

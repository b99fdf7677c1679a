"""Where twin limbs jump onto each other's paths."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from ..motion.limbs import Limb
from .take_analysis import TakeAnalysis

_MOST_JUMP_LEFT = 0.45  # swapping must leave no more than this share of the jump
_CLEAR_JUMP = 0.25  # radians of jump
_LONGEST_BRIEF_SWAP = 1.0  # seconds


def twins(analysis: TakeAnalysis) -> list[tuple[Limb, Limb]]:
    limbs = analysis.limbs
    return [(limb, limbs[limb.twin]) for index, limb in enumerate(limbs) if limb.twin is not None and limb.twin > index]


def crossings(analysis: TakeAnalysis, pair: tuple[Limb, Limb], rows: slice = slice(None)) -> Array:
    """Return each frame's jump (frames,) where it lands both limbs on each other's paths, and elsewhere 0."""
    world, local = analysis.world.at(rows), analysis.local.at(rows)
    joints = np.array([limb.joints for limb in pair])
    sizes = np.zeros(len(world.positions))
    if len(sizes) < 4:
        return sizes
    directions = unit(np.diff(world.positions[:, joints], axis=2))
    channels = quat.to_matrix(local.rotations[:, joints[:, :2]]).reshape(len(sizes), 2, 2, 9) / np.sqrt(2)
    for track in (directions, channels):
        # Each limb's pose is carried half a frame on from both sides, at the speed that it has there.
        speed = np.diff(track, axis=0)
        kept, crossed = np.inf, np.inf
        for lead, trail in ((0.5, 0.5), (0.0, 0.0)):
            early = track[:-1] + lead * np.concatenate([speed[:1] * 0, speed[:-1]])
            late = track[1:] - trail * np.concatenate([speed[1:], speed[:1] * 0])
            kept = np.minimum(kept, norm(late - early).mean(2).min(1))
            crossed = np.minimum(crossed, norm(late[:, ::-1] - early).mean(2).max(1))
        sizes[1:] = np.maximum(sizes[1:], np.where(crossed < _MOST_JUMP_LEFT * kept, kept, 0))
    return sizes


def crossed_pair(analysis: TakeAnalysis, bones: list[int], rows: slice) -> tuple[Limb, Limb] | None:
    """Return the twin limbs that these bones are, if they change places at the ends of the rows."""
    for pair in twins(analysis):
        paths = [bone for limb in pair for bone in limb.path]
        if all(limb.upper in bones for limb in pair) and set(bones) <= set(paths):
            near = slice(max(rows.start - 3, 0), rows.stop + 3)
            sizes = crossings(analysis, pair, near)[
                [row - near.start for row in (rows.start, rows.stop) if 0 < row < len(analysis)]
            ]
            if len(sizes) and ((sizes > 0.05).all() or sizes.max() > 0.5):
                return pair
    return None


def brief_swaps(analysis: TakeAnalysis, rows: slice) -> Iterator[tuple[tuple[Limb, Limb], slice]]:
    """Yield twin limbs, and the rows between their clear jump onto each other's paths and their jump back."""
    for pair in twins(analysis):
        jumps = (rows.start + np.flatnonzero(crossings(analysis, pair, rows) > _CLEAR_JUMP)).tolist()
        while len(jumps) > 1:
            start = jumps.pop(0)
            if jumps[0] - start < _LONGEST_BRIEF_SWAP * analysis.rate:
                yield pair, slice(start, jumps.pop(0))

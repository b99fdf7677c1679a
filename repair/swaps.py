"""Twin limbs that were mistaken for each other. Nothing is lost, so they are swapped back instead of refilled."""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from ..motion.limbs import Limb
from ..motion.take import Patch, forward
from ..solvers.between import aim
from .study import Study

_BETTER = 0.45  # swapping must leave no more than this share of the jump


def twins(study: Study) -> list[tuple[Limb, Limb]]:
    limbs = study.limbs
    return [(limb, limbs[limb.twin]) for index, limb in enumerate(limbs) if limb.twin is not None and limb.twin > index]


def crossings(study: Study, pair: tuple[Limb, Limb], rows: slice = slice(None)) -> Array:
    """(frames,): the size of the jump from the frame before, where each limb lands on the other's path; else 0."""
    world, local = study.world.at(rows), study.local.at(rows)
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
        sizes[1:] = np.maximum(sizes[1:], np.where(crossed < _BETTER * kept, kept, 0))
    return sizes


def swap_back(study: Study, bones: list[int], rows: slice, sure: bool) -> Patch | None:
    """The repair, if these bones are twin limbs and have changed places; with `sure`, if they are twin limbs."""
    for pair in twins(study):
        paths = [bone for limb in pair for bone in limb.path]
        if not (all(limb.upper in bones for limb in pair) and set(bones) <= set(paths)):
            continue
        near = slice(max(rows.start - 3, 0), rows.stop + 3)
        sizes = crossings(study, pair, near)
        edges = [row - near.start for row in (rows.start, rows.stop) if 0 < row < len(study)]
        if edges and (sure or (sizes[edges] > 0.05).all() or sizes[edges].max() > 0.5):
            return _swapped(study, pair, rows)
    return None


def _swapped(study: Study, pair: tuple[Limb, Limb], rows: slice) -> Patch:
    """From the top down, each pair of bones takes whichever reading joins the frames outside best."""
    skeleton, seen, local = study.skeleton, study.world.at(rows), study.local.at(rows).copy()
    start, stop = pair[0].path.index(pair[0].upper), pair[0].path.index(pair[0].end) + 1
    turned = []
    for both in (list(bones) for bones in zip(pair[0].path[start:stop], pair[1].path[start:stop])):
        above = forward(skeleton.parents, local).rotations[:, skeleton.parents[both]]
        tips = skeleton.tips[both]
        pointed = aim(seen.rotations[:, both], tips, quat.rotate(seen.rotations[:, both], tips)[:, ::-1])
        worlds = (pointed, seen.rotations[:, both], seen.rotations[:, both[::-1]])
        readings = [
            local.rotations[:, both],
            local.rotations[:, both[::-1]],
            *(quat.relative(above, w) for w in worlds),
        ]
        costs = [_mismatch(study, both, rows, reading) for reading in readings]
        if min(costs) < 0.9 * costs[0]:
            local.rotations[:, both] = readings[int(np.argmin(costs))]
            turned += both
    return Patch(rows, Pose(*local), sorted(turned), [])


def _mismatch(study: Study, bones: list[int], rows: slice, rotations: Array) -> float:
    """How far rotations (rows, bones, 4) are from carrying on the motion on either side."""
    total = 0.0
    for inner, row, outward in ((0, rows.start - 1, -1), (-1, rows.stop, 1)):
        if 0 <= row < len(study):
            near, far = study.local.rotations[[row, np.clip(row + outward, 0, len(study) - 1)]][:, bones]
            total += float(quat.angle(quat.slerp(far, near, 2.0), rotations[inner]).sum())
    return total

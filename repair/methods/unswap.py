"""Twin limbs that were mistaken for each other. Nothing is lost, so they are swapped back instead of refilled."""

from __future__ import annotations

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.limbs import Limb
from ...motion.take import Patch, forward_below
from ...solvers.between import aim


def unswapped(analysis: TakeAnalysis, pair: tuple[Limb, Limb], rows: slice) -> Patch:
    """Return a patch that gives each pair of twin bones, from the top down, the reading that best joins its edges."""
    skeleton, seen, local = analysis.skeleton, analysis.world.at(rows), analysis.local.at(rows).copy()
    start, stop = pair[0].path.index(pair[0].upper), pair[0].path.index(pair[0].end) + 1
    world, turned = seen, list[int]()
    for both in (list(bones) for bones in zip(pair[0].path[start:stop], pair[1].path[start:stop])):
        own, facing, tips = local.rotations[:, both], seen.rotations[:, both], skeleton.tips[both]
        in_world = np.array([aim(facing, tips, quat.rotate(facing, tips)[:, ::-1]), facing, facing[:, ::-1]])
        readings = np.array([own, own[:, ::-1], *quat.relative(world.rotations[:, skeleton.parents[both]], in_world)])
        costs = _mismatches(analysis, both, rows, readings)
        if costs.min() < 0.9 * costs[0]:
            local.rotations[:, both] = readings[costs.argmin()]
            world, turned = forward_below(skeleton, local, world, both), turned + both
    return Patch(rows, local, sorted(turned), [])


def _mismatches(analysis: TakeAnalysis, bones: list[int], rows: slice, readings: Array) -> Array:
    """Return how far each of the readings (readings, rows, bones, 4) is from carrying on the motion on either side."""
    totals = np.zeros(len(readings))
    for inner, row, outward in ((0, rows.start - 1, -1), (-1, rows.stop, 1)):
        if 0 <= row < len(analysis):
            near, far = analysis.local.rotations[[row, np.clip(row + outward, 0, len(analysis) - 1)]][:, bones]
            totals += quat.angle(quat.slerp(far, near, 2.0), readings[:, inner]).sum(1)
    return totals

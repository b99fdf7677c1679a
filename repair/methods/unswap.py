"""Twin limbs that were mistaken for each other. Nothing is lost, so they are swapped back instead of refilled."""

from __future__ import annotations

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.limbs import Limb
from ...motion.take import Patch, forward
from ...solvers.between import aim


def unswapped(analysis: TakeAnalysis, pair: tuple[Limb, Limb], rows: slice) -> Patch:
    """Return a patch in which each pair of bones, from the top down, has the reading that best joins the frames
    outside.
    """
    skeleton, seen, local = analysis.skeleton, analysis.world.at(rows), analysis.local.at(rows).copy()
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
        costs = [_mismatch(analysis, both, rows, reading) for reading in readings]
        if min(costs) < 0.9 * costs[0]:
            local.rotations[:, both] = readings[int(np.argmin(costs))]
            turned += both
    return Patch(rows, Pose(*local), sorted(turned), [])


def _mismatch(analysis: TakeAnalysis, bones: list[int], rows: slice, rotations: Array) -> float:
    """Return how far rotations (rows, bones, 4) are from carrying on the motion on either side."""
    total = 0.0
    for inner, row, outward in ((0, rows.start - 1, -1), (-1, rows.stop, 1)):
        if 0 <= row < len(analysis):
            near, far = analysis.local.rotations[[row, np.clip(row + outward, 0, len(analysis) - 1)]][:, bones]
            total += float(quat.angle(quat.slerp(far, near, 2.0), rotations[inner]).sum())
    return total

"""Joint limits: learned from the take, since fixed human ones spoil ballet, and enforced on a range."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.take import Patch
from ..posing.easing import changes, check_whole
from ..posing.problem import PoseProblem
from ..repair import Fault
from ..solvers.joints import Joints, to_angles


def learn_limits(analysis: TakeAnalysis, faults: Sequence[Fault], margin: float) -> dict[int, tuple[Array, Array]]:
    """Return lower and upper angles (3,) that hold every good frame, for each animated bone below the hips.

    As in Blender, the range always holds the rest pose, and the two swings bound an ellipse.
    """
    bad = analysis.no_rotation.copy()
    for fault in faults:
        bones = analysis.skeleton.indices(fault.bones)
        # A child that kept its orientation under a bad parent has bad angles of its own.
        bad[analysis.take.rows(fault.first, fault.last)] |= analysis.skeleton.lineage[bones].any(0)
    carrying = analysis.skeleton.lineage[:, analysis.anatomy.hubs].any(1)
    limits = {}
    for bone in np.flatnonzero(analysis.anatomy.turns & ~carrying & ~bad.all(0)).tolist():
        rotations = quat.relative(analysis.skeleton.rest.rotations[bone], analysis.local.rotations[~bad[:, bone], bone])
        angles = to_angles(rotations)
        swings = quat.exp(angles * [1, 0, 1])[:, 1::2]
        radii = np.maximum([-swings.min(0), swings.max(0)], 1e-3)
        # The corners of the data's box lie outside the ellipse: widen the lesser swing to take them in.
        major = int(radii.max(0).argmax())
        radii[:, major] = np.sin(np.minimum(np.arcsin(radii[:, major]) + max(margin, 0.02) / 2, np.pi / 2))
        shares = swings / np.where(swings < 0, radii[0], radii[1])
        room = np.sqrt(np.maximum(1 - shares[:, major] ** 2, 1e-6))
        radii[:, 1 - major] = np.minimum(radii[:, 1 - major] * max((np.abs(shares[:, 1 - major]) / room).max(), 1), 1)
        extent = np.zeros((2, 3))
        extent[:, ::2], extent[:, 1] = 2 * np.arcsin(radii), np.maximum([-angles[:, 1].min(), angles[:, 1].max()], 0)
        extent[:, [1, 2 - 2 * major]] += margin
        extent[extent > np.pi] = np.inf
        # Far from its rest pose, a joint's swings may fit in no ellipse. They are then left free.
        if not np.allclose(Joints.chain(1, lower=-extent[0], upper=extent[1]).clamp(angles[:, None])[:, 0], angles):
            extent[:, ::2] = np.inf
        extent[:, np.isinf(extent).any(0)] = np.inf
        limits[bone] = -extent[0], extent[1]
    return limits


def enforce_limits(analysis: TakeAnalysis, bones: Sequence[int], rows: slice) -> list[Patch]:
    """Bring each bone to the nearest pose within the skeleton's limits. Frames that are within them are left alone."""
    check_whole(analysis, rows, np.array(bones))
    fit = PoseProblem(
        analysis.skeleton,
        Plan(unknown_rotation=list(bones)),
        analysis.local.at(rows).copy(),
        analysis.world.at(rows),
        analysis.size,
    )
    fit.solve()
    return changes(analysis, fit.local, rows)

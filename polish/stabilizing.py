"""Re-solve a take that is a little wrong everywhere, as one from a phone, a webcam or a depth camera is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.jitter import jitter_of
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import treadmill_offset
from ..analysis.trust import Plan
from ..analysis.upright import sole
from ..errors import BonesetterError
from ..motion import Pose
from ..motion.arrays import Array, norm
from ..motion.limbs import Limb
from ..motion.series import runs
from ..motion.take import Patch
from ..posing.easing import blended, check_whole, edge_fade
from ..posing.loops import round_the_seam
from ..repair.methods.stabilize import stabilized
from .planting import planted

STRENGTHS = (0.1, 10.0)
_WANDER = 15.0  # times the jitter: how far a tracker lets a standing foot stray


def stabilize(analysis: TakeAnalysis, rows: slice | None = None, strength: float = 1.0) -> list[Patch]:
    """At a `strength` of 1, the take's own jitter says how firm to be."""
    rows, (low, high) = rows or slice(0, len(analysis)), STRENGTHS
    if not low <= strength <= high:
        raise BonesetterError(f"The strength must be from {low:g} to {high:g}, not {strength:g}.")
    check_whole(analysis, rows)

    def solved(analysis: TakeAnalysis, _: Array, rows: slice) -> Pose:
        skeleton, anatomy, margin = analysis.skeleton, analysis.anatomy, round(analysis.rate)
        plan = Plan(*(np.flatnonzero(mask).tolist() for mask in (anatomy.turns, anatomy.moves & skeleton.can_move)))
        wide = slice(max(rows.start - margin, 0), min(rows.stop + margin, len(analysis)))
        steady = TakeAnalysis(replace(analysis.take.part(wide), local=stabilized(analysis, plan, wide, strength)))
        steady.rate, steady.limbs, steady.ground = analysis.rate, analysis.limbs, analysis.ground
        local = planted(steady, _standing(steady, strength * jitter_of(analysis)), slice(0, len(steady)), True)
        inside = local.at(slice(rows.start - wide.start, rows.stop - wide.start))
        return blended(analysis.local.at(rows), inside, edge_fade(analysis, rows))

    return round_the_seam(analysis, rows, solved) if len(analysis) >= 8 else []


def _standing(analysis: TakeAnalysis, jitter: float) -> dict[Limb, Array]:
    """The contacts in which the foot moves no further than the tracker could have made it. Any other really slides."""
    held, moving = contact_masks(analysis, find_contacts(analysis)), treadmill_offset(analysis)[:, None]
    for limb, mask in held.items():
        points = (sole(analysis.skeleton, limb, analysis.world) + moving) / analysis.size
        for start, stop in runs(mask):
            mask[start:stop] = norm(np.ptp(points[start:stop], axis=0)).min() < _WANDER * jitter
    return {limb: mask for limb, mask in held.items() if mask.any()}

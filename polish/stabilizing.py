"""Stabilize a take that is a little wrong everywhere, as one from a phone, a webcam or a depth camera is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.jitter import body_trembles, jitter_of
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import has_fixed_hips, treadmill_offset
from ..analysis.trust import Plan
from ..analysis.upright import sole
from ..errors import BonesetterError
from ..motion import Pose
from ..motion.arrays import Array, norm
from ..motion.limbs import Limb
from ..motion.noise import FEWEST_SAMPLES
from ..motion.series import runs
from ..motion.take import Patch
from ..posing.easing import blended, check_whole, edge_fade
from ..posing.loops import round_the_seam
from ..posing.steadying import steadied
from ..repair.methods.stabilize import stabilized
from .planting import planted

STRENGTHS = (0.1, 10.0)
_WANDER, _MOST_WANDER = 15.0, 0.1  # times the jitter, and body sizes: how far a tracker lets a standing foot stray


def stabilize(
    analysis: TakeAnalysis, rows: slice | None = None, strength: float = 1.0, bones: Sequence[int] | None = None
) -> list[Patch]:
    """Return patches that remove jitter, outliers and brief swaps, and plant the feet if the whole body trembles.

    At a `strength` of 1, the take's own noise says how firm to be. If `bones` are given, no other bone changes.
    """
    rows, (low, high) = rows or slice(0, len(analysis)), STRENGTHS
    if not low <= strength <= high:
        raise BonesetterError(f"The strength must be from {low:g} to {high:g}, not {strength:g}.")
    check_whole(analysis, rows)
    chosen = np.isin(np.arange(len(analysis.skeleton)), range(len(analysis.skeleton)) if bones is None else bones)
    turning, moving = analysis.anatomy.turns, analysis.anatomy.moves & analysis.skeleton.can_move
    plan = Plan(np.flatnonzero(turning & chosen).tolist(), np.flatnonzero(moving & chosen).tolist())
    plants = chosen[turning | moving].all() and (body_trembles(analysis) or analysis.take.floor is not None)

    def steady(samples: TakeAnalysis) -> Pose:
        local = steadied(samples, plan, strength)
        if not plants:
            return local
        calm = TakeAnalysis(replace(samples.take, local=local))
        calm.limbs, calm.stance = samples.limbs, samples.stance
        calm.rate = min(calm.rate, samples.rate)  # noise can make a take seem faster than its stated rate
        # Under hips that are fixed in space the feet have to slide, until the travel is restored.
        held = {} if has_fixed_hips(calm) else _standing_feet(calm, strength * jitter_of(analysis))
        return planted(calm, held, slice(0, len(calm)), unsteady=True)

    def solved(unrolled: TakeAnalysis, _: Array, rows: slice) -> Pose:
        return blended(unrolled.local.at(rows), stabilized(unrolled, plan, rows, steady), edge_fade(unrolled, rows))

    return round_the_seam(analysis, rows, solved) if len(analysis) >= FEWEST_SAMPLES else []


def _standing_feet(analysis: TakeAnalysis, jitter: float) -> dict[Limb, Array]:
    """Return each leg's contacts as a mask (frames,), without those in which it slides further than jitter explains."""
    held, moving = contact_masks(analysis, find_contacts(analysis)), treadmill_offset(analysis)[:, None]
    for limb, mask in held.items():
        points = (sole(analysis.skeleton, limb, analysis.world) + moving) / analysis.size
        for start, stop in runs(mask):
            mask[start:stop] = norm(np.ptp(points[start:stop], axis=0)).min() < min(_WANDER * jitter, _MOST_WANDER)
    return {limb: mask for limb, mask in held.items() if mask.any()}

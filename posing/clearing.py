"""Keep a body above the floor, with the least change."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion.arrays import Array, isotropic, norm
from ..motion.series import envelope, moving_mean
from ..motion.take import forward
from ..solvers.terms import Bends, Places, Term
from .easing import difference, displaced
from .problem import PoseProblem
from .terms import AboveFloor

EASE = 0.035  # seconds: a quarter of the time in which a push comes and goes
_SLIGHT = 1e-3  # body sizes
_JUMPY = 0.1  # radians
_HEAVY = 12.0  # how much less readily the body moves, by its size, than a limb turns by a radian


def keep_above(analysis: TakeAnalysis, fit: PoseProblem, floor: Callable[[Array], Array], weights: Array) -> bool:
    """Lift what the fit's plan can move out of the floor, and return whether anything was too low.

    The fit's samples are a run of frames. `floor` takes points (frames, points, 3) to the least height of each, and
    `weights` (frames,) fades the lift. The lifts are smoothed beforehand, so that each frame can be solved alone.
    """
    body, up, size, plan = analysis.body, analysis.stance.up, analysis.size, fit.plan
    adrift, askew = plan.unknown(analysis.skeleton.parents)
    if not len(loose := np.flatnonzero(adrift[body.bones] | (askew[body.bones] & body.offsets.any(1)))):
        return False
    world = forward(analysis.skeleton.parents, fit.local)
    points = body.points(world)[:, loose]
    heights, levels = points @ up / size, floor(points) / size
    depths = np.where(levels - heights > _SLIGHT, levels - heights, 0)
    if not depths.any():
        return False
    lifts = envelope(depths, max(round(EASE * analysis.rate), 1)) * weights[:, None]
    levels = np.where(lifts > 0, heights + lifts, np.clip(levels, heights - 9, heights))
    above = analysis.skeleton.lineage[:, body.bones[loose][depths.any(0)]].any(1)
    turning = [
        bone for bone in plan.unknown_rotation if analysis.anatomy.turns[bone] and (above[bone] or plan.fixed_position)
    ]
    sliding = [bone for bone in plan.unknown_position if bone == body.hub]

    def terms(rows: Array) -> list[Term]:
        places = world.positions[rows][:, sliding]
        return [
            keeping_rotations(analysis, fit, turning, rows),
            Places(np.array(sliding, int), places, steady_weights(places, _HEAVY)),
            AboveFloor(body.bones[loose], body.offsets[loose], up, levels[rows]),
        ]

    if turning or sliding:
        rows = np.flatnonzero(lifts.any(1))
        if nudge(analysis, fit, rows, terms, turning, sliding):  # from that smooth start the answers are alike
            fit.solve_each_frame(rows, terms, turning, sliding, 2)
    return True


def nudge(
    analysis: TakeAnalysis,
    fit: PoseProblem,
    rows: Array,
    terms: Callable[[Array], list[Term]],
    turning: list[int],
    sliding: list[int],
) -> bool:
    """Solve some of the fit's rows one by one, smooth the answers that jump, and return whether any did."""
    if not len(rows):
        return False
    span, radius = slice(rows[0], rows[-1] + 1), max(round(EASE * analysis.rate), 1)
    start, bones = fit.local.at(span).copy(), [*turning, *fit.plan.fixed_orientation, *sliding]
    fit.solve_each_frame(rows, terms, turning, sliding, 5)
    change = difference(start, fit.local.at(span))[:, bones]
    smooth = moving_mean(moving_mean(change, radius), radius)
    jumpy = envelope((norm((change - smooth)[..., :3]).max(1) > _JUMPY) * 1.0, radius)
    if jumpy.any():
        smooth = moving_mean(moving_mean(smooth, 2 * radius), 2 * radius)
        change += (
            (smooth - change) * jumpy[:, None, None] * np.isin(np.arange(span.start, span.stop), rows)[:, None, None]
        )
        fit.local.rotations[span, bones], fit.local.positions[span, bones] = displaced(
            start.at(slice(None), bones), change
        )
    return bool(jumpy.any())


def keeping_rotations(analysis: TakeAnalysis, fit: PoseProblem, bones: list[int], rows: Array) -> Bends:
    """Return a term that keeps the bones' present rotations, the more firmly the more a bone carries."""
    values, loads = fit.local.rotations[rows][:, bones], analysis.skeleton.lineage[bones] @ analysis.anatomy.reach
    return Bends(np.array(bones, int), values, steady_weights(values, 1 + np.minimum(2 * loads / analysis.size, 8)))


def steady_weights(goals: Array, weights: Array | float) -> Array:
    """Return weight matrices (frames, goals, 3, 3) that are the same in every direction and on every frame.

    `goals` (frames, goals, n) gives only the shape, and `weights` is one number or one for each goal.
    """
    return np.broadcast_to(isotropic(weights), (*goals.shape[:2], 3, 3))

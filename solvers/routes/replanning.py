"""Plan a route, and plan it again wherever it is flawed."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array
from ...motion.series import runs
from ..following import lurches, solve_path
from ..searches import HingeSearch
from ..tolerance import LURCH
from .planner import plan_route

_NEARBY = 2.2  # chain lengths along the path


def solve_route(search: HingeSearch, travel: Array, restarts: int, iterations: int) -> Array:
    """Return angles (frames, hinges) along a planned route.

    Where the route flips or misses, it is planned again from more starts: nearby at first, and then as a whole.
    """
    rows, along = np.arange(len(travel)), np.cumsum(travel)

    def judged(state: Array) -> tuple[tuple[int, float], Array, Array]:
        missed, steps = ~search.reached(state, rows), lurches(search, state, travel)
        return (int(missed.sum()), float(steps.max())), state, missed | (steps >= LURCH)

    def planned(state: Array, part: slice, starts: int) -> Array:
        route, state = plan_route(search.fit, search.start[0], travel, starts, state, part), state.copy()
        state[part] = search.descend(route, rows[part], iterations)[0]
        return state

    everywhere = slice(0, len(rows))
    score, best, flawed = judged(planned(np.array(search.start), everywhere, 2 * restarts + 1))
    for reach, starts in ((_NEARBY, 4 * restarts + 1), (np.inf, 6 * restarts + 1)):
        if not flawed.any():
            return best
        nearest = along[flawed][np.minimum(np.searchsorted(along[flawed], along - reach), flawed.sum() - 1)]
        state = best
        for start, stop in runs(np.abs(nearest - along) <= reach):
            state = planned(state, slice(start, stop), starts)
        score, best, flawed = min((score, best, flawed), judged(state), key=lambda attempt: attempt[0])
    if score[1] < LURCH:
        return best
    followed = judged(solve_path(search, travel, restarts, iterations))
    return followed[1] if followed[0] < score else best

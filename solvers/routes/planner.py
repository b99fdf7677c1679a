"""A route through a hinged chain's many answers, for targets on a path.

Bounded hinges cannot simply follow a path: one that circles the base runs into a stop. So a few frames are solved from
many starts, and the answers are joined where the straight way from one to the next stays nearest to the path.
"""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from ...motion.arrays import Array
from ..hinges.point_fit import PointFit

_SPACING = 0.4  # chain lengths that the targets travel between two such frames
_ITERATIONS = 6
_BLOCK = 64  # frames whose joins are held in memory at once
# Costs, against the squared radians from one answer to the next.
_MISSING, _DETOUR = 30.0, 2000.0  # a chain length of miss, and a squared one half way
_STRAYING = 0.1  # a squared radian from the reference pose


def plan_route(fit: PointFit, start: Array, travel: Array, starts: int, state: Array, rows: slice) -> Array:
    """Return angles (rows, hinges) to descend from, which join `state` (frames, hinges) at the ends of the rows.

    `travel` (frames,) is how far the targets have moved since the frame before.
    """
    along = np.cumsum(travel)
    inner = np.flatnonzero(np.diff(np.floor((along[rows] - along[rows.start]) / _SPACING))) + rows.start + 1
    keys = np.unique(np.r_[rows.start, inner, rows.stop - 1])
    # From the reference pose itself to anywhere within the bounds.
    low, high = np.maximum(fit.tree.lower, start - np.pi), np.minimum(fit.tree.upper, start + np.pi)
    anywhere = np.random.default_rng(starts).uniform(low, high, (starts, len(start)))
    seeds = start + (anywhere - start) * np.minimum(np.linspace(0, 2, starts), 0.9)[:, None]
    states, costs = fit.descend(np.repeat(seeds, len(keys), 0), np.tile(keys, starts), _ITERATIONS)
    states = np.ascontiguousarray(states.T).reshape(len(start), starts, len(keys))
    for end, held in ((0, rows.start > 0), (-1, rows.stop < len(travel))):
        if held:
            states[..., end], costs.reshape(starts, -1)[:, end] = state[keys[end], :, None], 0

    own = _MISSING * np.sqrt(costs).reshape(starts, -1) + _STRAYING * np.square(states.T - start).sum(-1).T
    middles = np.searchsorted(along, (along[keys[1:]] + along[keys[:-1]]) / 2)
    totals, earlier = own[:, 0], []
    for first in range(0, len(middles), _BLOCK):
        joins = _join_costs(fit, states[..., first : first + _BLOCK + 1], middles[first : first + _BLOCK])
        for key, join in enumerate(joins.T, first + 1):  # `cheapest_path` would hold the cube of the starts
            through = join + totals
            earlier.append(through.argmin(1))
            totals = through.min(1) + own[:, key]
    choice = list(accumulate(reversed(earlier), lambda later, best: best[later], initial=totals.argmin()))[::-1]
    chosen = states[:, choice, np.arange(len(keys))]
    return np.array([np.interp(along[rows], along[keys], angles) for angles in chosen]).T


def _join_costs(fit: PointFit, states: Array, middles: Array) -> Array:
    """Return the cost (from, to, keys - 1) of going straight between answers (hinges, starts, keys)."""
    earlier, later = states[:, :, None, :-1], states[:, None, :, 1:]
    apart = np.square(later - earlier).sum(0)
    # Only the shorter joins are worth a look at where they pass half way.
    near = np.nonzero(apart <= np.sort(apart, 1)[:, len(apart) // 4, None])
    halfway = (earlier[:, near[0], 0, near[2]] + later[:, 0, near[1], near[2]]) / 2
    misses = np.full_like(apart, np.inf)
    misses[near] = np.sqrt(np.square(fit.errors(halfway, middles[near[2]])).sum((0, 1)))
    return apart + _DETOUR * np.square(misses - misses.min((0, 1)))  # what no join avoids is out of reach

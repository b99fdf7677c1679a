"""Searching for unrelated poses, and following a path of them.

All frames descend together from a reference pose. On their own, neighbouring frames can settle on different solutions,
which shows as a flip. Where that happens the path is followed instead, a short stretch at a time, each stretch starting
from the end of the last.
"""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, norm
from ..motion.series import moving_mean, nearest_valid
from .problem import Problem
from .searches import Search

_STRETCH = 0.1  # how far the goals travel in one stretch, in chain lengths or radians


def solve_poses(search: Search, start: Array, rows: Array, restarts: int, iterations: int) -> Array:
    """Return the best state for each of some unrelated rows. A row that misses is tried again from other starts."""
    state, cost = search.descend(start, rows, iterations)
    random = np.random.default_rng(0)
    # The first nudge is slight: it only has to unbalance a straight chain. The bolder ones are tried side by side.
    for sizes in ([0.1], np.minimum(0.1 * 3.0 ** np.arange(1, restarts), 1.5))[:restarts]:
        if not len(missed := np.flatnonzero(~search.reached(state, rows))):
            break
        nudges = (random.normal(size=(len(sizes), *search.turns.shape)).T * sizes).T * search.turns
        starts = (start[missed] + nudges[:, None]).reshape(-1, *start.shape[1:])
        trials, costs = search.descend(starts, np.tile(rows[missed], len(sizes)), iterations)
        for trial, trial_cost in zip(np.split(trials, len(sizes)), np.split(costs, len(sizes))):
            better = (trial_cost < 0.98 * cost[missed]) & (cost[missed] > search.solved)
            state[missed[better]], cost[missed[better]] = trial[better], trial_cost[better]
    return state


def solve_path(search: Search, travel: Array, restarts: int, iterations: int) -> Array:
    """Return states that reach the goals of a path without flipping from one solution to another."""
    rows = np.arange(len(travel))
    state, _ = search.descend(search.start, rows, iterations)
    if lurches(search, state, travel).max() <= 1e-3 and search.reached(state, rows).all():
        return state
    return search.descend(_follow_in_stretches(search, travel, restarts, iterations), rows, iterations)[0]


def lurches(search: Search, state: Array, travel: Array) -> Array:
    """Return how far (frames,) each step from the frame before exceeds what the goals' travel explains, in radians."""
    steps = np.abs(np.diff(state - search.start, axis=0)).reshape(len(state) - 1, -1).T
    return np.r_[0, np.ascontiguousarray(steps).max(0, initial=0)] - 6 * travel


def _follow_in_stretches(search: Search, travel: Array, restarts: int, iterations: int) -> Array:
    """Return states found one short stretch after another, each from where the one before it ended."""
    rows, state = np.arange(len(travel)), np.array(search.start)
    stretches = np.split(rows, np.flatnonzero(np.diff(np.floor(np.cumsum(travel) / _STRETCH))) + 1)
    change = solve_poses(search, search.start[:1], rows[:1], restarts, iterations)[0] - search.start[0]
    for stretch in stretches:
        state[stretch] = solve_poses(search, search.start[stretch] + change, stretch, min(restarts, 1), iterations)
        change = state[stretch[-1]] - search.start[stretch[-1]]
    # Stretches meet at slight corners, which smoothing rounds.
    return search.start + moving_mean(state - search.start, min(max(len(rows) // len(stretches) // 2, 1), 3))


def travel_of(problem: Problem) -> Array:
    """Return how far (frames,) the goals and the reference pose have moved since the frame before."""
    places = np.take_along_axis(problem.places.values, nearest_valid(problem.places.active)[..., None], 0)
    steps = [norm(np.diff(places, axis=0)) / problem.length]
    turning = [problem.facings.values, problem.bends.values, *([] if problem.still else [problem.reference.rotations])]
    steps += [quat.angle(rotations[:-1], rotations[1:]) / 2 for rotations in turning]
    return np.concatenate([[0], np.hstack(steps).max(1)])

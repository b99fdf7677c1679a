"""The whole method: all of a chain's points are fitted at once, starting from the sequential answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.series import moving_mean
from ...solvers.hinges.point_fit import PointFit
from ...solvers.hinges.tree import HingeTree
from ...solvers.tolerance import LURCH
from ..models.model import Model
from .sequential import segment_length, solve_sequential

_CHUNK, _OVERLAP = 4000, 16  # frames
_SMOOTHNESS = 0.08  # how hard an angle is drawn to its neighbours in time, in chain lengths per radian
Mapper = Callable[..., Iterator[Any]]


def solve_whole(model: Model, points: Array, weights: Array, mapper: Mapper = map) -> Array:
    """Return the angles (frames, dofs) that fit all of a chain's points at once. `mapper` may use processes."""
    angles = solve_sequential(model, points, weights)
    moves, jobs, places = model.tree.moves & (weights.any(0) & ~model.fixed)[:, None], [], []
    for group in {tuple(np.flatnonzero(moves[:, np.argmax(row)])) for row in moves if row.any()}:
        tree, nodes, hinges = model.tree.part(np.array(group))
        for start in range(0, len(points), _CHUNK):
            rows = slice(max(start - _OVERLAP, 0), start + _CHUNK + _OVERLAP)
            jobs.append(
                (tree, points[rows][:, nodes], weights[rows][:, nodes], angles[rows][:, hinges], model.seeds[hinges])
            )
            places.append((start, start - rows.start, hinges))
    for (start, skip, hinges), solved in zip(places, mapper(_refine, *zip(*jobs)) if jobs else ()):
        angles[start : start + _CHUNK, hinges] = solved[skip : skip + _CHUNK]
    return np.clip(angles, model.tree.lower, model.tree.upper)  # single precision can round past a bound


def _refine(tree: HingeTree, points: Array, weights: Array, angles: Array, seeds: Array) -> Array:
    """Return better angles for one chain.

    Each round starts from the last one's smoothed angles and is drawn to them, which settles what the points cannot.
    """
    rows, free, weights = np.arange(len(points)), np.ones(angles.shape[1], bool), weights / segment_length(tree)
    for radius, pull, towards_seeds in ((3, 0.5 * _SMOOTHNESS, 0.3), (2, _SMOOTHNESS, 0.02), (1, _SMOOTHNESS, 0.0)):
        preferred = moving_mean(angles, radius)
        problem = PointFit(tree, points, weights, free, preferred + towards_seeds * (seeds - preferred), pull)
        angles, _ = problem.descend(preferred, rows, 12)
    for harder in 8 * 1.5 ** np.arange(7):  # what still lurches is drawn ever harder, on those frames alone
        lurching = np.abs(np.diff(angles, axis=0)).max(1, initial=0) > LURCH
        if not len(near := np.flatnonzero(np.r_[lurching, False] | np.r_[False, lurching])):
            break
        preferred = moving_mean(angles, 1)
        angles[near], _ = PointFit(tree, points, weights, free, preferred, harder * _SMOOTHNESS).descend(
            preferred[near], near, 6
        )
    return angles

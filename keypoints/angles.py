"""From aligned points to joint angles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..motion.arrays import Array, cross, moving_mean, norm, unit
from ..solvers.hinged import HingeTree, PointFit
from ..solvers.sequential import LURCH, aim_hinges
from .model import Model

_CHUNK, _OVERLAP = 4000, 16  # frames
_STEADYING = 0.08  # how hard an angle is drawn to its neighbours in time, in chain lengths per radian
Mapper = Callable[..., Iterator[Any]]


def solve_sequential(model: Model, points: Array, weights: Array) -> Array:
    """Angles (frames, dofs), each stage fitted to one point with the earlier stages fixed.

    `points` is (frames, model points, 3) and `weights` (frames, model points), zero where a point is missing.
    """
    angles = np.tile(model.seeds, (len(points), 1))
    for point, hinges in _stages(model, weights.any(0)).items():
        tree, nodes, kept = model.tree.part(np.array([point]))
        rows, own = np.flatnonzero(weights[:, point]), np.searchsorted(kept, hinges)
        start = angles[rows][:, kept]
        start[:, own] = 0
        positions, _, axes = tree.pose(start)
        pivot = positions[:, tree.owners[own[-1]]]
        apart = positions[:, tree.owners[own[0]]] - pivot
        if len(own) <= 2 and norm(cross(apart, axes[:, own[0]])).max() <= 1e-6 * np.ptp(tree.rest):
            bone, targets = positions[:, -1] - pivot, points[rows, point] - pivot
            solved = aim_hinges(axes[:, own], bone, targets, tree.lower[own], tree.upper[own], model.seeds[hinges])
        else:  # more than two hinges, or two that do not meet, have no closed form
            only = weights[rows][:, nodes] * (nodes == point) / _length(tree)
            start, free = angles[rows][:, kept], np.isin(kept, hinges)
            fit = PointFit(tree, points[rows][:, nodes], only, free, start, 0.01)
            solved = fit.descend(start + 0.05 * free, np.arange(len(rows)), 30)[0][:, own]
        for hinge, column in zip(hinges, solved.T):
            angles[:, hinge] = np.interp(np.arange(len(points)), rows, column)
    return angles


def solve_whole(model: Model, points: Array, weights: Array, mapper: Mapper = map) -> Array:
    """Angles (frames, dofs) fitted to all of a chain's points at once. `mapper` may spread the work over processes."""
    angles = solve_sequential(model, points, weights)
    moves, jobs, places = model.tree.moves() & (weights.any(0) & ~model.fixed)[:, None], [], []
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
    return angles


def _refine(tree: HingeTree, points: Array, weights: Array, angles: Array, seeds: Array) -> Array:
    """Each round starts from the last one's smoothed angles and is drawn to them, which settles what points cannot."""
    rows, free, weights = np.arange(len(points)), np.ones(angles.shape[1], bool), weights / _length(tree)
    for radius, pull, loyalty in ((3, 0.5 * _STEADYING, 0.3), (2, _STEADYING, 0.02), (1, _STEADYING, 0.0)):
        preferred = moving_mean(angles, radius)
        fit = PointFit(tree, points, weights, free, preferred + loyalty * (seeds - preferred), pull)
        angles, _ = fit.descend(preferred, rows, 12)
    for harder in 8 * 1.5 ** np.arange(7):  # what still lurches is drawn ever harder, on those frames alone
        lurching = np.abs(np.diff(angles, axis=0)).max(1, initial=0) > LURCH
        if not len(near := np.flatnonzero(np.r_[lurching, False] | np.r_[False, lurching])):
            break
        preferred = moving_mean(angles, 1)
        angles[near], _ = PointFit(tree, points, weights, free, preferred, harder * _STEADYING).descend(
            preferred[near], near, 6
        )
    return angles


def _length(tree: HingeTree) -> float:
    """The mean length of the tree's segments, which makes its errors free of units."""
    lengths = norm(tree.rest - tree.rest[tree.parents])[tree.owners[0] + 1 :]
    return float(lengths[lengths > 0].mean()) if lengths.any() else 1.0


def _stages(model: Model, seen: Array) -> dict[int, Array]:
    """The hinges that are fitted to each point, from the body outwards."""
    tree, moves, stages = model.tree, model.tree.moves(), np.full(len(model.dofs), -1)
    for hinge, dof in enumerate(model.dofs):
        below = np.flatnonzero(moves[:, hinge] & seen)
        levers = tree.rest[below] - tree.rest[tree.owners[hinge]]
        below, levers = below[norm(levers) > 1e-9], levers[norm(levers) > 1e-9]
        if dof.fitted_to and (named := model.names.index(dof.fitted_to)) in below:
            stages[hinge] = named
        elif len(below):
            # A hinge along its own bone moves nothing until the next joint bends.
            idle = norm(cross(unit(levers[0]), tree.axes[hinge])) < 0.05
            beyond = [point for point in below if (moves[point] & (tree.owners >= below[0])).any()]
            stages[hinge] = below[0] if not idle else beyond[0] if beyond else -1
    return {int(point): np.flatnonzero(stages == point) for point in np.unique(stages[stages >= 0])}

"""The sequential method: from the body outwards, each joint is fitted to the next point."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array, cross, norm
from ...solvers.hinges.point_fit import PointFit
from ...solvers.hinges.sequential import aim_hinges
from ...solvers.hinges.tree import HingeTree
from ..models.model import Model


def solve_sequential(model: Model, points: Array, weights: Array) -> Array:
    """Return the angles (frames, dofs). Each stage of hinges is fitted to one point, with the earlier stages fixed.

    `points` is (frames, model points, 3) and `weights` (frames, model points), zero where a point is missing.
    """
    tree, stages = model.tree, _stages(model, weights.any(0))
    angles = np.repeat(model.seeds[:, None], len(points), 1)
    for wave in _independent_groups(tree, stages):
        direct = {point: stages[point] for point in wave if _has_closed_form(tree, stages[point])}
        if direct:
            _solve_directly(model, direct, points, weights, angles)
        for point in wave:
            if point not in direct:
                _solve_iteratively(tree, point, stages[point], points, weights, angles)
    return np.clip(angles.T, tree.lower, tree.upper)


def _independent_groups(tree: HingeTree, stages: dict[int, Array]) -> list[list[int]]:
    """Return the stages' points in groups that do not depend on each other, such as the same joint of every leg."""
    waves: dict[int, list[int]] = {}
    fitted_in, needed_by = np.full((2, len(tree.owners)), -1)
    for point, hinges in stages.items():
        wave = max(fitted_in[tree.moves[point]].max(), needed_by[hinges].max()) + 1
        fitted_in[hinges], needed_by[tree.moves[point]] = wave, np.maximum(needed_by[tree.moves[point]], wave)
        waves.setdefault(wave, []).append(point)
    return list(waves.values())


def _has_closed_form(tree: HingeTree, hinges: Array) -> bool:
    """Return whether these are one hinge, or two whose axes always meet at the second."""
    first, last = tree.owners[hinges[[0, -1]]]
    if first == last:
        return len(hinges) <= 2
    apart, between = tree.rest[first] - tree.rest[last], tree.moves[last] & ~tree.moves[first]
    between[: hinges[0]] = False
    return len(hinges) <= 2 and norm(cross(apart, tree.axes[between])).max(initial=0) <= 1e-6 * np.ptp(tree.rest)


def _solve_directly(model: Model, stages: dict[int, Array], points: Array, weights: Array, angles: Array) -> None:
    """Solve several stages in closed form, as one long path, into `angles` (dofs, frames)."""
    tree, nodes = model.tree, np.array(list(stages))
    pairs = np.array([hinges[[0, -1]] for hinges in stages.values()]).T
    start = angles.astype(np.float32)
    start[pairs] = 0
    posed, seen = tree.posed(start, nodes), weights.T[nodes] > 0
    axes, pivots = posed.axes[pairs], posed.pivots[pairs[1]]
    ranges = np.array([tree.lower, tree.upper, model.seeds], np.float32)[:, pairs]
    # A lone hinge gets an outer one that cannot turn.
    lone = pairs[0] == pairs[1]
    axes[0, lone], ranges[:, 0, lone] = posed.frames[pairs[0, lone], 0], 0
    targets = points.transpose(1, 2, 0)[nodes].astype(np.float32)
    vectors = np.stack([*axes, posed.positions - pivots, targets - pivots]).swapaxes(1, 2).reshape(4, 3, -1)
    vectors, counts = vectors.compress(seen.ravel(), 2), seen.sum(1)
    joined = np.ones(counts.sum(), bool)
    joined[np.cumsum(counts) - 1] = False
    solved = aim_hinges(vectors[:2], vectors[2], vectors[3], np.repeat(ranges, counts, 2), joined[:-1])
    for pair, rows, columns in zip(pairs.T, seen, np.split(solved, np.cumsum(counts)[:-1], 1)):
        for hinge, column in zip(pair, columns):
            angles[hinge] = _on_all_frames(rows, column)


def _solve_iteratively(
    whole: HingeTree, point: int, hinges: Array, points: Array, weights: Array, angles: Array
) -> None:
    """Solve one stage by iteration, into `angles` (dofs, frames)."""
    (tree, nodes, kept), seen = whole.part(np.array([point])), weights[:, point] > 0
    only = weights[seen][:, nodes] * (nodes == point) / segment_length(tree)
    start, free = angles[kept].T[seen], np.isin(kept, hinges)
    problem = PointFit(tree, points[seen][:, nodes], only, free, start, 0.01)
    for hinge, column in zip(hinges, problem.descend(start + 0.05 * free, np.arange(len(start)), 30)[0].T[free]):
        angles[hinge] = _on_all_frames(seen, column)


def _on_all_frames(seen: Array, values: Array) -> Array:
    """Return a value for every frame, from those of the frames that are `seen`, by linear interpolation."""
    return values if len(values) == len(seen) else np.interp(np.arange(len(seen)), np.flatnonzero(seen), values)


def segment_length(tree: HingeTree) -> float:
    """Return the mean length of the tree's segments, which makes its errors free of units."""
    lengths = norm(tree.rest - tree.rest[tree.parents])[tree.owners[0] + 1 :]
    return float(lengths[lengths > 0].mean()) if lengths.any() else 1.0


def _stages(model: Model, seen: Array) -> dict[int, Array]:
    """Return the hinges that are fitted to each point, from the body outwards."""
    tree, moves, stages = model.tree, model.tree.moves, np.full(len(model.dofs), -1)
    levers = tree.rest - tree.rest[tree.owners, None]
    lengths = norm(levers)
    moved, askew = moves.T & seen & (lengths > 1e-9), norm(cross(levers, tree.axes[:, None])) >= 0.05 * lengths
    for hinge, (dof, first) in enumerate(zip(model.dofs, moved.argmax(1).tolist())):
        if dof.fitted_to and moved[hinge, named := model.names.index(dof.fitted_to)]:
            stages[hinge] = named
        elif moved[hinge, first] and askew[hinge, first]:
            stages[hinge] = first
        elif moved[hinge, first]:  # a hinge along its own bone moves nothing until the next joint bends
            beyond = np.flatnonzero(moved[hinge] & moves[:, tree.owners >= first].any(1))
            stages[hinge] = beyond[0] if len(beyond) else -1
    return {int(point): np.flatnonzero(stages == point) for point in np.unique(stages[stages >= 0])}

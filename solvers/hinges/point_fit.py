"""A tree of hinges fitted to points, in single precision and with frames last, as there may be very many."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array
from ..descent import LeastSquares
from .tree import HingeTree

_CAUTION = 0.3  # damping for each unit of cost, since the Jacobian holds only near a target


class PointFit(LeastSquares):
    """A state is angles (frames, hinges). Errors are weighted distances, and a pull towards preferred angles."""

    solved, patience = 1e-11, 3e-3

    def __init__(
        self,
        tree: HingeTree,
        points: Array,
        weights: Array,
        ease: Array,
        preferred: Array | None = None,
        pull: float = 0,
    ) -> None:
        """`points` (frames, nodes, 3) may be NaN where `weights` (frames, nodes) is zero.

        `ease` (hinges,) is how readily each turns, from 0 (not at all) to 1; a mask will do.
        """
        self.tree, self.pull = tree, pull
        self.nodes = np.flatnonzero(weights.any(0) & tree.moves[:, ease > 0].any(1))
        self.points = _frames_last(np.nan_to_num(points[:, self.nodes])).swapaxes(0, 1)
        self.weights = _frames_last(weights[:, self.nodes])[:, None]
        self.preferred = None if preferred is None else _frames_last(preferred)
        # The unknowns are angles over this scale, so that a stiff hinge turns less.
        self.scale = np.sqrt(ease, dtype=np.float32)[:, None]
        self.moves = (tree.moves[self.nodes].T * self.scale)[..., None]
        self.lower, self.upper = (bound.astype(np.float32)[:, None] for bound in (tree.lower, tree.upper))

    def errors(self, state: Array, rows: Array) -> Array:
        """Return each point's weighted miss (nodes, 3, frames)."""
        positions = self.tree.posed(state, self.nodes).positions
        return (positions - self.points.take(rows, -1)) * self.weights.take(rows, -1)

    def linearise(self, state: Array, rows: Array) -> tuple[Array, Array]:
        """Return the points' weighted errors (errors, frames) and their Jacobian (hinges, errors, frames)."""
        posed, weights = self.tree.posed(state, self.nodes), self.weights.take(rows, -1)
        errors = (posed.positions - self.points.take(rows, -1)) * weights
        axes, levers = posed.axes[:, None], posed.positions - posed.pivots[:, None]
        rates = np.empty_like(levers)
        for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            np.subtract(axes[:, :, j] * levers[:, :, k], axes[:, :, k] * levers[:, :, j], out=rates[:, :, i])
        rates *= (self.moves * weights[:, 0])[:, :, None]
        return errors.reshape(-1, len(rows)), rates.reshape(len(state), -1, len(rows))

    def propose(self, state: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        errors, jacobian = self.linearise(state, rows)
        cost, slope = np.einsum("ef,ef->f", errors, errors), np.einsum("hef,ef->hf", jacobian, errors)
        if self.preferred is not None:
            away = (state - self.preferred.take(rows, -1)) * self.pull
            cost += np.einsum("hf,hf->f", away, away)
            slope += away * (self.scale * self.pull)
        free = np.where(slope > 0, state > self.lower, state < self.upper)
        jacobian *= free[:, None]
        if self.preferred is None and len(errors) < len(state):  # the same step, from the smaller system
            pushes = _solve(np.einsum("haf,hbf->abf", jacobian, jacobian), errors, damping, _CAUTION * cost)
            step = np.einsum("hef,ef->hf", jacobian, pushes)
        else:
            step = _solve(np.einsum("aef,bef->abf", jacobian, jacobian), slope * free, damping, self.pull**2)
        return cost, step * -self.scale

    def bound(self, state: Array) -> Array:
        return np.minimum(np.maximum(state, self.lower, dtype=np.float32, order="C"), self.upper)


def _frames_last(values: Array) -> Array:
    return np.array(values.T, np.float32, order="C")


def _solve(matrices: Array, vectors: Array, damping: Array, extra: Array | float) -> Array:
    """Solve positive definite systems (n, n, frames), with the damping and `extra` added to their diagonals."""
    count = len(vectors)
    diagonal = matrices.reshape(count * count, -1)[:: count + 1]
    diagonal += np.maximum(damping, 1e-6) * diagonal.max(0) + (extra + 1e-12)
    system = np.concatenate([matrices, vectors[:, None]], 1)
    for pivot in range(count):
        row = system[pivot, pivot + 1 :] / system[pivot, pivot]
        system[:, pivot + 1 :] -= system[:, pivot, None] * row
        system[pivot, pivot + 1 :] = row
    return system[:, -1]

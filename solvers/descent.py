"""Bounded least squares for all frames at once, by Levenberg-Marquardt. Subclasses supply the kinematics."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..motion.arrays import Array, dot, norm, transform

_SETTLED = 5e-3  # radians; the step after one this short is far shorter still
_LONGEST_STEP = 0.6  # radians; a longer one can hop to another solution


class LeastSquares(ABC):
    """A state has frames on its first axis. `rows` says which of the problem's frames those are."""

    free: Array  # marks the unknowns within one frame's state
    effort: Array  # (unknowns,): how reluctant each is to change
    bounded: bool
    patience = 1e-5  # a frame is done when a step gains less than this share of its cost

    @abstractmethod
    def linearise(self, state: Array, rows: Array) -> tuple[Array, Array]:
        """Weighted errors (frames, errors) and their Jacobian (frames, errors, unknowns)."""

    @abstractmethod
    def clamp(self, state: Array) -> Array:
        """A copy within the bounds."""

    @abstractmethod
    def walls(self, state: Array, downhill: Array) -> Array:
        """(frames, unknowns, unknowns): the directions in which a bound stops the descent, for the step to avoid."""

    def descend(self, state: Array, rows: Array, iterations: int) -> tuple[Array, Array]:
        """The nearest minimum from each starting state, and its cost. Frames drop out as they converge."""
        state = self.clamp(state)
        residual, jacobian = self.linearise(state, rows)
        cost = dot(residual, residual)
        scale = np.square(jacobian).sum(1).max(1, initial=0) + 1e-12
        damping = np.full(len(rows), 1e-3)
        live = np.flatnonzero(cost > 1e-14 * scale) if len(self.effort) else np.arange(0)
        for _ in range(iterations):
            if not len(live):
                break
            step = self._step(state[live], residual[live], jacobian[live], damping[live] * scale[live])
            trial = state[live]
            trial[:, self.free] += step
            trial = self.clamp(trial)
            new_residual, new_jacobian = self.linearise(trial, rows[live])
            new_cost = dot(new_residual, new_residual)
            better = new_cost < cost[live]
            stalled = (better & (new_cost > cost[live] * (1 - self.patience))) | (norm(step) < 1e-7)
            kept = live[better]
            state[kept], cost[kept] = trial[better], new_cost[better]
            residual[kept], jacobian[kept] = new_residual[better], new_jacobian[better]
            damping[live] = np.maximum(damping[live] * np.where(better, 0.2, 8), 1e-10)
            live = live[~stalled & (cost[live] > 1e-14 * scale[live])]
        return state, cost

    def relax(self, state: Array, rows: Array, iterations: int) -> Array:
        """Undamped steps for goals that settle every unknown but differ greatly in weight.

        A step along a stiff, curved constraint raises the cost for a moment, so `descend` would refuse it and crawl.
        """
        state = self.clamp(state)
        for _ in range(iterations):
            residual, jacobian = self.linearise(state, rows)
            state[:, self.free] += (step := self._step(state, residual, jacobian, np.full(len(rows), 1e-2)))
            state = self.clamp(state)
            if np.abs(step).max() < _SETTLED:
                break
        return state

    def _step(self, state: Array, residual: Array, jacobian: Array, damping: Array) -> Array:
        transposed = np.swapaxes(jacobian, 1, 2)
        downhill = -transform(transposed, residual)
        normal = transposed @ jacobian
        diagonal = np.arange(len(self.effort))
        normal[:, diagonal, diagonal] += damping[:, None] * self.effort
        if self.bounded:
            normal += self.walls(state, downhill) * (1e6 * normal.max((1, 2)))[:, None, None]
        step = np.linalg.solve(normal, downhill[..., None])[..., 0]
        longest = np.abs(step).max(1, initial=0)
        return step / np.maximum(longest / _LONGEST_STEP, 1)[:, None]

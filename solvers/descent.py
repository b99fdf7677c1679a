"""Bounded least squares for all frames at once, by damped Gauss-Newton steps. Subclasses supply the kinematics."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from ..motion.arrays import Array

_LONGEST_STEP = 0.6  # radians; a longer one can hop to another solution


class LeastSquares(ABC):
    """A problem whose frames are minimised side by side. `rows` says which of its frames a state holds.

    `descend` takes a state with frames first. `propose` and `bound` take it with frames last, so that numpy's inner
    loops run over them.
    """

    solved: float  # a cost that is as good as none
    patience = 1e-5  # a frame is done when a step gains less than this share of its cost

    @abstractmethod
    def propose(self, state: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        """Return each frame's cost, and a step that should lower it. `damping` is a share of the greatest curvature."""

    @abstractmethod
    def bound(self, state: Array) -> Array:
        """Return a copy of the state within the bounds."""

    def descend(self, start: Array, rows: Array, iterations: int) -> tuple[Array, Array]:
        """Return the nearest minimum from each starting state, and its cost. Frames drop out as they converge."""
        state = self.bound(start.T)
        damping = np.full(len(rows), 1e-3, state.dtype)
        cost, step = self.propose(state, rows, damping)
        states, costs, live, going = state, cost, np.arange(len(rows)), cost > self.solved
        for _ in range(iterations):
            size = np.abs(step).max(tuple(range(step.ndim - 1)), initial=0)
            going &= size > 1e-7
            if not going.all():
                states[..., live], costs[live] = state, cost
                kept = np.flatnonzero(going)
                state, step, cost, size, damping, live = (
                    part.take(kept, -1) for part in (state, step, cost, size, damping, live)
                )
            if not len(live):
                break
            step = step * safe_share(size)
            trial = self.bound(state + step)
            new_cost, new_step = self.propose(trial, rows[live], np.maximum(damping * 0.2, 1e-10))
            better = new_cost < cost
            going = ~better | ((new_cost < cost * (1 - self.patience)) & (new_cost > self.solved))
            if better.all():
                state, step, cost, damping = trial, new_step, new_cost, damping * 0.2
            else:  # a step that made things worse is tried again, shorter
                state, step = np.where(better, trial, state), np.where(better, new_step, step * 0.25)
                cost, damping = np.minimum(cost, new_cost), np.where(better, damping * 0.2, damping * 8)
                going &= better | (new_cost > cost * (1 + self.patience))
        states[..., live], costs[live] = state, cost
        return states.T, costs


def safe_share(sizes: Array) -> Array:
    """Return the share of each step that is safe to take, given its greatest change in any unknown."""
    return _LONGEST_STEP / np.maximum(sizes, _LONGEST_STEP)

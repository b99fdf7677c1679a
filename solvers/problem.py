"""A linkage and its goals as bounded least squares, with each frame on its own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..motion.arrays import Array
from ..motion.take import Pose
from .descent import LeastSquares
from .goals import Goal, stack_goals
from .joints import Joints
from .linkage import Linkage, Posture


class Problem(Linkage, LeastSquares):
    def __init__(self, joints: Joints, reference: Pose, goals: Sequence[Goal], length: float) -> None:
        super().__init__(joints, reference, length)
        self.places, self.facings, self.bends = stacked = stack_goals(goals, len(self.start))
        self.terms = [term for term in stacked if len(term.bones)] or [self.places]
        self.solved = 1e-14 * max(np.abs(term.weights).max(initial=0) for term in self.terms) ** 2

    def misses(self, state: Array, rows: Array) -> tuple[Array, Array]:
        """Return the greatest distance from a goal in chain lengths, and the greatest angle. Each is (frames,)."""
        posture = Posture(self, state, rows)
        return self.places.miss(posture), np.maximum(self.facings.miss(posture), self.bends.miss(posture))

    def bound(self, state: Array) -> Array:
        return self.clamp(state.T).T

    def propose(self, state: Array, rows: Array, damping: Array) -> tuple[Array, Array]:
        posture = Posture(self, state.T, rows)
        parts = [term.linearise(posture) for term in self.terms]
        error, jacobian = np.hstack([part.error for part in parts]), np.hstack([part.jacobian for part in parts])
        curvature = np.einsum("feu,feu->fu", jacobian, jacobian).max(1, initial=0) + 1e-12
        if self.bounded:
            # Leaving out what a bound blocks keeps the system as well conditioned as it was; a stiff wall would not.
            jacobian = jacobian - jacobian @ self.walls(state.T, -np.einsum("feu,fe->fu", jacobian, error))
        transposed, diagonal = np.swapaxes(jacobian, 1, 2), np.arange(len(self.effort))
        normal = transposed @ jacobian
        normal[:, diagonal, diagonal] += (damping * curvature)[:, None] * self.effort
        step = np.zeros_like(state.T)
        step[:, self.free] = np.linalg.solve(normal, -(transposed @ error[..., None]))[..., 0]
        return np.einsum("fe,fe->f", error, error), step.T

"""Least squares over frames. A term couples only neighbouring frames, so the work grows as their number does."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array
from ..solvers.terms import Linear

_BLOCK = 36  # unknowns that are eliminated at once: fewer would leave the time to Python


class Normal:
    """The normal equations. `bands[lag][t]` (unknowns, unknowns) couples frame t with frame t - lag."""

    def __init__(self, parts: list[Linear], frames: int, unknowns: int) -> None:
        self.linked = max((len(part.error) for part in parts if len(part.jacobians) > 1), default=0)
        lags = min(max((len(part.jacobians) for part in parts), default=1), max(self.linked, 1))
        self.bands = [np.zeros((self.linked if lag else frames, unknowns, unknowns)) for lag in range(lags)]
        self.downhill = np.zeros((frames, unknowns))
        for error, jacobians in parts:
            for near, jacobian in enumerate(jacobians[: len(error)]):
                count, transposed = len(error) - near, np.swapaxes(jacobian[near:], 1, 2)
                self.downhill[:count] -= (transposed @ error[near:, :, None])[..., 0]
                for lag, other in enumerate(jacobians[near : len(error)]):
                    self.bands[lag][lag:count] += transposed[lag:] @ other[near + lag :]

    def avoid(self, walls: Array) -> None:
        """Allow no step in the directions that `walls` (frames, unknowns, unknowns) projects onto."""
        allowed = np.eye(walls.shape[1]) - walls
        self.downhill = (allowed @ self.downhill[..., None])[..., 0]
        for lag, band in enumerate(self.bands):
            band[lag:] = allowed[lag : len(band)] @ band[lag:] @ allowed[: len(band) - lag]

    def pin(self, pinned: Array) -> None:
        """Allow no step in the unknowns that a mask (frames, unknowns) marks."""
        free = ~pinned
        self.downhill *= free
        for lag, band in enumerate(self.bands):
            band[lag:] *= free[lag : len(band), :, None] & free[: len(band) - lag, None]

    def step(self, damping: Array) -> Array:
        """(frames, unknowns), with `damping` (unknowns,) on the diagonal."""
        own, diagonal = self.bands[0], np.arange(len(damping))
        # What rounding could swamp must not be all that keeps the system definite.
        own[:, diagonal, diagonal] += damping + 1e-11 * own[:, diagonal, diagonal].max(1, keepdims=True)
        apart = np.linalg.solve(own[self.linked :], self.downhill[self.linked :, :, None])[..., 0]
        return np.concatenate([self._together(), apart]) if self.linked else apart

    def _together(self) -> Array:
        """Frames are grouped so that each group touches only the next, and the groups are eliminated in turn."""
        frames, width, reach = self.linked, self.downhill.shape[1], max(len(self.bands) - 1, 1)
        size = max(reach, _BLOCK // width)
        count, block = -(-frames // size), size * width
        # Each group's rows, over the columns of the group before and its own.
        rows, time = np.zeros((count, size, 2 * size, width, width)), np.arange(frames)
        rows[-1, np.arange(size), size + np.arange(size)] = np.eye(width)
        for lag, band in enumerate(self.bands):
            rows[time // size, time % size, size + time % size - lag] = band[:frames] / (1 if lag else 2)
        matrix = rows.swapaxes(2, 3).reshape(count, block, 2 * block)
        own, before = matrix[..., block:] + np.swapaxes(matrix[..., block:], 1, 2), matrix[..., :block]
        right = np.pad(self.downhill[:frames], ((0, count * size - frames), (0, 0))).reshape(count, block)
        touching, solved = reach * width, []
        for group in range(count - 1):
            link = before[group + 1, :touching]
            solved.append(np.linalg.solve(own[group], np.vstack([link, right[group]]).T))
            passed = link @ solved[-1]
            own[group + 1, :touching, :touching] -= passed[:, :-1]
            right[group + 1, :touching] -= passed[:, -1]
        right[-1] = np.linalg.solve(own[-1], right[-1])
        for group in reversed(range(count - 1)):
            right[group] = solved[group][:, -1] - solved[group][:, :-1] @ right[group + 1, :touching]
        return right.reshape(-1, width)[:frames]

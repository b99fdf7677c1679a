"""Least squares over frames. A term couples only neighbouring frames, so the work grows as their number does."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array
from ..solvers.terms import Linear


class Normal:
    """The normal equations of some terms. `bands[lag][t]` (unknowns, unknowns) couples frame t with frame t - lag.

    Only the first `linked` frames are coupled to others. `downhill` (frames, unknowns) is minus the gradient.
    """

    def __init__(self, parts: list[Linear], frames: int, unknowns: int) -> None:
        stencils = [part.stencil for part in parts if part.stencil is not None]
        self.linked = max((stencil.shape[1] for stencil in stencils), default=0)
        lags = min(max(map(len, stencils), default=1), max(self.linked, 1))
        self.bands = [np.zeros((self.linked if lag else frames, unknowns, unknowns)) for lag in range(lags)]
        self.downhill = np.zeros((frames, unknowns))
        for error, jacobian, stencil in parts:
            if stencil is None:
                self.downhill[: len(error)] -= (error[:, None] @ jacobian)[:, 0]
                self.bands[0][: len(error)] += jacobian.swapaxes(1, 2) @ jacobian
            else:
                self._add_difference(error, jacobian, stencil)

    def _add_difference(self, error: Array, jacobian: Array, stencil: Array) -> None:
        """Add an error that reaches across frames. The stencil is summed first, which leaves one product a band."""
        count = len(error)
        pulls, weights = np.zeros_like(error), np.zeros_like(stencil[:count])
        for near in range(len(weights)):
            pulls[: count - near] += stencil[near, near:] * error[near:]
            for lag in range(len(weights) - near):
                weights[lag, : count - near] += stencil[near, near:] * stencil[near + lag, near:]
        self.downhill[:count] -= (pulls[:, None] @ jacobian)[:, 0]
        for lag, weight in enumerate(weights):
            weighted = jacobian[lag:] * weight[lag:, :, None]
            self.bands[lag][lag:count] += weighted.swapaxes(1, 2) @ jacobian[: count - lag]

    def avoid(self, walls: Array) -> None:
        """Allow no step in the directions that `walls` (frames, unknowns, unknowns) projects onto."""
        allowed = np.eye(walls.shape[1]) - walls
        self.downhill = (allowed @ self.downhill[..., None])[..., 0]
        for lag, band in enumerate(self.bands):
            band[lag:] = allowed[lag : len(band)] @ band[lag:] @ allowed[: len(band) - lag]

    def pin(self, pinned: Array) -> None:
        """Allow no step in the unknowns that a mask (frames, unknowns) marks."""
        self.downhill[pinned] = 0
        for lag, band in enumerate(self.bands):
            band[pinned[: len(band)]] = 0
            band[lag:].swapaxes(1, 2)[pinned[: len(band) - lag]] = 0

    def step(self, damping: Array) -> Array:
        """Return the Gauss-Newton step (frames, unknowns), with `damping` (unknowns,) added to the diagonal."""
        own, diagonal = self.bands[0], np.arange(len(damping))
        # What rounding could swamp must not be all that keeps the system definite.
        own[:, diagonal, diagonal] += damping + 1e-11 * own[:, diagonal, diagonal].max(1, keepdims=True)
        apart = np.linalg.solve(own[self.linked :], self.downhill[self.linked :, :, None])[..., 0]
        return np.concatenate([self._linked_step(), apart]) if self.linked else apart

    def _linked_step(self) -> Array:
        """Return the step of the linked frames, which are grouped so that each group touches only its neighbours."""
        frames, width, size = self.linked, self.downhill.shape[1], max(len(self.bands) - 1, 1)
        groups, block = -(-frames // size), size * width
        own, before = np.zeros((2, groups, size, width, size, width))
        for row in range(size):
            own[-1, row, :, row] = np.eye(width)  # for the frames that fill up the last group
            for lag, band in enumerate(self.bands):
                part = band[row:frames:size]
                if lag <= row:
                    own[: len(part), row, :, row - lag] = part
                    own[: len(part), row - lag, :, row] = part.swapaxes(1, 2)
                else:
                    before[: len(part), row, :, row - lag] = part
        right = np.zeros((groups * size, width))
        right[:frames] = self.downhill[:frames]
        own, before = own.reshape(groups, block, block), before.reshape(groups, block, block)
        return _cyclic_reduction(own, before[1:], right.reshape(groups, block, 1)).reshape(-1, width)[:frames]


def _cyclic_reduction(own: Array, links: Array, right: Array) -> Array:
    """Return the solution (blocks, n, 1) of a symmetric, block-tridiagonal system. This overwrites the arguments.

    `own` (blocks, n, n) is the diagonal, and `links` (blocks - 1, n, n) lies below it. Every other block is eliminated
    at once, which halves the system.
    """
    if len(own) == 1:
        return np.linalg.solve(own, right)
    before, after = links[::2], links[1::2]  # each odd block's links to its neighbours
    inverse = np.linalg.inv(own[1::2])
    from_before = inverse @ before
    from_after = inverse[: len(after)] @ after.swapaxes(1, 2)
    alone = inverse @ right[1::2]

    kept_own, kept_right = own[::2], right[::2]
    kept_own[: len(before)] -= before.swapaxes(1, 2) @ from_before
    kept_own[1:] -= after @ from_after
    kept_right[: len(before)] -= before.swapaxes(1, 2) @ alone
    kept_right[1:] -= after @ alone[: len(after)]
    kept = _cyclic_reduction(kept_own, -after @ from_before[: len(after)], kept_right)

    alone -= from_before @ kept[: len(before)]
    alone[: len(after)] -= from_after @ kept[1:]
    right[::2], right[1::2] = kept, alone
    return right

"""Curves that stay near their values, as far as each is trusted, and bend as little as they can. There is no lag."""

from __future__ import annotations

import numpy as np

from .arrays import Array


def smoothest(values: Array, trust: Array, stiffness: Array | float) -> Array:
    """The curves x (frames, tracks, n) with the least sum of trust * (x - values)² + stiffness * (x's bend)².

    `trust` is (frames, tracks), as `stiffness` may be. A bend is a second difference, so the system has five bands.
    """
    count = len(values)
    if count < 3:
        return values.copy()
    stiff = np.pad(np.broadcast_to(stiffness, trust.shape)[1:-1].astype(float), ((2, 2), (0, 0)))
    own = (trust + 1e-9 + stiff[:-2] + 4 * stiff[1:-1] + stiff[2:])[..., None]
    near, far = -2 * (stiff[1:-1] + stiff[2:])[..., None], stiff[2:, :, None]
    own, near = (np.pad(band, ((0, 2), (0, 0), (0, 0))) for band in (own, near))
    result, factors = np.pad(values * (trust + 1e-9)[..., None], ((0, 2), (0, 0), (0, 0))), []
    for row in range(count):
        factors.append((first := near[row] / own[row], second := far[row] / own[row]))
        own[row + 1] -= first * near[row]
        near[row + 1] -= first * far[row]
        own[row + 2] -= second * far[row]
        result[row + 1] -= first * result[row]
        result[row + 2] -= second * result[row]
    result[:count] /= own[:count]
    for row in reversed(range(count)):
        result[row] -= factors[row][0] * result[row + 1] + factors[row][1] * result[row + 2]
    return result[:count]

"""Stretches where a bone's values were not measured: held, zeroed, or drawn as a smooth line.

Measured motion always trembles. Its third difference, which a hold, a line and a spline all but lack, is the test.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm

_ROUNDING = 1e-6  # radians or body sizes: what storing a value can change
_QUIET = 0.03  # of the bone's usual tremble


def held(steps: Array) -> Array:
    """(frames, bones): frames that repeat the one before. `steps` is (frames - 1, bones, 3)."""
    return np.concatenate([np.zeros((1, steps.shape[1]), bool), norm(steps) < _ROUNDING])


def drawn(steps: Array) -> Array:
    """(frames, bones): frames in a stretch that is far smoother than the bone ever is when measured."""
    mask = np.zeros((len(steps) + 1, steps.shape[1]), bool)
    if len(steps) < 8:
        return mask
    tremble = norm(np.diff(steps, 2, axis=0))
    usual = np.percentile(tremble[:: max(1, len(tremble) // 512)], 40, axis=0)
    # A line through Euler angles bends a little, by about the cube of its speed.
    quiet = (tremble < _QUIET * usual + np.minimum(norm(steps[1:-1]) ** 3, 0.2 * usual)) & (usual > 10 * _ROUNDING)
    quiet = quiet[1:] & quiet[:-1]
    for shift in (1, 2, 3):
        mask[shift : shift + len(quiet)] |= quiet
    return mask

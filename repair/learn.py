"""Learn what interpolation misses, by kernel ridge regression over the example windows.

Neighbouring windows overlap, so each block of examples is predicted only from windows that lie clear of it. Those
held-out predictions say how far to believe the regression, and how wrong the result is likely to be.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array
from .windows import Windows

_RIDGE = 0.2
_FOLDS = 5
_FEWEST_EXAMPLES = 24


def similarity(features: Array) -> tuple[Array, Array]:
    """Inner products and squared distances (windows, windows) of features (windows, ...), scaled to about one."""
    flat = features.reshape(len(features), -1).astype(np.float32)
    flat -= flat[1:].mean(0)
    inner = (flat @ flat.T).astype(float)
    inner /= np.diagonal(inner)[1:].mean() + 1e-12
    own = np.diagonal(inner)
    return inner, np.maximum(own[:, None] + own - 2 * inner, 0) / 2


def can_learn(windows: Windows) -> bool:
    return len(windows.starts) > _FEWEST_EXAMPLES and np.ptp(windows.starts[1:]) > 2 * windows.length


def learn(kernels: list[Array], missed: Array, windows: Windows) -> Array:
    """Predict `missed` (windows, knots, tracks, 3) for the gap, and for each example without having seen it."""
    targets = missed[1:].reshape(len(missed) - 1, -1)
    # A window that misses by far more than the rest may hold a fault that nothing caught.
    spread = np.square(missed[1:]).mean((1, 3))
    wildness = (spread / (np.median(spread, 0) + 1e-8)).mean(1)
    noise = _RIDGE * (1 + wildness / np.median(wildness + 1e-12)) / 2
    guesses = np.stack([_hat(kernel, noise, windows) @ targets for kernel in kernels]).reshape(-1, *missed.shape)
    # Blend the kernels per track, leaning towards an even blend where the examples cannot tell.
    weighted = guesses[:, 1:] / noise[:, None, None, None]
    gram = np.einsum("awkti,bwkti->tab", weighted, guesses[:, 1:], optimize=True)
    moment = np.einsum("awkti,wkti->ta", weighted, missed[1:], optimize=True)
    lean = 0.3 * np.einsum("taa->t", gram)[:, None] / len(kernels) + 1e-20
    shares = np.linalg.solve(gram + lean[..., None] * np.eye(len(kernels)), (moment + lean / len(kernels))[..., None])
    return np.einsum("awkti,ta->wkti", guesses, np.clip(shares[..., 0], 0, 1.5))


def _hat(kernel: Array, noise: Array, windows: Windows) -> Array:
    """(windows, examples): each example's weight in each window's prediction."""
    starts = windows.starts[1:]
    inverse = np.linalg.inv(kernel[1:, 1:] + np.diag(noise))
    hat = np.zeros((len(kernel), len(starts)))
    hat[0] = kernel[0, 1:] @ inverse
    for fold in np.array_split(np.arange(len(starts)), _FOLDS):
        low, high = np.searchsorted(starts, [starts[fold[0]] - windows.length, starts[fold[-1]] + windows.length + 1])
        held_out = -np.linalg.solve(inverse[low:high, low:high], inverse[low:high])[fold - low]
        held_out[:, low:high] = 0
        hat[1 + fold] = held_out
    return hat

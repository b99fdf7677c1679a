"""Learn what interpolation misses, by kernel ridge regression over the example windows.

Neighbouring windows overlap, so each block of examples is predicted only from windows that lie clear of it. Those
held-out predictions say how far to believe the regression, and how wrong the result is likely to be.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, total
from ..motion.series import ranked
from .windows import Windows

_RIDGE = 0.15
_FOLDS = 5
_FEWEST_EXAMPLES = 24
_SMALL_MATRIX = 40  # rows


def similarity(features: Array) -> tuple[Array, Array]:
    """Return inner products and squared distances (windows, windows) of features (windows, ...), scaled to about 1."""
    flat = features.reshape(len(features), -1)
    flat = flat - flat[1:].mean(0)
    inner = flat @ flat.T
    inner /= np.diagonal(inner)[1:].mean() + 1e-12
    own = np.diagonal(inner) / 2
    return inner, np.abs(own[:, None] + own - inner)


def can_learn(windows: Windows) -> bool:
    return len(windows.starts) > _FEWEST_EXAMPLES and np.ptp(windows.starts[1:]) > 2 * windows.length


def learn(kernels: list[Array], missed: Array, windows: Windows) -> Array:
    """Predict `missed` (windows, knots, tracks, 3) for the gap, and for each example without having seen it."""
    targets = missed[1:].reshape(len(missed) - 1, -1)
    # A window that misses by far more than the rest may hold a fault that nothing caught.
    spread = _per_track(missed[1:], missed[1:]) / (3 * missed.shape[1])
    wildness = (spread / (ranked(spread, 0.5) + 1e-8)).mean(1)
    noise = _RIDGE * (1 + wildness / (ranked(wildness, 0.5) + 1e-12)) / 2
    guesses = [_held_out(kernel, noise, targets, windows).reshape(missed.shape) for kernel in kernels]
    # Blend the kernels per track, leaning towards an even blend where the examples cannot tell.
    sums = np.array([[1 / noise @ _per_track(a[1:], b[1:]) for b in (*guesses, missed)] for a in guesses], float)
    gram, moment = sums[:, :-1].transpose(2, 0, 1), sums[:, -1].T
    lean = 0.3 * np.einsum("taa->t", gram)[:, None] / len(kernels) + 1e-20
    shares = np.linalg.solve(gram + lean[..., None] * np.eye(len(kernels)), (moment + lean / len(kernels))[..., None])
    shares = np.repeat(np.clip(shares, 0, 1.5), 3, 2).astype(missed.dtype)
    return np.sum([guess * shares[:, index] for index, guess in enumerate(guesses)], 0)


def _per_track(a: Array, b: Array) -> Array:
    """Return inner products over the knots and the three axes, as (windows, tracks)."""
    return total(np.einsum("wkti,wkti->wti", a, b))


def _inverse(matrix: Array) -> Array:
    """Return the inverse of a positive definite matrix, by halves, which takes half the time of numpy's."""
    if len(matrix) <= _SMALL_MATRIX:
        return np.linalg.inv(matrix)
    half, result = len(matrix) // 2, np.empty_like(matrix)
    first = _inverse(matrix[:half, :half])
    carried = first @ matrix[:half, half:]
    result[half:, half:] = second = _inverse(matrix[half:, half:] - matrix[half:, :half] @ carried)
    result[:half, half:] = corner = -carried @ second
    result[half:, :half], result[:half, :half] = corner.T, first - corner @ carried.T
    return result


def _held_out(kernel: Array, noise: Array, targets: Array, windows: Windows) -> Array:
    """Return the gap as all examples predict it, then each example as those clear of it do, as (windows, outputs)."""
    starts = windows.starts[1:]
    inverse = _inverse(kernel[1:, 1:] + np.diag(noise.astype(float)))
    weights = inverse.astype(targets.dtype) @ targets
    guesses = [kernel[:1, 1:] @ weights]
    for fold in np.array_split(np.arange(len(starts)), _FOLDS):
        low, high = np.searchsorted(starts, [starts[fold[0]] - windows.length, starts[fold[-1]] + windows.length + 1])
        unseen = _inverse(inverse[low:high, low:high])[fold - low].astype(targets.dtype)
        guesses.append(targets[fold] - unseen @ weights[low:high])
    return np.concatenate(guesses)

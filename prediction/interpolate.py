"""Fill a gap from its edges alone.

A cubic trusts the edge speeds for the whole gap, and so overshoots on long ones. Here each known frame's weight is
fitted on the take's own windows, which shows how long a speed lasts and how much of it is noise. With few windows, the
weights stay near those of a smooth motion whose speed fades.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, total, transposed
from ..motion.series import ranked
from .windows import Windows

_SPEED_LASTS = 0.35  # seconds, before the take says otherwise


def departures(known: Array, windows: Windows) -> tuple[Array, Array]:
    """Return the edge values (windows, 2, ...) and the other taps' departures from the line through them."""
    split = windows.far_edge
    edges = known.take([0, split], 1)
    others = np.delete(np.arange(len(windows.taps)), [0, split])
    return edges, known.take(others, 1) - blend(windows.line(windows.taps[others]), edges)


def blend(weights: Array, values: Array) -> Array:
    """Return values (windows, in, ...) mixed along their second axis by weights (out, in)."""
    flat = weights.astype(values.dtype) @ values.reshape(*values.shape[:2], int(np.prod(values.shape[2:])))
    return flat.reshape(len(values), len(weights), *values.shape[2:])


def interpolate(known: Array, hidden: Array, windows: Windows, rate: float) -> tuple[Array, Array]:
    """Return every window at the knots (windows, knots, tracks, 3), and the gap at every frame (length, tracks, 3)."""
    edges, bends = departures(known, windows)
    every = np.arange(windows.length)
    prior = _prior_weights(windows, every, rate)
    dense = blend(windows.line(every), edges[:1]) + blend(prior, np.concatenate([edges, bends], 1)[:1])
    guess = blend(windows.line(windows.knots), edges) + blend(prior[windows.knots], np.concatenate([edges, bends], 1))
    if len(known) > 1 and bends.shape[1]:
        inputs = np.concatenate([bends, edges[:, 1:] - edges[:, :1]], 1)
        correction = _fit(inputs, hidden - guess, windows)
        guess += correction
        dense += blend(windows.spread(), correction[:1])
    return guess, dense[0]


def _prior_weights(windows: Windows, offsets: Array, rate: float) -> Array:
    """Return each tap's weight (offsets, taps) in the departure from a straight line, if velocity fades over time."""
    taps = windows.taps
    memory = max(_SPEED_LASTS * rate, 4)

    def covariance(a: Array, b: Array) -> Array:
        lag = np.abs(a[:, None] - b) / memory
        return -(lag + np.expm1(-lag))

    system = np.block([[covariance(taps, taps), np.ones((len(taps), 1))], [np.ones(len(taps)), 0]])
    weights = np.linalg.solve(system, np.vstack([covariance(taps, offsets), np.ones(len(offsets))])).T[:, :-1]
    others = np.delete(weights, [0, windows.far_edge], 1)
    return np.hstack([weights @ windows.line(taps) - windows.line(offsets), others])


def _fit(inputs: Array, missed: Array, windows: Windows) -> Array:
    """Return the least-squares fit of `missed` from `inputs`: shared weights, then each track's own, both shrunk."""
    # (tracks, taps or knots, windows, 3), in double precision, as near taps are all but alike.
    x, y = (transposed(part, 2, 1, 0).astype(float) for part in (inputs, missed))
    # Evening out the windows keeps the wildest from deciding for all.
    spread = np.sqrt(total(np.einsum("tkwi,tkwi->twi", y, y))[:, 1:] / (3 * y.shape[1]))
    typical = ranked(spread, 0.5, 1)[:, None] + 1e-4
    weight = np.repeat(1 / ((spread + typical) * typical), 3, 1)[:, None]
    x, y = (part.reshape(*part.shape[:2], -1) for part in (x, y))
    weighted = x[..., 3:] * weight
    gram, moment = (weighted @ np.swapaxes(part[..., 3:], 1, 2) for part in (x, y))
    independent = len(np.unique(windows.starts[1:] // max(windows.length // 2, 1)))

    def solve(gram: Array, moment: Array, samples: float) -> Array:
        ridge = np.eye(gram.shape[-1]) * (1e-9 * np.einsum("...ii->...", gram)[..., None, None] + 1e-12)
        return np.linalg.solve(gram + ridge, moment) * samples / (samples + 3 * gram.shape[-1])

    shared = solve(gram.sum(0), moment.sum(0), 3 * independent * np.sqrt(len(x)))
    own = solve(gram, moment - gram @ shared, independent / 2)
    fitted = (np.swapaxes(shared + own, 1, 2) @ x).astype(missed.dtype)
    return transposed(fitted.reshape(*y.shape[:2], -1, 3), 2, 1, 0)

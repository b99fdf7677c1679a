"""The slopes that an FBX key does not store, because they follow from its neighbours. They are those that ufbx plays.

Each function takes a curve's key times in seconds and its values, (keys,) each, and returns the slopes per second on
the left and on the right of every key.
"""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array

CLAMPED, TIME_INDEPENDENT, NO_OVERSHOOT = 0x1000, 0x2000, 0x4000  # flags of an automatic key


def tcb_slopes(times: Array, values: Array, tension: Array, continuity: Array, bias: Array) -> tuple[Array, Array]:
    """Return the slopes of Kochanek-Bartels keys."""
    chords = _chords(times, values)
    share = np.full(len(times), 0.5)
    share[[0, -1]] = 1
    from_left = share * (1 - tension) * (1 + bias) * np.r_[0, chords]
    from_right = share * (1 - tension) * (1 - bias) * np.r_[chords, 0]
    return (
        from_left * (1 - continuity) + from_right * (1 + continuity),
        from_left * (1 + continuity) + from_right * (1 - continuity),
    )


def automatic_slopes(times: Array, values: Array, flags: Array, handles: Array, biases: Array) -> tuple[Array, Array]:
    """Return the slopes of automatic keys.

    `handles` and `biases` are (2, keys), for the left and the right side. A handle is a share of its segment. A bias
    is in percent, and leans the slope towards the next key if it is positive, or else towards the one before.
    """
    chords, spans = _chords(times, values), np.maximum(np.diff(times), 1e-12)
    left, right = np.r_[chords[0], chords], np.r_[chords, chords[-1]]
    earlier, later = np.r_[spans[0], spans], np.r_[spans, spans[-1]]
    across = (left * earlier + right * later) / (earlier + later)
    blended = (across + (left * later + right * earlier) / (earlier + later)) / 2

    biases = biases.copy()
    biases[0, 0], biases[1, -1] = biases[1, 0], biases[0, -1]  # an end key has only its inner side
    lean = np.abs(biases) / 100
    pull = np.where(biases > 0, right, left) - blended
    # Past 500%, the bias also adds a slope of its own.
    extra = 40 * np.maximum(lean - 5, 0) ** 2 * np.sign(np.where(np.abs(pull) > 1e-5, pull, biases))
    slopes = np.where(flags & TIME_INDEPENDENT, across, blended + lean * pull + extra)

    # No handle may reach past the value of the key that it points to.
    sign = np.where(slopes < 0, -1, 1)
    reach = np.where(handles > 0, handles, np.inf)
    steepest = np.maximum(np.minimum(sign * left / reach[0], sign * right / reach[1]), 0)
    steepest[:, [0, -1]] = 0
    slopes = np.where(flags & NO_OVERSHOOT, np.clip(slopes, -steepest, steepest), slopes)
    slopes[:, (flags & CLAMPED > 0) & (left * right == 0)] = 0
    return slopes[0], slopes[1]


def _chords(times: Array, values: Array) -> Array:
    return np.nan_to_num(np.diff(values)) / np.maximum(np.diff(times), 1e-12)

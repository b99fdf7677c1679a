"""One small network for every bone of any skeleton. `training/finder.py` makes its weights.

Each bone's state is mixed, turn by turn, with its own at other times and with its parent's, its child's and the body's.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array
from ..motion.weights import load_weights
from .evidence import Evidence

KIN = 0  # a layer that mixes bones; any other mixes samples that far apart
LAYERS = (1, KIN, 1, 2, KIN, 4, 8, 16, 32, KIN, 64, 3, 1, KIN)


def classify(evidence: Evidence) -> Array:
    """Log odds (samples, bones, 3) that a bone's rotation is wrong, that its position is, and its last step."""
    weights = load_weights(__package__, "classifier.npz")
    bones, count, features = evidence.values.shape
    state = evidence.values.reshape(-1, features) @ weights["first.weight"] + weights["first.bias"]
    width = state.shape[1]
    state = state.reshape(bones, count, width)
    # The last row stays zero, for bones with no parent or no child.
    live, mixed = np.zeros((bones + 1, count, width), np.float32), np.zeros((bones + 1, count, width), np.float32)

    def through(matrix: Array) -> Array:
        np.matmul(live.reshape(-1, width), matrix, out=mixed.reshape(-1, width))
        return mixed

    for index, reach in enumerate(LAYERS):
        own, before, after = np.split(weights[f"layers.{index}.weight"], 3)
        np.maximum(state, 0, out=live[:-1])
        state += through(own)[:-1]
        state += weights[f"layers.{index}.bias"]
        if reach == KIN:
            state += through(before)[evidence.parents]
            state += through(after)[evidence.heirs]
            state += live[:-1].mean(0) @ weights[f"body.{index}.weight"]
            state += live[:-1].mean(1, keepdims=True) @ weights[f"habit.{index}.weight"]
        elif reach < count:
            state[:, reach:] += through(before)[:-1, :-reach]
            state[:, :-reach] += through(after)[:-1, reach:]
    return (np.maximum(state, 0) @ weights["last.weight"] + weights["last.bias"]).swapaxes(0, 1)

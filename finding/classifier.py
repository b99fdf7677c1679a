"""One small network for every bone of any skeleton. `training/finder.py` makes its weights.

Each layer adds to a bone's state a mix of its own at other times, or of its relatives'. The middle layers work at a
quarter and a sixteenth of the rate, so that the network sees some ten seconds each way for little work.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array
from ..motion.weights import load_weights
from .features import Features

POOL = 4  # samples that a "down" layer makes into one
# A number mixes samples that far apart. "near" mixes a bone with its parent and child, "far" with its twin and
# grandparent, and both with the whole body. "segments" mixes the stretches between a bone's clear jumps.
LAYERS = (
    *(1, "near", 2, "segments"),
    *("down", 1, "near", 2, "far"),
    *("down", 1, "near", 2, 4, 8, "far"),
    *("up", 1, 3, "near"),
    *("up", "segments", 1, "near", "segments", 3, 1),
)


def classify(features: Features) -> Array:
    """Return log odds (samples, bones, 3) that a bone's rotation is wrong, that its position is, and its last step."""
    weights = load_weights(__package__, "classifier.npz")
    state = _linear(features.values, weights["first.weight"]) + weights["first.bias"]
    finer: list[Array] = []
    for index, layer in enumerate(LAYERS):
        if layer == "down":
            finer.append(state)
            state = np.maximum.reduceat(state, np.arange(0, state.shape[1], POOL), 1)
            continue
        active, matrix, bias = np.maximum(state, 0), weights[f"layers.{index}.weight"], weights[f"layers.{index}.bias"]
        if layer == "up":
            state = finer.pop()
            state += np.repeat(_linear(active, matrix) + bias, POOL, 1)[:, : state.shape[1]]
        elif layer == "segments":
            state += _mix_segments(active, features.jumps, matrix, bias)
        else:
            own, first, second = np.split(matrix, 3)
            state += _linear(active, own)
            if isinstance(layer, int):
                state += bias
                state[:, layer:] += _linear(active, first)[:, :-layer]
                state[:, :-layer] += _linear(active, second)[:, layer:]
            else:
                state += active.mean(0) @ weights[f"body.{index}.weight"] + bias
                for relatives, part in zip(features.relatives[2 * (layer == "far") :], (first, second)):
                    mixed = _linear(active, part)
                    for bone in np.flatnonzero(relatives >= 0):
                        state[bone] += mixed[relatives[bone]]
    return (_linear(np.maximum(state, 0), weights["last.weight"]) + weights["last.bias"]).swapaxes(0, 1)


def segments(jumps: Array) -> tuple[Array, Array, Array]:
    """Return the starts and lengths of the stretches between jumps, and which are a bone's first.

    `jumps` is (bones, samples), and the starts count through it flattened.
    """
    starts = np.flatnonzero(jumps | (np.arange(jumps.shape[1]) == 0))
    return starts, np.diff(starts, append=jumps.size), starts % jumps.shape[1] == 0


def _mix_segments(active: Array, jumps: Array, matrix: Array, bias: Array) -> Array:
    """Return for each sample a mix of its segment's mean, its two ends and the means of the segments beside it."""
    (starts, lengths, is_first), flat = segments(jumps), active.reshape(jumps.size, -1)
    means = np.add.reduceat(flat, starts) / lengths[:, None].astype(np.float32)
    before, after = np.roll(means, 1, 0) * ~is_first[:, None], np.roll(means * ~is_first[:, None], -1, 0)
    mixed = np.hstack([means, before, after, flat[starts], flat[starts + lengths - 1]]) @ matrix + bias
    return np.repeat(mixed, lengths, 0).reshape(active.shape)


def _linear(values: Array, matrix: Array) -> Array:
    """Return values (bones, samples, inputs) times a matrix, as one product."""
    return (values.reshape(-1, values.shape[2]) @ matrix).reshape(*values.shape[:2], -1)

"""A network that says where a biped's points go in a gap, as a departure from a damped cubic.

Every gap is seen at the same few shares of its length, so one plain stack of layers serves all lengths and rates.
Points are in leg lengths, with Z up. `training/prior.py` makes the weights through these same functions.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array
from ..motion.roles import HIPS, POINTS, SHOULDERS
from ..motion.weights import load_weights

TAPS = np.array([0, 1, 2, 4, 7, 12, 20]) / 30  # seconds outside each edge
SHARES = np.arange(1, 10) / 10  # of the time from edge to edge
LONGEST = 2.8  # seconds from edge to edge
BLOCKS = 3
_SPEED_LASTS = 0.6  # seconds


@dataclass(frozen=True, eq=False)
class NetworkInput:
    """Some gaps as the network sees them."""

    inputs: Array  # (gaps, features)
    cubic: Array  # (gaps, shares, points, 3), in the world
    axes: Array  # (gaps, 3, 3): the body's heading, as columns
    scale: Array  # (gaps,): the departure that an output of 1 stands for

    @classmethod
    def of(cls, outside: Array, inside: Array, known: Array, seconds: Array) -> NetworkInput:
        """Return the network's input for some gaps.

        `outside` is (gaps, 2 edges, taps, points, 3) and `inside` (gaps, shares, points, 3). `known` (gaps, shares,
        points) says which of `inside` may be looked at. `seconds` (gaps,) is from edge to edge.
        """
        count, edges, time = len(outside), outside[:, :, 0], seconds.astype(np.float32)[:, None, None, None]
        outward = (outside[:, :, 1:] - edges[:, :, None]) / TAPS[1:, None, None].astype(np.float32)
        share, lasting = SHARES[:, None, None].astype(np.float32), time / np.sqrt(1 + (time / _SPEED_LASTS) ** 2)
        chord = edges[:, 1:] - edges[:, :1]
        lead, trail = -outward[:, :1, 0] - chord / time, outward[:, 1:, 0] - chord / time
        cubic = edges[:, :1] + share * (chord + lasting * (1 - share) * ((1 - share) * lead - share * trail))

        # Being off a straight line at the edges is what foretells a large departure between them.
        unrest = np.sqrt(np.square(outward[:, :, 2] - outward[:, :, 0]).mean((1, 2, 3)))
        unrest += np.sqrt((np.square(lead) + np.square(trail)).mean((1, 2, 3))) / 2 + 0.04 * (1 + seconds)
        scale = (unrest * lasting[:, 0, 0, 0] / 3).astype(np.float32)
        axes = _heading(edges)
        centres = edges[:, :, HIPS].mean(2, keepdims=True)
        pace = unrest.astype(np.float32)[:, None, None, None, None]
        hub_speed = outward[:, :, :, HIPS].mean(3, keepdims=True)
        parts = [
            (edges - centres) * 3,
            (centres[:, 1] - centres[:, 0]) / time[:, 0],
            (outward[:, :, :1] - hub_speed[:, :, :1]) / pace / 2,
            hub_speed[:, :, 0],
            np.diff(outward, axis=2) / pace * 2,
            np.where(known[..., None], inside - cubic, 0) / scale[:, None, None, None],
        ]
        vectors = np.concatenate([part.reshape(count, -1, 3) for part in parts], 1) @ axes
        lengths = np.cos(np.log(seconds)[:, None] * np.arange(1, 5) + np.arange(4))
        scalars = [known.reshape(count, -1) / 2, np.log(seconds)[:, None], lengths, 2 * np.log(unrest)[:, None] + 2]
        inputs = np.concatenate([np.arcsinh(vectors.reshape(count, -1) / 2) * 2, *scalars], 1, dtype=np.float32)
        return cls(inputs, cubic, axes, scale)

    def outputs(self, inside: Array) -> Array:
        """Return what the network should say for the true points (gaps, shares, points, 3)."""
        turned = (inside - self.cubic).reshape(len(inside), -1, 3) @ self.axes
        return turned / self.scale[:, None, None]

    def points(self, outputs: Array) -> Array:
        """Return the points (gaps, shares, points, 3) that the network's outputs stand for."""
        departures = outputs.reshape(len(outputs), -1, 3) * self.scale[:, None, None] @ np.swapaxes(self.axes, 1, 2)
        return self.cubic + departures.reshape(-1, len(SHARES), POINTS, 3)


def predict_points(question: NetworkInput) -> Array:
    """Return the points (gaps, shares, points, 3)."""
    weights = load_weights(__package__, "prior.npz")

    def layer(name: str, values: Array) -> Array:
        return values @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    state = layer("first", question.inputs)
    for block in range(BLOCKS):
        evened = state / np.sqrt(np.square(state).mean(1, keepdims=True) + 1e-6)
        gate, value = np.split(layer(f"widen.{block}", evened), 2, 1)
        state += layer(f"narrow.{block}", gate * (1 + np.tanh(gate / 2)) / 2 * value)
    return question.points(layer("last", state))


def _heading(edges: Array) -> Array:
    """Return the body's axes (gaps, 3, 3), with X to its left and Z up, averaged over both edges."""
    pairs = edges[:, :, HIPS] + edges[:, :, SHOULDERS]
    left = (pairs[:, :, 0] - pairs[:, :, 1]).sum(1)
    angle = np.arctan2(left[:, 1], left[:, 0])
    cosine, sine, zero = np.cos(angle), np.sin(angle), np.zeros_like(angle)
    return np.stack([cosine, -sine, zero, sine, cosine, zero, zero, zero, zero + 1], 1).reshape(-1, 3, 3)

"""How much a take trembles, and the steady course of curves that do.

A plain filter has one width, so it either leaves the jitter or dulls a punch. Here a curve is as stiff as its jitter
is large against its own acceleration at that moment, and a value far from the course is not believed.
"""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.series import moving_mean, ranked, widen
from ..motion.smoother import smoothest
from .take_analysis import TakeAnalysis

RATE = 30.0  # the constants hold at this rate, and a faster take is measured over as many more frames
JITTERY = 0.0025  # body sizes: a take that trembles more is not studio capture
_STIFFNESS, _FOLLOWING = 7.0, 1.2  # stiffness is (this * jitter / acceleration) to that power
_FIRST, _STIFFEST = 600.0, 2000.0  # the stiffness to start from, by the jitter, and the greatest
_WILD = 6.0  # times the jitter: a value this far from the course is half believed
_JOLT = 3.0  # times the jitter
_LEAST_WILD = 0.01  # in the curves' unit
_ACTIVITY = 8  # frames on each side over which acceleration is averaged
_ROUND = 1.6  # how much more one direction may tremble than the others by chance


def stride_at(rate: float) -> int:
    return max(int(rate / RATE + 0.25), 1)


def tremble(values: Array, stride: int) -> Array:
    """Fifth differences of curves (frames, ...), scaled so that white noise keeps its size."""
    for _ in range(5):
        values = values[stride:] - values[:-stride]
    return values / np.sqrt(252)


def jitter_of(analysis: TakeAnalysis, calmer: float = 0.5) -> float:
    """How much the joints tremble on the body, in body sizes, on a frame with a share of the others `calmer`."""
    stride, body = stride_at(analysis.take.rate), analysis.body
    if len(analysis) < 8 * stride:
        return 0.0
    points = analysis.world.positions[::stride]
    sizes = norm(tremble(points[:, body.bones] - points[:, [body.hub]], 1)).mean(1) / analysis.size
    return float(ranked(sizes[sizes > 1e-7], calmer)) if (sizes > 1e-7).any() else 0.0


def steady_course(values: Array, rate: float, strength: float = 1.0, shared: bool = True) -> Array:
    """Curves (frames, tracks, n) without their jitter and their wild frames.

    With `shared`, all tracks are taken to be measured about equally well.
    """
    stride = stride_at(rate)
    if len(values) < 8 * stride or not values.size:
        return values.copy()
    sizes = norm(tremble(values, stride))
    jitter = strength * (sizes.mean() if shared else sizes.mean(0)) + 1e-9
    wild, (axes, slack) = np.maximum(_WILD * jitter, _LEAST_WILD), _noisy_directions(values, stride)
    values = values @ axes

    def solved(trust: Array, stiffness: Array) -> Array:
        if slack.max() == 1:
            return smoothest(values, trust, stiffness * stride**4)
        flat, each = values.reshape(len(values), -1, 1), (stiffness[..., None] * slack).reshape(len(values), -1)
        return smoothest(flat, np.repeat(trust, len(slack), 1), each * stride**4).reshape(values.shape)

    # A running median is not led astray by a wild stretch, as a first smooth curve would be.
    radius = min(5, (len(values) - 1) // stride)
    padded = np.pad(values, ((radius * stride,) * 2, (0, 0), (0, 0)), "edge").astype(np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius * stride + 1, 0)[..., ::stride]
    median = ranked(windows, 0.5, -1)
    swing = moving_mean(norm(np.gradient(median, axis=0)), 2 * stride) * stride * 4
    # Only a jolt leads to a wild value, so a smooth punch is believed however far it goes.
    jolted = widen(np.pad(sizes, ((3 * stride, 2 * stride), (0, 0)), "edge") > _JOLT * jitter, radius * stride)
    trust = 1 / (1 + jolted * (norm(values - median) / (wild + swing)) ** 4)
    course = solved(trust, np.full(trust.shape, min(_FIRST * float(np.mean(jitter)), 4)))
    for _ in range(2):
        bends = np.pad(norm(np.diff(course, 2, axis=0)), ((1, 1), (0, 0)), "edge") * stride**2
        activity = np.sqrt(np.abs(moving_mean(bends**2, _ACTIVITY * stride))) + 1e-9
        stiffness = np.minimum((_STIFFNESS * jitter / activity) ** _FOLLOWING, _STIFFEST)
        course = solved(1 / (1 + jolted * (norm(values - course) / (wild + activity)) ** 2), stiffness)
    return course @ axes.T


def _noisy_directions(values: Array, stride: int) -> tuple[Array, Array]:
    """Axes (n, n) as columns, and how much stiffer a curve is along each. One camera sees depth worst."""
    width = values.shape[2]
    if width != 3 or values.shape[1] < 4:
        return np.eye(width), np.ones(width)
    jerks = tremble(values, stride).reshape(-1, 3)
    jerks = jerks / (norm(jerks) + ranked(norm(jerks), 0.5) + 1e-12)[:, None]
    powers, axes = np.linalg.eigh(jerks.T @ jerks)
    return axes, np.r_[1, 1, np.clip(powers[2] / (powers[:2].mean() + 1e-12) / _ROUND, 1, 2.5) ** 4]

"""Predict a gap in several views at once, each with its own uncertainty.

A planted foot is easy to predict in the world and hard in its joints; a swinging arm is the other way round. No view
is always best, so all are predicted, and the fit weighs them by how well each did on windows like this one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, transposed
from ..motion.series import ranked
from .interpolate import blend, departures, interpolate
from .kernel_ridge import can_learn, learn
from .signals import Signals
from .windows import Windows

_TRIALS = 16
_TRIAL_KNOTS = 3
_LEAST_DEVIATION = 1.5e-3  # radians or body sizes: no prediction is believed more exactly than this


@dataclass(frozen=True, eq=False)
class Samples:
    """The poses to work out: every frame of the gap, then a few frames of some examples as a trial."""

    windows: Array  # (samples,): which window each is from
    rows: Array  # (samples,): rows of the take
    trials: Array  # the examples that are tried
    trial_knots: Array  # indices into the knots

    @classmethod
    def of(cls, windows: Windows) -> Samples:
        trials = np.unique(np.linspace(1, len(windows.starts) - 1, _TRIALS).astype(int))[: len(windows.starts) - 1]
        trials = trials[trials > 0]
        picks = np.unique(((np.arange(_TRIAL_KNOTS) + 0.5) / _TRIAL_KNOTS * len(windows.knots)).astype(int))
        owner = np.r_[np.zeros(windows.length, int), np.repeat(trials, len(picks))]
        offsets = np.r_[np.arange(windows.length), np.tile(windows.knots[picks], len(trials))]
        return cls(owner, windows.starts[owner] + offsets, trials, picks)


@dataclass(frozen=True, eq=False)
class Prediction:
    values: Array  # (samples, tracks, 4 or 3)
    weights: Array  # (samples, tracks, 3, 3): turns an error into standard deviations
    difficulty: Array  # (windows, tracks): each window's expected error, relative to the others

    def tracks(self, bones: list[int]) -> Iterator[tuple[int, Array, Array]]:
        """Yield each track's bone, values and weights."""
        return zip(bones, np.swapaxes(self.values, 0, 1), np.swapaxes(self.weights, 0, 1))


def predict(
    groups: list[Signals], kernels: list[Array], windows: Windows, samples: Samples, rate: float, rank: int
) -> list[Prediction]:
    """Return each group's prediction for the gap and the trials. `rank` is 0 for the likeliest fill, 1 for the next."""
    known, hidden = (np.concatenate([getattr(group, part) for group in groups], 2) for part in ("known", "hidden"))
    guess, dense = interpolate(known, hidden, windows, rate)
    if kernels and can_learn(windows):
        learned = learn(kernels, hidden - guess, windows)
        guess += learned
        dense += np.tensordot(windows.spread(), learned[0], 1)
    tried = guess[samples.trials][:, samples.trial_knots]
    difficulty, axes, deviations = _uncertainty(known, guess, (hidden - guess)[1:], windows)
    if rank:
        dense += np.tensordot(windows.spread(), _alternative(known, hidden, guess, difficulty, windows, rank), 1)
    vectors = np.concatenate([dense, tried.reshape(-1, *dense.shape[1:])])
    weights = axes / (deviations[samples.windows] + _LEAST_DEVIATION)[..., None]

    predictions, start = [], 0
    for group in groups:
        tracks = slice(start, start := start + group.known.shape[2])
        weight = weights[:, tracks]
        if group.origin is not None:
            weight = weight @ quat.to_matrix(quat.inverse(group.axes[samples.windows]))
        predictions.append(
            Prediction(group.restore(vectors[:, tracks], samples.windows), weight, difficulty[:, tracks])
        )
    return predictions


def _alternative(known: Array, hidden: Array, guess: Array, difficulty: Array, windows: Windows, rank: int) -> Array:
    """Return a way in which the gap may differ from its guess, as (knots, tracks, 3).

    It is the way that one of the likest examples differs from its own. When those run out, the guess's swing away from
    a straight line is halved and doubled by turns.
    """
    edges, bends = departures(known, windows)
    features = np.concatenate([edges, 3 * bends], 1).reshape(len(known), -1)
    chosen: list[int] = []
    for example in 1 + np.argsort(np.square(features[1:] - features[0]).sum(1)):
        if all(abs(windows.starts[example] - windows.starts[other]) > windows.length / 2 for other in chosen):
            chosen.append(example)
        if len(chosen) == rank:
            return (hidden - guess)[example] * np.clip(difficulty[0] / difficulty[example], 0.5, 1.5)[:, None]
    turn = rank - len(chosen)
    return (guess[0] - blend(windows.line(windows.knots), edges[:1])[0]) * 0.5 * (-1) ** turn * ((turn + 1) // 2)


def _uncertainty(known: Array, guess: Array, errors: Array, windows: Windows) -> tuple[Array, Array, Array]:
    """Return the difficulties (windows, tracks), and the errors' axes (tracks, 3, 3) and sizes (windows, tracks, 3).

    A track that is calm at both edges is likely calm between them, so errors are scaled by its activity there.
    """
    edges, bends = departures(known, windows)
    taps = np.delete(windows.taps, [0, windows.far_edge])
    reach = np.abs(taps[:, None] - windows.edges).min(1)[:, None]
    bend = (norm(bends) / reach).sum(1) / max(len(taps), 1) * (windows.length + 1)
    activity = bend / 2 + norm(edges[:, 1] - edges[:, 0]) + norm(guess - guess.mean(1, keepdims=True)).mean(1)
    if len(errors) < 8:
        difficulty = 0.2 * activity + _LEAST_DEVIATION
        return difficulty, np.eye(3), np.repeat(difficulty[..., None], 3, -1)
    level = np.log(activity + 0.05 * ranked(activity[1:], 0.5) + 1e-6)
    squares = dot(errors, errors).mean(1)
    size = np.log(np.sqrt(squares) + 1e-6)
    level -= level[1:].mean(0)
    # The take decides how strongly error follows activity, starting from a power of 0.7.
    slope = ((level[1:] * (size - size.mean(0))).mean(0) + 0.07) / (np.square(level[1:]).mean(0) + 0.1)
    difficulty = np.exp(np.clip(slope, 0, 1.2) * level)
    # Errors count relative to their window's difficulty, and the wildest count less.
    energy = squares / difficulty[1:] ** 2
    weights = 1 / (difficulty[1:] ** 2 * (1 + energy / (3 * ranked(energy, 0.5) + 1e-12)))
    by_track = transposed(errors, 2, 0, 1)
    scaled = by_track.reshape(*by_track.shape[:2], -1) * np.sqrt(weights.T)[..., None]
    scaled = scaled.reshape(len(scaled), -1, 3)
    variances, axes = np.linalg.eigh(np.swapaxes(scaled, 1, 2) @ scaled / scaled.shape[1])
    return difficulty, np.swapaxes(axes, 1, 2), np.sqrt(np.maximum(variances, 0)) * difficulty[..., None]

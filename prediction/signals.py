"""Tracks of a take as plain vectors within each window, so that windows compare wherever the body is and faces."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, transposed, unit
from ..motion.series import gather
from .windows import Windows


@dataclass(frozen=True, eq=False)
class Signals:
    """Some tracks of one sort. Rotations are vectors from the middle of each window's turn, about the bone's axes."""

    known: Array  # (windows, taps, tracks, 3)
    hidden: Array  # (windows, knots, tracks, 3); for window 0 these are the faulty values
    axes: Array  # (windows, tracks, 4): what the vectors are measured in
    origin: Array | None  # (windows, tracks, 3) for positions, None for rotations
    length: float = 1.0

    def restore(self, vectors: Array, windows: Array) -> Array:
        """Return vectors (samples, tracks, 3), each from the given window, as rotations or positions again."""
        if self.origin is None:
            return unit(quat.multiply(self.axes[windows], quat.exp(vectors)))
        return self.origin[windows] + quat.rotate(self.axes[windows], vectors) * self.length


def rotation_signals(track: Array, bones: list[int], windows: Windows) -> Signals:
    """Return some bones' rotations, from a track (frames, bones, 4), as vectors in each window."""
    offsets = np.r_[windows.taps, windows.knots]
    order = np.argsort(offsets)
    samples = np.empty((len(offsets), len(windows.starts), len(bones), 4), np.float32)
    samples[order] = quat.continuous(gather(track, windows.rows(offsets[order]).T, bones).astype(np.float32))
    split, taps = windows.far_edge, len(windows.taps)
    outer = taps - len(windows.kept)
    # The gap's own values may be anything, so they cannot carry the sign from one known frame to the next.
    previous = samples[0, 0]
    for tap in range(outer, taps)[:: 1 if len(windows.before) else -1]:
        previous = samples[tap, 0] = samples[tap, 0] * np.copysign(1, dot(previous, samples[tap, 0]))[:, None]
    if split:
        way = np.copysign(1, dot(previous, samples[split, 0])) if outer < taps else _way_round(samples[:, 0], windows)
        samples[split:outer, 0] *= way[:, None]
    first, last = samples[0], samples[split]
    middle = quat.multiply(first, quat.exp(quat.signed_log(quat.relative(first, last)) / 2))
    vectors = transposed(quat.signed_log(quat.relative(middle, samples)), 1, 0, 2)
    return Signals(vectors[:, :taps], vectors[:, taps:], middle, None)


def position_signals(track: Array, bones: list[int], windows: Windows, axes: Array, length: float) -> Signals:
    """Return some bones' positions, from a track (frames, bones, 3), along `axes` (windows, 4) and over `length`."""
    samples = gather(track, windows.rows(np.r_[windows.taps, windows.knots]), bones)
    taps = len(windows.taps)
    origin = (samples[:, 0] + samples[:, windows.far_edge]) / 2
    moved = ((samples - origin[:, None]) / length).astype(np.float32).reshape(len(samples), -1, 3)
    vectors = (moved @ quat.to_matrix(axes).astype(np.float32)).reshape(samples.shape)
    return Signals(vectors[:, :taps], vectors[:, taps:], np.repeat(axes[:, None], len(bones), 1), origin, length)


def _way_round(samples: Array, windows: Windows) -> Array:
    """Return the sign for the far side of the gap, as (tracks,).

    A spin goes the long way if both edges' speeds say so.
    """
    split = len(windows.before)
    first, last = samples[0], samples[split]
    short = quat.log(quat.relative(first, last))
    long = short * (1 - 2 * np.pi / np.maximum(norm(short), 1e-9))[:, None]
    spins = np.ones(len(first), bool)
    for index, offsets in ((0, windows.before), (split, windows.after)):
        far = min(3, len(offsets) - 1)
        speed = quat.log(quat.relative(samples[index], samples[index + far])) / ((offsets[far] - offsets[0]) or 1)
        expected = 0.8 * speed * (windows.length + 1)
        spins &= (norm(expected - long) < norm(expected - short)) & (norm(short) > 1.0)
    return np.where((dot(first, last) < 0) != spins, -1.0, 1.0)

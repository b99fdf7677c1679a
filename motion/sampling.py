"""Going between a take's frames and the 30 or so samples a second at which noise is told from motion."""

from __future__ import annotations

import numpy as np

from .arrays import Array
from .noise import FEWEST_SAMPLES, stride_at

_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


def stride_for(rate: float, count: int) -> int:
    """Return the frames in a sample, or 1 if `count` frames would give too few samples to filter."""
    return stride_at(rate) if count >= FEWEST_SAMPLES * stride_at(rate) else 1


def to_samples(values: Array, stride: int) -> Array:
    """Return the mean of each whole group of `stride` frames."""
    count = len(values) // stride
    return values[: count * stride].reshape(count, stride, *values.shape[1:]).mean(1)


def to_frames(samples: Array, stride: int, count: int) -> Array:
    """Return `count` frames on the Catmull-Rom spline through the samples, which runs straight on past its ends."""
    if stride == 1:
        return samples
    padded = np.pad(samples, ((3, 3), (0, 0), (0, 0)), "reflect", reflect_type="odd")
    spans = np.lib.stride_tricks.sliding_window_view(padded, 4, 0)
    frames = np.empty((count, *samples.shape[1:]))
    for offset in range(stride):
        # A sample stands for the middle of its group, and its span starts one sample before it.
        first, share = divmod((offset + 0.5) / stride + 1.5, 1)
        weights = share ** np.arange(4) @ _CATMULL_ROM
        frames[offset::stride] = spans[int(first) :][: len(frames[offset::stride])] @ weights
    return frames

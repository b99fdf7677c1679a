"""Helpers for values and masks over time. Frames are on the first axis."""

from __future__ import annotations

import numpy as np

from .arrays import Array


def ranked(values: Array, share: float, axis: int = 0) -> Array:
    """Return the quantile at `share`, with no interpolation, in a third of numpy's time."""
    rank = round(share * (values.shape[axis] - 1))
    lanes = np.array(np.moveaxis(values, axis, -1), order="C")
    lanes.partition(rank)
    return lanes[..., rank]


def gather(track: Array, rows: Array, bones: Array | list[int]) -> Array:
    """Return `track[rows[..., None], bones]` for a track (frames, bones, n), at the speed of a plain copy."""
    flat = track.swapaxes(0, 1).reshape(-1, track.shape[-1])
    return flat.take(rows[..., None] + len(track) * np.asarray(bones, int), 0)


def runs(mask: Array) -> list[tuple[int, int]]:
    """Return the (start, stop) of each stretch of True in a mask (frames,)."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return list(zip(edges[::2].tolist(), edges[1::2].tolist()))


def moving_mean(values: Array, radius: int) -> Array:
    """Return the mean over `radius` frames on each side, or as many as there are."""
    totals = np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, 0)])
    rows = np.arange(len(values))
    low, high = np.maximum(rows - radius, 0), np.minimum(rows + radius + 1, len(values))
    return (totals[high] - totals[low]) / (high - low).reshape(-1, *[1] * (values.ndim - 1))


def widen(mask: Array, radius: int) -> Array:
    """Return a mask (frames, ...) that also holds within `radius` frames of where it does."""
    wide, reach = mask.copy("K"), 0
    while reach < radius:
        shift, narrow = min(reach + 1, radius - reach), wide.copy("K")
        wide[shift:] |= narrow[:-shift]
        wide[:-shift] |= narrow[shift:]
        reach += shift
    return wide


def nearest_valid(valid: Array) -> Array:
    """Return, for each entry of a mask (frames, ...), the last valid row up to it, or else the first valid row."""
    rows = np.arange(len(valid)).reshape(-1, *[1] * (valid.ndim - 1))
    last = np.maximum.accumulate(np.where(valid, rows, -1), 0)
    return np.where(last < 0, np.argmax(valid, 0), last)


def bridged(values: Array) -> Array:
    """Return the values (frames, ...) with straight lines across their gaps. What is never known stays NaN."""
    columns, rows = values.reshape(len(values), -1).T.copy(), np.arange(len(values))
    for column in columns:
        if (known := np.isfinite(column)).any():
            column[~known] = np.interp(rows[~known], rows[known], column[known])
    return columns.T.reshape(values.shape)


def spline_weights(knots: Array, at: Array) -> Array:
    """Return the matrix (len(at), len(knots)) that evaluates the natural cubic spline through values at the knots."""
    if len(knots) == 1:
        return np.ones((len(at), 1))
    span = knots[-1] - knots[0]
    x, wanted = (knots - knots[0]) / span, (at - knots[0]) / span

    def basis(points: Array) -> Array:
        return np.column_stack([np.abs(points[:, None] - x) ** 3, np.ones(len(points)), points])

    system = np.vstack([basis(x), np.pad(basis(x)[:, -2:].T, ((0, 0), (0, 2)))])
    return np.linalg.solve(system, basis(wanted).T).T[:, :-2]


def smoothstep(share: Array) -> Array:
    share = np.clip(share, 0, 1)
    return share * share * (3 - 2 * share)


def envelope(values: Array, radius: int) -> Array:
    """Return smooth curves that are nowhere below the values (frames, ...), nor below zero."""
    padded = np.pad(values, ((2 * radius, 2 * radius), *[(0, 0)] * (values.ndim - 1)))
    peaks = np.lib.stride_tricks.sliding_window_view(padded, 4 * radius + 1, 0).max(-1)
    smooth = moving_mean(moving_mean(peaks, radius), radius)
    return np.where(widen(values > 0, 4 * radius), np.maximum(smooth, 0), 0)

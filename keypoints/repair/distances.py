"""Move a filled gap to where the point keeps its usual distances from its neighbours.

The move is one smooth curve that starts and ends at zero, fitted by least squares. Solved frame by frame, it would jump
as neighbours come and go, and between the two places that are at the right distances from three points.
"""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array, norm, unit
from ...motion.series import moving_mean, spline_weights

_KNOT_SPACING = 0.05  # seconds
_MOST_KNOTS = 60
_SETTLING_TIME = 0.1  # seconds: a move that builds up in this time costs as much for its speed as for its size
_OUTLIER = 4.0  # times a distance's usual error; a larger miss pulls no harder
_ITERATIONS = 3


def at_usual_distances(filled: Array, doubt: float, track: Array, neighbours: Array, gap: slice, rate: float) -> Array:
    """Return the fill (gap frames, 3), moved to keep each distance as closely as that distance usually holds.

    `doubt` is how far the fill is likely off. `track` (frames, 3) is the point itself and `neighbours` is (frames,
    neighbours, 3); both are NaN where unseen.
    """
    expected, weights = _expected_distances(track, neighbours, gap, doubt)
    places = np.nan_to_num(neighbours[gap])
    basis, stiffness = _spline_basis(gap, len(track), rate)
    knots = np.zeros((basis.shape[1], 3))
    for _ in range(_ITERATIONS):
        move = basis @ knots
        hessians, pulls = _linearized((filled + move)[:, None] - places, expected, weights, doubt)
        per_knot = (hessians + np.eye(3))[:, :, None] * basis[:, None, :, None]  # (frames, 3, knots, 3)
        system = (basis.T @ per_knot.reshape(len(basis), -1)).reshape(knots.size, -1) + np.kron(stiffness, np.eye(3))
        gradient = basis.T @ (pulls - move) - stiffness @ knots
        knots += np.linalg.solve(system, gradient.ravel()).reshape(-1, 3)
    return filled + basis @ knots


def _linearized(spans: Array, expected: Array, weights: Array, doubt: float) -> tuple[Array, Array]:
    """Return the distances' Hessians (frames, 3, 3) and pulls (frames, 3), from the spans (frames, neighbours, 3)."""
    lengths, directions = norm(spans), unit(spans)
    misses = expected - lengths
    weights = weights / np.sqrt(1 + weights * (misses / (_OUTLIER * doubt)) ** 2)
    weighted = directions * weights[..., None]
    # A sphere curves away from its tangent plane, so a large miss must not send the point far sideways.
    damping = (weights * np.abs(misses) / np.maximum(lengths, doubt)).sum(1)
    hessians = np.swapaxes(weighted, 1, 2) @ directions + damping[:, None, None] * np.eye(3)
    return hessians, (weighted * misses[..., None]).sum(1)


def _expected_distances(track: Array, neighbours: Array, gap: slice, doubt: float) -> tuple[Array, Array]:
    """Return each distance in the gap (gap frames, neighbours), and its weight where the fill's own is 1."""
    distances, rows = norm(track[:, None] - neighbours), np.arange(gap.start, gap.stop)
    measured = [np.flatnonzero(column) for column in np.isfinite(distances).T]
    expected = np.column_stack([np.interp(rows, known, each[known]) for each, known in zip(distances.T, measured)])
    # A distance is surest near a frame on which it was measured, and a neighbour's weight fades in as it appears.
    since = np.column_stack([np.abs(rows[:, None] - known).min(1) for known in measured])
    errors = (_usual_errors(distances, len(rows)) + 1e-3 * doubt) * np.sqrt(since / since.min(1, keepdims=True))
    visible = np.isfinite(neighbours[gap, :, 0])
    return expected, visible * moving_mean(visible, 4) ** 4 * (doubt / errors) ** 2


def _usual_errors(distances: Array, length: int) -> Array:
    """Return how far each distance (frames, neighbours) usually strays from a straight line over a gap's length."""
    lag = min(max((length + 1) // 2, 1), max((len(distances) - 1) // 2, 1))
    bends = np.abs(distances[: -2 * lag] - 2 * distances[lag:-lag] + distances[2 * lag :]) / 2
    counts = np.isfinite(bends).sum(0)
    spread = np.nanmax(distances, 0) - np.nanmin(distances, 0)
    return (np.nansum(bends, 0) + spread / 4 * lag / 8) / (counts + lag / 8)


def _spline_basis(gap: slice, frames: int, rate: float) -> tuple[Array, Array]:
    """Return the weights (gap frames, knots) of a spline's knots, and the cost (knots, knots) of its speed.

    The spline is zero on the measured frame at each side of the gap, where the recording has one.
    """
    length = gap.stop - gap.start
    inner = int(np.clip(round(length / max(_KNOT_SPACING * rate, 1)), 1, _MOST_KNOTS))
    curves = spline_weights(np.linspace(-1, length, inner + 2), np.arange(-1, length + 1))
    curves = curves[:, 1 if gap.start else 0 : -1 if gap.stop < frames else None]
    speeds = np.diff(curves, axis=0) * _SETTLING_TIME * rate
    return curves[1:-1], speeds.T @ speeds

"""Remove spikes from tracked points and fill their gaps.

A missing point is watched from the neighbours that keep their distance from it best: in the frame of a rigid cluster,
from the nearest one alone, and from the world. In each view, what the other neighbours' motion explains is regressed
out, and the rest is interpolated as a bone's gap is. The views are blended by how well each fills the same gap
elsewhere in the recording. Last, the result is moved to where it keeps its distances from those neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..motion.arrays import Array, norm, transform, unit
from ..motion.series import moving_mean, runs
from ..prediction.interpolate import interpolate
from ..prediction.windows import Windows, lay_windows
from ..wording import listing
from .recording import Recording
from .rigid import rigid_fit, spans_a_plane
from .spikes import find_spikes

FILLED = 0.35  # the confidence in a filled point
_NEIGHBOURS = 8
_CLUSTER = 4
_CONTEXT = 2500  # frames on each side of a gap to learn from
_LONGEST_ALONE = 1.0  # seconds that are filled with no rigid cluster to go by
_EXAMPLES = 60


@dataclass(frozen=True, eq=False)
class Mended:
    recording: Recording
    spikes: Array  # (frames, points): removed as wrong
    filled: Array  # (frames, points): not measured, but worked out

    def account(self) -> list[str]:
        """What was not measured and could not be worked out, in plain words."""
        missing = self.recording.confidence == 0
        never, partly = missing.all(0), missing.any(0) & ~missing.all(0)
        notes = []
        for mask, text in ((never, "never seen"), (partly, "missing for too long to fill on some frames")):
            if len(names := [name for name, flag in zip(self.recording.names, mask) if flag]):
                notes.append(f"{text.capitalize()}: {listing(names)}.")
        return notes


def mend_points(recording: Recording) -> Mended:
    """Points that were measured, and are no spike, keep their exact values."""
    seen = recording.confidence > 0
    spikes = find_spikes(recording.points)
    points = np.where(spikes[..., None], np.nan, recording.points)
    known, result, rate = seen & ~spikes, points.copy(), recording.rate or 60.0
    for point in np.flatnonzero(known.any(0) & ~known.all(0)).tolist():
        order, looseness = _by_rigidity(points, point)
        for start, stop in runs(~known[:, point]):
            span = slice(max(start - _CONTEXT, 0), stop + _CONTEXT)
            present = known[start:stop][:, order].any(0)
            helpers = order[present][:_NEIGHBOURS]
            gap = slice(start - span.start, stop - span.start)
            result[start:stop, point] = _fill(
                points[span, point], points[span][:, helpers], looseness[helpers], gap, rate
            )
    filled = ~known & np.isfinite(result).all(-1)
    confidence = np.where(filled, FILLED, recording.confidence * known)
    return Mended(replace(recording, points=result, confidence=confidence), spikes, filled)


def _by_rigidity(points: Array, point: int) -> tuple[Array, Array]:
    """The other points, steadiest distance first, and how loosely each is tied to this one."""
    rows = np.flatnonzero(np.isfinite(points[:, point, 0]))
    rows = rows[:: max(len(rows) // 300, 1)]
    distances = norm(points[rows] - points[rows, point, None])
    both = np.isfinite(distances)
    counts, distances = np.maximum(both.sum(0), 1), np.nan_to_num(distances)
    mean = distances.sum(0) / counts
    looseness = np.sqrt((np.square(distances - mean) * both).sum(0) / counts) + 0.02 * mean + 1e-12
    order = np.argsort(looseness)
    return order[(order != point) & (counts[order] >= min(10, len(rows)))], looseness


def _fill(track: Array, helpers: Array, looseness: Array, gap: slice, rate: float) -> Array:
    """`track` is (frames, 3) and `helpers` (frames, neighbours, 3). NaN if there is too little to go by."""
    seen, length = np.isfinite(track[:, 0]), gap.stop - gap.start
    shared = (np.isfinite(helpers[..., 0]) & seen[:, None]).any(0)
    everyone, present = helpers[:, shared], np.isfinite(helpers[max(gap.start - 1, 0) : gap.stop + 1, :, 0]).all(0)
    helpers, looseness = helpers[:, present & shared], looseness[present & shared]
    # Beyond the cluster, a neighbour is used only if it leaves enough frames to learn from.
    visible, usable, chosen = np.isfinite(helpers[..., 0]), seen, []
    for helper in range(helpers.shape[1]):
        if helper < _CLUSTER or (usable & visible[:, helper]).sum() >= 0.85 * usable.sum():
            usable = usable & visible[:, helper]
            chosen.append(helper)
    helpers, count = helpers[:, chosen], len(chosen)
    if not seen.any():
        return np.full((length, 3), np.nan)
    edge = gap.start - 1 if gap.start else gap.stop

    frames: list[tuple[Array, Array]] = []
    if count and spans_a_plane(cluster := helpers[edge, :_CLUSTER]):
        frames.append(rigid_fit(cluster, helpers[:, :_CLUSTER], 1 / looseness[: len(cluster)] ** 2))
    elif length > _LONGEST_ALONE * rate:
        return np.full((length, 3), np.nan)
    unturned = np.broadcast_to(np.eye(3), (len(track), 3, 3))
    frames += [(unturned, np.nan_to_num(helpers[:, 0]))] if count else []
    frames += [(unturned, np.zeros_like(track))]

    windows = lay_windows(gap, ~usable, ~usable, rate, _EXAMPLES)
    guesses, errors = zip(*(_in_view(track, helpers, turns, shifts, usable, windows, rate) for turns, shifts in frames))
    filled = np.tensordot(_shares(np.array(errors)), np.array(guesses), 1)
    doubt = (
        norm(np.array(errors)).mean((1, 2)).min() if len(errors[0]) >= 5 else norm(guesses[0] - guesses[-1]).mean() / 2
    )
    return _at_distances(filled, 1.5 * doubt + 1e-12, track, everyone, gap) if count else filled


def _in_view(
    track: Array, helpers: Array, turns: Array, shifts: Array, usable: Array, windows: Windows, rate: float
) -> tuple[Array, Array]:
    """The gap in the world (length, 3), and this view's errors (examples, knots, 3) on the examples."""
    local = np.nan_to_num((np.concatenate([track[:, None], helpers], 1) - shifts[:, None]) @ turns)
    own, others = local[:, 0], local[:, 1:].reshape(len(local), -1)
    explained = np.zeros_like(own)
    # What matters is how the point bends away from a straight line over the length of the gap.
    lag = max((windows.length + 1) // 2, 1)
    rows = np.flatnonzero(usable[: -2 * lag] & usable[lag:-lag] & usable[2 * lag :])
    if others.size and len(rows) > 3 * lag + 10:
        x, y = (part[rows] - 2 * part[rows + lag] + part[rows + 2 * lag] for part in (others, own))
        gram = x.T @ x
        ridge = (0.02 + 3 * lag / len(rows)) * np.trace(gram) / len(gram) + 1e-30
        explained = others @ np.linalg.solve(gram + ridge * np.eye(len(gram)), x.T @ y)
    rest = (own - explained)[:, None]
    scale = np.abs(np.diff(rest[usable], axis=0)).mean() * 100 + 1e-30 if usable.sum() > 1 else 1.0
    known, hidden = (rest[windows.rows(offsets)] / scale for offsets in (windows.taps, windows.knots))
    guess, dense = interpolate(known, hidden, windows, rate)
    gap = slice(windows.starts[0], windows.starts[0] + windows.length)
    errors = transform(turns[windows.rows(windows.knots)[1:]], (hidden - guess)[1:, :, 0]) * scale
    return transform(turns[gap], dense[:, 0] * scale + explained[gap]) + shifts[gap], errors


def _shares(errors: Array) -> Array:
    """Each view's weight, from its errors (views, examples, knots, 3). With no examples, the first view has it all."""
    if errors.shape[1] < 5:
        return np.eye(len(errors))[0]
    weights = 1 / (norm(errors).mean((1, 2)) + 1e-30) ** 2
    return weights / weights.sum()


def _at_distances(filled: Array, doubt: float, track: Array, helpers: Array, gap: slice) -> Array:
    """Move the fill to where it keeps its distances from the neighbours, each believed as far as it usually holds."""
    distances, rows = norm(track[:, None] - helpers), np.arange(gap.start, gap.stop)
    known = np.isfinite(distances)
    expected = np.column_stack([np.interp(rows, np.flatnonzero(k), d[k]) for d, k in zip(distances.T, known.T)])
    slack = _looseness(distances, len(rows)) + 1e-3 * doubt + 1e-30
    # A distance is surest near a frame on which it was measured, and a neighbour's say fades in as it appears.
    since = np.column_stack([np.abs(rows[:, None] - np.flatnonzero(k)).min(1) for k in known.T])
    visible = np.isfinite(helpers[gap, :, 0])
    slack = slack * np.sqrt(since / since.min(1, keepdims=True))
    weights, places = visible * moving_mean(visible, 4) ** 4 / slack**2, np.nan_to_num(helpers[gap])
    result = filled
    for _ in range(3):
        spans = result[:, None] - places
        towards = unit(spans) * weights[..., None]
        normal = np.swapaxes(towards, 1, 2) @ unit(spans) + np.eye(3) / doubt**2
        pull = (towards * (expected - norm(spans))[..., None]).sum(1) + (filled - result) / doubt**2
        result = result + np.linalg.solve(normal, pull[..., None])[..., 0]
    return result


def _looseness(distances: Array, length: int) -> Array:
    """(neighbours,): how far each distance (frames, neighbours) strays from a straight line over a gap's length."""
    lag = min(max((length + 1) // 2, 1), max((len(distances) - 1) // 2, 1))
    bends = np.abs(distances[: -2 * lag] - 2 * distances[lag:-lag] + distances[2 * lag :]) / 2
    counts = np.isfinite(bends).sum(0)
    spread = np.nanmax(distances, 0) - np.nanmin(distances, 0)
    return (np.nansum(bends, 0) + spread / 4 * lag / 8) / (counts + lag / 8)

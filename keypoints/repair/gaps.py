"""Fill the gaps in tracked points.

A missing point is predicted from the neighbours that keep their distance from it best: in the frame of a rigid cluster,
in that of the nearest one, and in the world. In each view, what the other neighbours' motion explains is regressed
out, and the rest is interpolated as a bone's gap is. The views are blended by how well each fills the same gap
elsewhere in the recording. Last, the result is moved to where it keeps its distances from those neighbours.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...motion.arrays import Array, norm, transform
from ...motion.series import smoothstep
from ...prediction.interpolate import interpolate
from ...prediction.windows import Windows, lay_windows
from ..rigid import rigid_motion, spans_a_plane
from .distances import at_usual_distances
from .links import median

_NEIGHBOURS = 8
_CLUSTER = 4  # the neighbours that are taken for one rigid body
_CONTEXT_FRAMES = 2500  # frames on each side of a gap to learn from
_LONGEST_ALONE = 1.0  # seconds that are filled with no rigid cluster to go by
_MOST_STRAYING = 0.25  # of its distance from a cluster: a point that strays further from its place is no part of it
_EXAMPLES = 60  # other places in the recording at which the same gap is filled, to test the fill
_FEWEST_EXAMPLES = 5
_JUMP_SPREAD = 0.05  # seconds on each side
_ESTIMATE_MARGIN = 2.5  # points go missing in harder motion than they are seen in


class Fill(NamedTuple):
    """The values for one gap of one point."""

    points: Array  # (frames, 3)
    method: str
    estimate: float  # nine such fills in ten stay closer than this
    tried: bool  # whether the estimate comes from filling the same gap elsewhere


class Filler:
    """Fills the gaps of one point, from `points` (frames, points, 3), which are NaN where not to be trusted."""

    def __init__(self, points: Array, point: int, rate: float) -> None:
        self.points, self.point, self.rate = points, point, rate
        self.order, self.looseness = _by_rigidity(points, point)

    def fill(self, start: int, stop: int) -> Fill | None:
        """Return these rows filled, whatever they hold, or None if there is too little to go by."""
        span = slice(max(start - _CONTEXT_FRAMES, 0), stop + _CONTEXT_FRAMES)
        present = np.isfinite(self.points[start:stop, self.order, 0]).any(0)
        helpers, near = self.order[present][:_NEIGHBOURS], self.points[span]
        gap = slice(start - span.start, stop - span.start)
        track = near[:, self.point].copy()
        track[gap] = np.nan
        return _fill(track, near[:, helpers], self.looseness[helpers], gap, self.rate)

    def fill_drift(self, start: int, stop: int) -> Fill | None:
        """Return the fill of a stretch that the point drifted into and out of, so that its edges are a little off too.

        A wider stretch is filled, and the part that was asked for is eased onto the edges, which stay as measured.
        """
        margin = (stop - start) // 4
        track = self.points[max(start - margin - 1, 0) : stop + margin + 1, self.point]
        if margin < 2 or np.isfinite(track[:, 0]).sum() < 2 * (margin + 1):
            return self.fill(start, stop)
        if (wide := self.fill(start - margin, stop + margin)) is None:
            return self.fill(start, stop)
        offsets = track[1:-1] - wide.points
        fade = 1 - smoothstep(np.arange(1, stop - start + 1)[:, None] / margin)
        return wide._replace(
            points=wide.points[margin:-margin] + fade * offsets[margin - 1] + fade[::-1] * offsets[-margin]
        )


def _by_rigidity(points: Array, point: int) -> tuple[Array, Array]:
    """Return the other points, steadiest distance first, and how much each distance (points,) varies."""
    rows = np.flatnonzero(np.isfinite(points[:, point, 0]))
    rows = rows[:: max(len(rows) // 300, 1)]
    distances = norm(points[rows] - points[rows, point, None])
    both = np.isfinite(distances)
    counts, distances = np.maximum(both.sum(0), 1), np.nan_to_num(distances)
    mean = distances.sum(0) / counts
    looseness = np.sqrt((np.square(distances - mean) * both).sum(0) / counts) + 0.02 * mean + 1e-12
    order = np.argsort(looseness)
    return order[(order != point) & (counts[order] >= min(10, len(rows)))], looseness


def _fill(track: Array, helpers: Array, looseness: Array, gap: slice, rate: float) -> Fill | None:
    """Return the fill of a gap in `track` (frames, 3), or None if there is too little to go by.

    `helpers` (frames, neighbours, 3) are the neighbours, steadiest first.
    """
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
        return None
    edge, open_ended = gap.start - 1 if gap.start else gap.stop, gap.start == 0 or gap.stop == len(track)

    frames: list[tuple[Array, Array]] = []
    straying = np.inf
    if count and spans_a_plane(cluster := helpers[edge, :_CLUSTER]):
        frames.append(rigid_motion(cluster, helpers[:, :_CLUSTER], 1 / looseness[: len(cluster)] ** 2))
        straying = _straying(track, helpers[:, :_CLUSTER], *frames[0], usable, gap, rate)
    rigid = np.isfinite(straying)
    long = length > min(_LONGEST_ALONE * rate, seen.sum() / (2 if open_ended else 1))
    if long and not rigid:
        return None
    windows = lay_windows(gap, ~usable, ~usable, rate, _EXAMPLES)
    tried = len(windows.starts) > _FEWEST_EXAMPLES
    if long and not tried:  # nothing shows that any motion within the cluster can be predicted
        (turns, shifts), ends = frames[0], [row for row in (gap.start - 1, gap.stop) if 0 <= row < len(track)]
        local = np.einsum("fi,fij->fj", track[ends] - shifts[ends], turns[ends])
        places = np.linspace(local[0], local[-1], length + 2)[1:-1]
        carried = _without_jumps(transform(turns[gap], places) + shifts[gap], track, rate)
        return Fill(carried, "carried by a rigid cluster", 2 * straying, False)

    unturned = np.broadcast_to(np.eye(3), (len(track), 3, 3))
    frames += [(unturned, np.nan_to_num(helpers[:, 0]))] if count else []
    frames += [(unturned, np.zeros_like(track))]
    views = [_predicted_in_view(track, helpers, turns, shifts, usable, windows, rate) for turns, shifts in frames]
    guesses, errors = (np.array(part) for part in zip(*views))
    shares = _view_weights(errors)
    filled = np.tensordot(shares, guesses, 1)
    doubt = norm(errors).mean((1, 2)).min() if tried else norm(guesses[0] - guesses[-1]).mean() / 2
    if tried:
        estimate = _ESTIMATE_MARGIN * np.quantile(norm(np.tensordot(shares, errors, 1)).max(1), 0.9)
    else:  # how far it is from a straight line, or from standing still
        straight = np.linspace(track[edge], track[edge if open_ended else gap.stop], length + 2)[1:-1]
        estimate = 2 * min(straying, norm(guesses - straight).max())
    filled = at_usual_distances(filled, 1.5 * doubt + 1e-12, track, everyone, gap, rate) if count else filled
    filled = _without_jumps(filled, track, rate)
    method = "filled from its neighbours" if count else "filled from its own path"
    return Fill(filled, method, float(estimate), tried or rigid)


def _straying(
    track: Array, cluster: Array, turns: Array, shifts: Array, usable: Array, gap: slice, rate: float
) -> float:
    """Return how far the point may be from its place in a cluster during the gap, or infinity if it has none.

    Points that stand still all look rigid. So the point has to have followed the cluster through motion, and what it
    strayed then counts for more if the cluster moves further in the gap.
    """
    if usable.sum() < max(rate / 2, 10):
        return np.inf

    def spread(values: Array) -> float:
        return float(np.sqrt(np.square(values - values.mean(0)).sum(-1).mean()))

    local = (np.concatenate([track[:, None], cluster], 1) - shifts[:, None]) @ turns
    shape = local[usable].mean(0)
    carried = transform(turns[gap], shape[0]) + shifts[gap]
    further = spread(np.vstack([carried, np.resize(track[usable], carried.shape)])) / (spread(track[usable]) + 1e-30)
    bending = np.sqrt(np.square(local[gap, 1:] - shape[1:]).sum(-1).mean())
    straying = spread(local[usable, 0]) * max(further, 1) + bending
    reach = min(norm(shape[1:] - shape[0]).min(), 2 * spread(shape[1:]))
    return float(straying) if straying < _MOST_STRAYING * reach else np.inf


def _predicted_in_view(
    track: Array, helpers: Array, turns: Array, shifts: Array, usable: Array, windows: Windows, rate: float
) -> tuple[Array, Array]:
    """Return the gap's fill (length, 3) as predicted in one moving frame, and its errors (examples, knots, 3).

    `turns` and `shifts` carry that frame into the world, where both results are.
    """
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


def _view_weights(errors: Array) -> Array:
    """Return each view's weight from its errors (views, examples, knots, 3). With few examples, the first wins."""
    if errors.shape[1] < _FEWEST_EXAMPLES:
        return np.eye(len(errors))[0]
    weights = 1 / (norm(errors).mean((1, 2)) + 1e-30) ** 2
    return weights / weights.sum()


def _without_jumps(filled: Array, track: Array, rate: float) -> Array:
    """Return the fill with each jump that is more sudden than the point's own spread over the frames around it.

    A fill follows its neighbours, so it inherits their small glitches, and magnifies them by its distance from them.
    """
    changes = norm(np.diff(track, 2, axis=0))
    if len(filled) < 4 or not np.isfinite(changes).any():
        return filled
    velocities = np.diff(filled, axis=0)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(velocities, ((2, 2), (0, 0)), "reflect"), 5, 0)
    jumps = velocities - median(around)
    result, reach = filled.copy(), max(round(_JUMP_SPREAD * rate), 2)
    for row in np.flatnonzero(norm(jumps) > np.nanquantile(changes, 0.99)).tolist():
        rows = np.arange(max(row - reach + 1, 0), min(row + reach + 1, len(filled)))
        spread = smoothstep(np.linspace(0, 1, len(rows) + 2)[1:-1]) - (rows > row)
        result[rows] += spread[:, None] * jumps[row]
    return result

"""Find the cycles of a take, and make one of them a loop that may go straight."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.contacts import find_contacts
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, reject, unit
from ..motion.take import Patch
from ..polish.planting import plant_feet
from ..posing import loops
from .heading import FloorPath, carriers_of, gapless_analysis, moved, turns_about
from .matching import SEARCH_RATE, pose_features
from .root_motion import TRAVELS, eighth_turn_error
from .timing import trim

_SHORTEST, _LONGEST = 0.4, 8.0  # seconds
_UNSEEN = 0.01  # body sizes: a mismatch that nobody sees. It keeps a body that stands still from being the best cycle
_LENGTH_COST = 0.06  # share of a cycle's cost, for each second: of two equal cycles, the shorter is better


@dataclass(frozen=True)
class Cycle:
    """A stretch of a take that ends nearly as it starts. `first` and `last` are frame numbers, both included."""

    first: float
    last: float
    mismatch: float  # between its two ends, in body sizes


def find_loops(take: Take, most: int = 8) -> list[Cycle]:
    """Return the cycles whose ends match best for how much happens between them, best first. Each can be closed."""
    analysis = gapless_analysis(take)
    if len(take) < loops.FEWEST_FRAMES:
        return []
    features = pose_features(analysis)
    stride = max(round(analysis.rate / SEARCH_RATE), 1)
    shortest = max(round(_SHORTEST * analysis.rate), loops.FEWEST_FRAMES - 1)
    lengths = np.arange(shortest, min(_LONGEST * analysis.rate, len(take) - 1) + 1, stride).astype(int)
    if not len(lengths):
        return []
    costs = _costs(features[::stride], -(-lengths // stride)) * (1 + _LENGTH_COST * lengths / analysis.rate)
    starts = np.arange(len(costs))[:, None] * stride
    cycles: list[Cycle] = []
    for _ in range(8 * most):
        row, column = np.unravel_index(costs.argmin(), costs.shape)
        if len(cycles) == most or not np.isfinite(costs[row, column]):
            break
        first, length = int(row) * stride, int(lengths[column])
        overlap = np.minimum(starts + lengths, first + length) - np.maximum(starts, first)
        costs[overlap > 0.6 * np.maximum(lengths, length)] = np.inf
        ends = np.arange(first + max(length - stride, shortest), min(first + length + stride + 1, len(take)))
        mismatches = norm(features[ends] - features[first])
        last = int(ends[mismatches.argmin()])
        if loops.can_close(analysis, first, last):
            cycles.append(Cycle(float(take.frames[first]), float(take.frames[last]), float(mismatches.min())))
    return cycles


def best_loop(take: Take) -> Take:
    """Return the take's best cycle as a closed loop. A take that loops already is kept whole."""
    if loops.Loop.of(gapless_analysis(take)) is not None:
        return take
    if not (cycles := find_loops(take, 1)):
        raise BonesetterError("No stretch of the take ends nearly as it starts, so it has no loop.")
    return as_loop(take, take.rows(cycles[0].first, cycles[0].last))


def as_loop(take: Take, rows: slice) -> Take:
    """Return some rows of a take as a loop whose last frame is its first again."""
    part = trim(take, rows)
    return part.patched(loops.close_seam(TakeAnalysis(part)))


def close_loop(take: Take, rows: slice) -> list[Patch]:
    """Return patches that make some rows end as they start, in pose and velocity. No other row changes.

    There are none for rows that loop already, with or without a repeated frame.
    """
    analysis = gapless_analysis(take.part(rows))
    if (loop := loops.Loop.of(analysis)) is not None and loop.period == len(analysis):
        return []
    return [patch.shifted(rows.start) for patch in loops.close_seam(analysis)]


def _costs(features: Array, lags: Array) -> Array:
    """Return (starts, lags): the distance between each stretch's ends, over the spread of its poses."""
    features = features - features.mean(0)
    sums = np.vstack([np.zeros(features.shape[1]), np.cumsum(features, 0)])
    squares = np.r_[0, np.cumsum(np.square(features).sum(1))]
    costs = np.full((len(features), len(lags)), np.inf)
    for column, lag in enumerate(lags[lags < len(features)]):
        mismatch = np.linalg.norm(features[lag:] - features[:-lag], axis=1)
        means = (sums[lag:-1] - sums[: -lag - 1]) / lag
        variance = (squares[lag:-1] - squares[: -lag - 1]) / lag - np.square(means).sum(1)
        costs[:-lag, column] = (mismatch + _UNSEEN) / np.sqrt(np.maximum(variance, 1e-12))
    return costs


def straighten(take: Take) -> Take:
    """Return the take with no net turn, starting where and as its rest pose stands, along an axis or a diagonal."""
    analysis = gapless_analysis(take)
    path = FloorPath.of(analysis)
    share = np.linspace(0, 1, len(take))
    turn = (path.headings[-1] - path.headings[0] + np.pi) % (2 * np.pi) - np.pi
    angles = -turn * share
    angles -= np.angle(np.exp(1j * (path.headings + angles)).mean())
    steps = quat.rotate(turns_about(path.up, (angles[1:] + angles[:-1]) / 2), np.diff(path.places, axis=0))
    offsets = np.vstack([np.zeros(3), np.cumsum(steps, 0)])
    if norm(offsets[-1]) > TRAVELS * analysis.size:
        error = eighth_turn_error(unit(offsets[-1]), path.up)
        offsets, angles = quat.rotate(turns_about(path.up, -error), offsets), angles - error
    else:
        offsets -= np.outer(share, offsets[-1])
    turns = turns_about(path.up, angles)
    home = reject(take.skeleton.rest_in_world().positions[path.hips], path.up)
    start = path.places[0] if norm(path.places[0] - home) < TRAVELS * analysis.size else home
    motion = Pose(turns, start + offsets - quat.rotate(turns, path.places))
    result = replace(take, local=moved(take.skeleton, take.local, carriers_of(analysis), motion))
    if abs(turn) < 1e-3:
        return result
    # Bending the path drags the feet that stand.
    return result.patched(loops.still_looping(result, plant_feet(TakeAnalysis(result), find_contacts(analysis))))

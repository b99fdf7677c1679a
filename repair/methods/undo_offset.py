"""A fault whose values are there often still holds the performance, under an offset that drifts slowly.

The offset is exact at the gap's edges, where the prediction is. Between them it is taken to run straight, and the
prediction corrects that as far as it is the surer of the two.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...analysis.acceleration import steps
from ...analysis.flicker import jumps
from ...analysis.trust import Plan
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, norm, reject, unit
from ...motion.series import moving_mean, ranked, runs
from ...posing.problem import PoseProblem
from ...prediction.views import Forecast
from ...solvers import Goal
from ..job import Job

_DRIFT = 0.07  # of an offset: how far it usually strays from a straight run, given time
_DRIFT_TIME = 1.0  # seconds
_SPINNING = 0.2  # radians in a frame
_GROSS = 1.5  # radians or body sizes
_LEAST = 0.03  # radians or body sizes: a smaller offset is none
_WORTH = 2.5  # times a refill's error: with less drift, the detail of the values is still worth keeping
_ROUGHER = 3.0  # times the tremble outside the gap: such values hold no performance
_LEVER = 0.1  # body sizes, as in `prediction.estimate`


@dataclass(frozen=True, eq=False)
class _Offset:
    vectors: Array  # (gap frames, 3): rotation vectors, or moves in body sizes
    drift: float  # the expected error of taking it to run straight
    error: float  # and of `vectors`


def undo_offset(job: Job, expected: Forecast) -> tuple[Forecast, float] | None:
    """The forecast with the performance in its gap, and the estimate of its error; None if a refill is far surer."""
    analysis, plan, gap = job.analysis, job.plan, job.gap
    if plan.fixed_position or plan.fixed_orientation or job.guess or job.length < 3:
        return None
    if (
        analysis.turning.dead[gap, plan.unknown_rotation].mean(0).max(initial=0) > 0.3
        or analysis.no_rotation[gap, plan.unknown_rotation].any()
    ):
        return None
    if (
        analysis.moving.dead[gap, plan.unknown_position].mean(0).max(initial=0) > 0.3
        or analysis.no_position[gap, plan.unknown_position].any()
    ):
        return None
    within = np.setdiff1d(np.arange(1, job.length), np.r_[job.kept, job.kept + 1]) + gap.start
    edges = np.array([row for row in (gap.start, gap.stop) if 0 < row < len(analysis)])
    sharpest, sudden = (jumps(analysis, plan.changed, rows) for rows in (within, edges))
    if sharpest.max(initial=0) > max(0.6 * sudden.min(), _LEAST):  # more than one offset, or none that began here
        return None
    local, seen, predicted = expected.local.copy(), analysis.local.at(gap), expected.local.at(slice(job.length))
    fit, goals, estimate = (
        PoseProblem(analysis.skeleton, Plan(), local.at(slice(job.length)), seen, analysis.size),
        [],
        0.0,
    )
    for bone in plan.unknown_position:
        apart = (seen.positions[:, bone] - predicted.positions[:, bone]) / analysis.size
        offset = _straightened(job, apart, *_refill_error(job, expected, 1, bone))
        if offset is None or _is_rough(job, analysis.moving.steps[:, bone], offset):
            return None
        local.positions[: job.length, bone] = seen.positions[:, bone] - offset.vectors * analysis.size
        goals.append(Goal(bone, _over(local, fit.world(bone).positions), position_weight=1 / offset.error))
        estimate += offset.error
    for bone in plan.unknown_rotation:
        own, above = seen.rotations[:, bone], np.broadcast_to(fit.parent_world(bone).rotations, (job.length, 4))
        turn, error = (
            quat.multiply(own, quat.inverse(_carried_on(job, predicted.rotations[:, bone], bone))),
            _refill_error(job, expected, 0, bone),
        )
        # The offset may stay put on the parent, in the world or on the bone: each of these turns it into that space.
        spaces = [quat.identity(job.length), above, quat.inverse(own)]
        tries = [_straightened(job, quat.exp(quat.rotate(space, quat.log(turn))), *error) for space in spaces]
        if not (usable := [(space, tried) for space, tried in zip(spaces, tries) if tried is not None]):
            return None
        space, offset = min(usable, key=lambda pair: pair[1].drift)
        local.rotations[: job.length, bone] = quat.multiply(quat.exp(-quat.unrotate(space, offset.vectors)), own)
        if _is_rough(job, analysis.turning.steps[:, bone], offset):
            return None
        goals.append(Goal(bone, rotation=local.rotations[:, bone], rotation_weight=1 / offset.error, local=True))
        estimate += offset.error * max(analysis.anatomy.reach[bone] / analysis.size, _LEVER)
    return replace(expected, local=local, goals=goals), 1.6 * estimate * analysis.size


def _carried_on(job: Job, predicted: Array, bone: int) -> Array:
    """A bone that spins into the gap or out of it shows its next pose better than the prediction does."""
    track, predicted = job.analysis.local.rotations[:, bone], predicted.copy()
    for own, near, far in ((0, job.gap.start - 1, job.gap.start - 2), (-1, job.gap.stop, job.gap.stop + 1)):
        if (
            0 <= far < len(track)
            and quat.angle(track[near], track[far]) > _SPINNING
            and not job.analysis.breaks[max(near, far), bone]
        ):
            predicted[own] = quat.slerp(track[far], track[near], 2.0)
    return predicted


def _straightened(job: Job, apart: Array, refill: float, tried: bool) -> _Offset | None:
    """From how far the values are from their prediction: moves (gap frames, 3), or turns (gap frames, 4).

    `refill` is the prediction's own error, and `tried` whether that was measured.
    """
    free, rate = ~np.isin(np.arange(job.length), job.kept), job.analysis.rate
    vectors, drifts = np.zeros((job.length, 3)), np.zeros(job.length)
    for start, stop in runs(free):
        count, own = stop - start, apart[start:stop]
        ends = own[[0 if job.gap.start + start else -1, -1 if job.gap.start + stop < len(job.analysis) else 0]]
        first, last = ends if own.shape[1] == 3 else quat.signed_log(quat.continuous(ends) * np.copysign(1, ends[0, 0]))
        size, line = float(norm(first + last)) / 2, np.linspace(first, last, count)
        if size < _LEAST or dot(first, last) < 0:
            return None
        off = own - line if own.shape[1] == 3 else quat.log(quat.multiply(own, quat.exp(-line)))
        # An offset that ends up elsewhere has wandered meanwhile, above all if it has changed direction.
        change, time = last - first, min(count / rate / _DRIFT_TIME, 1.0)
        drift = np.hypot(
            _DRIFT * size * time**2, (0.3 * norm(change) + norm(reject(change, unit(first + last)))) * time / 2
        )
        strayed = float(np.square(norm(off)).mean())
        if (
            0.15 < time < 0.5 and norm(change) < _DRIFT * size and size > _GROSS
        ):  # the edges say more than any prediction
            refill = max(refill, np.sqrt(strayed))
        elif tried or count < _DRIFT_TIME * rate:
            drift = np.sqrt(max(drift**2, (strayed - 4 * refill**2) / 2))
        else:
            refill = max(refill, np.sqrt(max(strayed - drift**2, 0)), drift / 2)
        slow = moving_mean(np.pad(off, ((1, 1), (0, 0))), min(round(0.15 * rate), count // 4))[1:-1]
        taper = np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]) / (0.15 * rate), 1)
        slow *= taper[:, None] * drift**2 / (drift**2 + refill**2)
        vectors[start:stop] = (
            line + slow if own.shape[1] == 3 else quat.log(quat.multiply(quat.exp(slow), quat.exp(line)))
        )
        drifts[start:stop] = drift
    drift = float(drifts[free].mean()) + 0.1 * _LEAST
    return (
        _Offset(vectors, drift, drift * refill / np.hypot(drift, refill) + 0.1 * _LEAST)
        if drift < _WORTH * refill
        else None
    )


def _refill_error(job: Job, expected: Forecast, channel: int, bone: int) -> tuple[float, bool]:
    """Of a bone's own rotation (channel 0) or position (1), and whether trials showed it."""
    track = expected.source.local[channel][:, bone]
    unit_length = job.analysis.size if channel else 1.0

    def apart(a: Array, b: Array) -> float:
        return float(np.sqrt(np.square(norm(a - b) if channel else quat.angle(a, b)).mean())) / unit_length + 1e-4

    tried = slice(job.length, None)
    if len(np.unique(expected.windows.starts[expected.samples.trials] // job.length)) > 2:
        return apart(expected.local[channel][tried, bone], track[expected.samples.rows[tried]]), True
    # An offset hardly changes how far the values are from a straight line.
    own, lag = track[job.gap], max(min(job.length // (len(job.kept) + 1) // 2, job.length // 2 - 1), 1)
    moves = steps(own, lag)
    return float(np.sqrt(ranked(np.square(norm(moves[lag:] - moves[:-lag])), 0.5))) / 2 / unit_length + 1e-4, False


def _is_rough(job: Job, own_steps: Array, offset: _Offset) -> bool:
    """Whether the values tremble far more inside the gap than around it, and by enough to matter."""
    reach = round(2 * job.analysis.rate)
    low, high = max(job.gap.start - reach, 0), job.gap.stop + reach
    tremble = norm(np.diff(own_steps[low:high], 2, axis=0))
    inside = np.abs(np.arange(len(tremble)) + low + 2 - (job.gap.start + job.gap.stop) / 2) < job.length / 2
    if inside.all() or not inside.any():
        return False
    return (
        bool(ranked(tremble[inside], 0.4) > _ROUGHER * ranked(tremble[~inside], 0.7) + offset.error / 2)
        and job.length > 8
    )


def _over(local: tuple[Array, Array], values: Array) -> Array:
    """Values for the gap as a goal for all samples, which says nothing of the trials."""
    return np.pad(values, ((0, len(local[0]) - len(values)), (0, 0)), constant_values=np.nan)

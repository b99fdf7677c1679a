"""A fault whose values are there often still holds the performance, under an offset that drifts slowly.

The offset is exact at the gap's edges, where the prediction is. Between them it is taken to run straight, and the
prediction corrects that as far as it is the surer of the two.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...analysis.acceleration import steps
from ...analysis.trust import Plan
from ...motion import quaternions as quat
from ...motion.arrays import Array, dot, norm, reject, unit
from ...motion.series import moving_mean, ranked, runs
from ...posing.fit import Fit
from ...prediction.views import Forecast
from ...solvers import Goal
from ..job import Job

_DRIFT = 0.07  # of an offset: how far it usually strays from a straight run, given time
_DRIFT_TIME = 1.0  # seconds
_LEAST = 0.03  # radians or body sizes: a smaller offset is none
_ROUGHER = 3.0  # times the tremble outside the gap: such values hold no performance
_LEVER = 0.1  # body sizes, as in `prediction.estimate`


@dataclass(frozen=True, eq=False)
class _Offset:
    vectors: Array  # (gap frames, 3): rotation vectors, or moves in body sizes
    drift: float  # the expected error of taking it to run straight
    error: float  # and of `vectors`


def undo_offset(job: Job, expected: Forecast) -> tuple[Forecast, float] | None:
    """The forecast with the performance in its gap, and the estimate of its error; None if a refill is surer."""
    analysis, plan, gap = job.analysis, job.plan, job.gap
    if plan.placed or plan.facing or job.guess or job.length < 3:
        return None
    if (
        analysis.turning.dead[gap, plan.turned].mean(0).max(initial=0) > 0.3
        or analysis.no_rotation[gap, plan.turned].any()
    ):
        return None
    if (
        analysis.moving.dead[gap, plan.moved].mean(0).max(initial=0) > 0.3
        or analysis.no_position[gap, plan.moved].any()
    ):
        return None
    local, seen, predicted = expected.local.copy(), analysis.local.at(gap), expected.local.at(slice(job.length))
    fit, goals, estimate = Fit(analysis.skeleton, Plan(), local.at(slice(job.length)), seen, analysis.size), [], 0.0
    for bone in plan.moved:
        apart = (seen.positions[:, bone] - predicted.positions[:, bone]) / analysis.size
        offset = _straightened(job, apart, _refill_error(job, expected, 1, bone))
        if offset is None or _is_rough(job, analysis.moving.steps[:, bone], offset):
            return None
        local.positions[: job.length, bone] = seen.positions[:, bone] - offset.vectors * analysis.size
        goals.append(Goal(bone, _over(local, fit.world(bone).positions), position_weight=1 / offset.error))
        estimate += offset.error
    for bone in plan.turned:
        own, above = seen.rotations[:, bone], np.broadcast_to(fit.parent_world(bone).rotations, (job.length, 4))
        turn, error = (
            quat.multiply(own, quat.inverse(predicted.rotations[:, bone])),
            _refill_error(job, expected, 0, bone),
        )
        # The offset may stay put on the parent, in the world or on the bone: each of these turns it into that space.
        spaces = [quat.identity(job.length), above, quat.inverse(own)]
        tries = [_straightened(job, _unwound(quat.rotate(space, quat.log(turn))), error) for space in spaces]
        if not (usable := [pair for pair in zip(spaces, tries) if pair[1] is not None]):
            return None
        space, offset = min(usable, key=lambda pair: pair[1].drift)
        local.rotations[: job.length, bone] = quat.multiply(quat.exp(-quat.unrotate(space, offset.vectors)), own)
        if _is_rough(job, analysis.turning.steps[:, bone], offset):
            return None
        goals.append(Goal(bone, rotation=local.rotations[:, bone], rotation_weight=1 / offset.error, local=True))
        estimate += offset.error * max(analysis.anatomy.reach[bone] / analysis.size, _LEVER)
    return replace(expected, local=local, goals=goals), 1.6 * estimate * analysis.size


def _straightened(job: Job, apart: Array, refill: float) -> _Offset | None:
    """From how far the values are from their prediction (gap frames, 3), whose own error is about `refill`."""
    free, rate = ~np.isin(np.arange(job.length), job.kept), job.analysis.rate
    vectors, drifts = np.zeros_like(apart), np.zeros(job.length)
    for start, stop in runs(free):
        own = apart[start:stop]
        first, last = (
            own[0 if job.gap.start + start else -1],
            own[-1 if job.gap.start + stop < len(job.analysis) else 0],
        )
        size, line = float(norm(first + last)) / 2, np.linspace(first, last, stop - start)
        if size < _LEAST or dot(first, last) < 0:
            return None
        change, time = last - first, min((stop - start) / rate / _DRIFT_TIME, 1.0)
        # An offset that ends up elsewhere has wandered meanwhile, above all if it has changed direction.
        drift = np.hypot(
            _DRIFT * size * time**2, (0.3 * norm(change) + norm(reject(change, unit(first + last)))) * 0.5 * time
        )
        strayed = float(np.square(norm(own - line)).mean())
        drift = np.sqrt(max(drift**2, (strayed - 4 * refill**2) / 2))
        slow = moving_mean(np.pad(own - line, ((1, 1), (0, 0))), min(round(0.15 * rate), (stop - start) // 4))[1:-1]
        taper = np.minimum(np.minimum(np.arange(stop - start), np.arange(stop - start)[::-1]) / (0.15 * rate), 1)
        vectors[start:stop] = line + slow * taper[:, None] * drift**2 / (drift**2 + refill**2)
        drifts[start:stop] = drift
    drift = float(drifts[free].mean()) + 0.1 * _LEAST
    return _Offset(vectors, drift, drift * refill / np.hypot(drift, refill) + 0.1 * _LEAST) if drift < refill else None


def _refill_error(job: Job, expected: Forecast, channel: int, bone: int) -> float:
    """Of a bone's own rotation (channel 0) or position (1), from the trials or else from how it moves in so long."""
    track = expected.source.local[channel][:, bone]
    unit_length = job.analysis.size if channel else 1.0

    def apart(a: Array, b: Array) -> float:
        return float(np.sqrt(np.square(norm(a - b) if channel else quat.angle(a, b)).mean())) / unit_length + 1e-4

    tried = slice(job.length, None)
    if len(np.unique(expected.windows.starts[expected.samples.trials] // job.length)) > 2:
        return apart(expected.local[channel][tried, bone], track[expected.samples.rows[tried]])
    # An offset hardly changes how far the values are from a straight line.
    own, lag = track[job.gap], max(min(job.length // (len(job.kept) + 1) // 2, job.length // 2 - 1), 1)
    moves = steps(own, lag)
    return float(np.sqrt(ranked(np.square(norm(moves[lag:] - moves[:-lag])), 0.5))) / 2 / unit_length + 1e-4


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


def _unwound(vectors: Array) -> Array:
    """Rotation vectors (frames, 3) that go on past a half turn instead of changing sign."""
    turns = quat.continuous(quat.exp(vectors))
    return quat.signed_log(turns * np.copysign(1, turns[0, 0]))


def _over(local: tuple[Array, Array], values: Array) -> Array:
    """Values for the gap as a goal for all samples, which says nothing of the trials."""
    return np.pad(values, ((0, len(local[0]) - len(values)), (0, 0)), constant_values=np.nan)

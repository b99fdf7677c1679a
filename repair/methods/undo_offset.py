"""A fault whose values are there often still holds the performance, under an offset that drifts slowly.

The offset is exact at the gap's edges, where the prediction is. Between them it is taken to run straight, and the
prediction corrects that as far as it is the surer of the two.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...analysis.acceleration import track_steps
from ...analysis.trust import Plan
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm, reject, unit
from ...motion.series import moving_mean, ranked, runs
from ...posing.problem import PoseProblem
from ...prediction.views import Forecast
from ..job import Draft, Job
from .refill import with_feet_standing

_DRIFT_SHARE = 0.07  # of an offset: how far it usually strays from a straight run, given time
_DRIFT_TIME = 1.0  # seconds
_SPIN_STEP = 0.2  # radians in a frame
_LARGE_OFFSET = 1.5  # radians or body sizes
_LEAST_OFFSET = 0.03  # radians or body sizes: a smaller offset is none
_MOST_DEAD_SHARE = 0.3  # of the frames
_LEVER = 0.1  # body sizes, as in `prediction.estimate`


@dataclass(frozen=True, eq=False)
class _Offset:
    vectors: Array  # (gap frames, 3): rotation vectors, or moves in body sizes
    drift: float  # the expected error of taking it to run straight
    error: float  # and of `vectors`


def undo_offset(job: Job, expected: Forecast) -> Draft | None:
    """Return the gap's own values with an offset taken out, or None if they hold no performance or show no offset."""
    analysis, plan, gap = job.analysis, job.plan, job.gap
    if job.length < 3 or not _has_values(job):
        return None
    seen, predicted = analysis.local.at(gap), expected.local.at(slice(job.length))
    local, estimate, largest, errors = seen.copy(), 0.0, 0.0, {}
    problem = PoseProblem(analysis.skeleton, Plan(), local, seen, analysis.size)
    for bone in plan.unknown_position:
        apart = (seen.positions[:, bone] - predicted.positions[:, bone]) / analysis.size
        offset = _slow_offset(job, apart, *_refill_error(job, expected, 1, bone))
        local.positions[:, bone] -= offset.vectors * analysis.size
        errors[bone, 1] = offset.error
        estimate, largest = estimate + offset.error, max(largest, norm(offset.vectors).max())
    for bone in plan.unknown_rotation:
        own, above = seen.rotations[:, bone], np.broadcast_to(problem.parent_world(bone).rotations, (job.length, 4))
        turn = quat.log(quat.multiply(own, quat.inverse(_with_spin_continued(job, predicted.rotations[:, bone], bone))))
        error = _refill_error(job, expected, 0, bone)
        # The offset may stay put on the parent, in the world or on the bone: each of these turns it into that space.
        spaces = [quat.identity(job.length), above, quat.inverse(own)]
        tries = [(space, _slow_offset(job, quat.exp(quat.rotate(space, turn)), *error)) for space in spaces]
        space, offset = min(tries, key=lambda pair: pair[1].drift)
        local.rotations[:, bone] = quat.multiply(quat.exp(-quat.unrotate(space, offset.vectors)), own)
        errors[bone, 0] = offset.error
        estimate += offset.error * max(analysis.anatomy.reach[bone] / analysis.size, _LEVER)
        largest = max(largest, norm(offset.vectors).max())
    if largest < _LEAST_OFFSET:
        return None
    return Draft(with_feet_standing(job, expected, local, errors), "offset taken out", 1.6 * estimate * analysis.size)


def _has_values(job: Job) -> bool:
    """Return whether the unknown channels were all measured, rather than lost, held or drawn."""
    analysis, plan = job.analysis, job.plan
    channels = (
        (analysis.turning.dead, analysis.no_rotation, plan.unknown_rotation),
        (analysis.moving.dead, analysis.no_position, plan.unknown_position),
    )
    return not any(
        dead[job.gap, bones].mean(0).max(initial=0) > _MOST_DEAD_SHARE or missing[job.gap, bones].any()
        for dead, missing, bones in channels
    )


def _with_spin_continued(job: Job, predicted: Array, bone: int) -> Array:
    """Return the predicted rotations, with the ends extrapolated where the bone spins into or out of the gap."""
    track, predicted = job.analysis.local.rotations[:, bone], predicted.copy()
    for own, near, far in ((0, job.gap.start - 1, job.gap.start - 2), (-1, job.gap.stop, job.gap.stop + 1)):
        if (
            0 <= far < len(track)
            and quat.angle(track[near], track[far]) > _SPIN_STEP
            and not job.analysis.breaks[max(near, far), bone]
        ):
            predicted[own] = quat.slerp(track[far], track[near], 2.0)
    return predicted


def _slow_offset(job: Job, apart: Array, refill: float, tried: bool) -> _Offset:
    """Return the slow part of how far the values are from their prediction: moves (frames, 3) or turns (frames, 4).

    `refill` is the prediction's own error, and `tried` whether that was measured.
    """
    free, rate = ~np.isin(np.arange(job.length), job.kept), job.analysis.rate
    vectors, drifts = np.zeros((job.length, 3)), np.zeros(job.length)
    for start, stop in runs(free):
        count, own = stop - start, apart[start:stop]
        ends = own[[0 if job.gap.start + start else -1, -1 if job.gap.start + stop < len(job.analysis) else 0]]
        first, last = ends if own.shape[1] == 3 else quat.signed_log(quat.continuous(ends) * np.copysign(1, ends[0, 0]))
        size, line = float(norm(first + last)) / 2, np.linspace(first, last, count)
        off = own - line if own.shape[1] == 3 else quat.log(quat.multiply(own, quat.exp(-line)))
        # An offset that ends up elsewhere has wandered meanwhile, above all if it has changed direction.
        change, time = last - first, min(count / rate / _DRIFT_TIME, 1.0)
        drift = np.hypot(
            _DRIFT_SHARE * size * time**2, (0.3 * norm(change) + norm(reject(change, unit(first + last)))) * time / 2
        )
        strayed = float(np.square(norm(off)).mean())
        if (
            0.15 < time < 0.5 and norm(change) < _DRIFT_SHARE * size and size > _LARGE_OFFSET
        ):  # the edges say more than any prediction
            refill = max(refill, np.sqrt(strayed))
        elif tried or count < _DRIFT_TIME * rate:
            drift = np.sqrt(max(drift**2, (strayed - 4 * refill**2) / 2))
        else:
            refill = max(refill, np.sqrt(max(strayed - drift**2, 0)), drift / 2)
        slow = moving_mean(np.pad(off, ((1, 1), (0, 0))), min(round(0.15 * rate), count // 4))[1:-1]
        taper = np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]) / (0.15 * rate), 1)
        slow *= taper[:, None] * drift**2 / (drift**2 + refill**2 + 1e-12)
        vectors[start:stop] = (
            line + slow if own.shape[1] == 3 else quat.log(quat.multiply(quat.exp(slow), quat.exp(line)))
        )
        drifts[start:stop] = drift
    drift = float(drifts[free].mean()) + 0.1 * _LEAST_OFFSET
    return _Offset(vectors, drift, drift * refill / np.hypot(drift, refill) + 0.1 * _LEAST_OFFSET)


def _refill_error(job: Job, expected: Forecast, channel: int, bone: int) -> tuple[float, bool]:
    """Return a refill's error in a bone's rotation (channel 0) or position (1), and whether trials measured it."""
    track = expected.source.local[channel][:, bone]
    unit_length = job.analysis.size if channel else 1.0

    def apart(a: Array, b: Array) -> float:
        return float(np.sqrt(np.square(norm(a - b) if channel else quat.angle(a, b)).mean())) / unit_length + 1e-4

    tried = slice(job.length, None)
    if len(np.unique(expected.windows.starts[expected.samples.trials] // job.length)) > 2:
        return apart(expected.local[channel][tried, bone], track[expected.samples.rows[tried]]), True
    # An offset hardly changes how far the values are from a straight line.
    own, lag = track[job.gap], max(min(job.length // (len(job.kept) + 1) // 2, job.length // 2 - 1), 1)
    moves = track_steps(own, lag)
    return float(np.sqrt(ranked(np.square(norm(moves[lag:] - moves[:-lag])), 0.5))) / 2 / unit_length + 1e-4, False

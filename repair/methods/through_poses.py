"""A fill through poses that the animator has set.

The take has far more examples for each part of the gap than for the whole, so the parts are predicted apart too. Only
the prediction of the whole knows how fast the body passes each pose, so that is what the parts are joined by.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...motion.series import runs
from ...posing.easing import difference, displaced
from ...prediction.views import forecast
from ...prediction.windows import NONE_KEPT
from ..job import Draft, Job
from .refill import refill

_SHORTEST_PART = 0.3  # seconds: the edges settle a shorter part
_PARTS_SHARE = 0.7  # the share of the parts' own predictions
_BLEND_SECONDS = 0.2  # seconds on each side of a pose over which the two speeds become one


def through_poses(job: Job, whole: Draft) -> Draft:
    """Return the refill of a whole gap, moved towards the refills of the parts between any poses set in it."""
    analysis, bones = job.analysis, job.plan.changed
    if not len(job.posed) or job.plan.fixed_position or job.plan.fixed_orientation or job.holds or job.guess:
        return whole
    free, pending = ~np.isin(np.arange(job.length), job.kept), analysis.pending[job.gap].copy()
    change = np.zeros((job.length, len(analysis.skeleton), 6))
    for start, stop in (run for run in runs(free) if run[1] - run[0] > _SHORTEST_PART * analysis.rate):
        analysis.pending[job.gap.start + np.flatnonzero(free)[:, None], bones] = True
        analysis.pending[rows := slice(job.gap.start + start, job.gap.start + stop)] = pending[start:stop]
        expected = forecast(analysis, job.plan, rows, NONE_KEPT, job.library, 0)
        part = refill(replace(job, gap=rows, kept=NONE_KEPT, posed=NONE_KEPT), expected)
        analysis.pending[job.gap] = pending
        change[start:stop] = _PARTS_SHARE * difference(whole.local.at(slice(start, stop)), part.local)
    # What the parts add is made as smooth through each pose as the whole is.
    reach = max(round(_BLEND_SECONDS * analysis.rate), 2)
    for pose in job.kept[(job.kept > 0) & (job.kept < job.length - 1)].tolist():
        kink, away = (change[pose - 1] + change[pose + 1]) / 2, np.abs(np.arange(job.length) - pose)
        shape = away * np.clip(1 - (away - 1) / reach, 0, 1) ** 3 * free
        change -= np.multiply.outer(shape, kink)
    return replace(whole, local=displaced(whole.local, change * np.isin(np.arange(change.shape[1]), bones)[:, None]))

"""Fill a gap: predict what is unknown in several views, and solve for the poses that best agree with them all."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...analysis.contacts import Footing
from ...motion import Pose
from ...motion.arrays import Array, norm
from ...motion.series import spline_weights
from ...posing.easing import difference, displaced
from ...posing.problem import KNOWN, PoseProblem
from ...posing.terms import AboveFloor, Smoothly, Standing
from ...prediction.estimate import estimate_error
from ...prediction.prior import PriorEstimate, estimate_with_prior, prior_applies
from ...prediction.views import Forecast
from ...solvers import Goal
from ...solvers.goals import stack_goals
from ...solvers.terms import Bends, Places, Targets, Term
from ..finishing import trusted_joints
from ..job import Draft, Job

_SETTLED_ESTIMATE = 0.03  # body sizes: with a smaller estimate, another guess would look the same
_OTHER_GUESS_ERROR_RATIO = 1.4  # two independent guesses are this much further apart than either is from their mean
_LONGEST_ORIENTED_GAP = 1.0  # seconds
_SOLVE_RATE, _MOST_SOLVED = 30, 120  # samples a second, and in all, where the solve only adds a smooth correction
_ERROR_CORRELATION_SHARE = 0.1  # of the gap: a prediction's error changes this slowly
_FOOT_WEIGHTS = {True: 18.0, False: 9.0}  # against the predictions, by whether the legs' own motion is known
_POINT_WEIGHT_RATIO = 6.0
_OWN_ROTATION_WEIGHT = 0.5  # the weight that the take's own rotations keep, once the prior has moved their points


def refill(job: Job, expected: Forecast) -> Draft:
    """Return the gap filled from its forecast, whose poses are changed. It needs a known frame on at least one side."""
    analysis = job.analysis
    words = (
        "predicted from the take and its library" if job.library and job.library.examples else "predicted from the take"
    )
    filling = _Filling(job, expected)
    if expected.turning or expected.sliding:
        filling.fit.solve("TWO_BONE")  # a start that already meets what is known
        views = list(stack_goals(expected.goals, len(expected.samples.rows)))
        if not (job.guess or job.plan.fixed_position or job.plan.fixed_orientation) and prior_applies(expected):
            filling.solve_terms(views, False)
            if (opinion := estimate_with_prior(job.plan, expected)) is not None:
                views, words = _with_prior(expected, views[2], opinion), f"{words}, with the prior"
        filling.solve_terms(views, True)
    tried, seen = (pose.at(slice(job.length, None)) for pose in (expected.local, filling.seen))
    PoseProblem(analysis.skeleton, job.plan, tried, seen, analysis.size).solve("TWO_BONE")
    estimate = estimate_error(analysis, job.plan, expected) * (_OTHER_GUESS_ERROR_RATIO if job.guess else 1)
    unsettled = bool(job.guess) or estimate > _SETTLED_ESTIMATE * analysis.size
    return Draft(expected.local.at(slice(job.length)), words, estimate, unsettled=unsettled)


def with_feet_standing(job: Job, expected: Forecast, local: Pose, errors: dict[tuple[int, int], float]) -> Pose:
    """Return the gap's poses bent so that the feet stand.

    `errors` says how far each bone's rotation (0) and position (1) may bend, in radians and body sizes.
    """
    feet, plan = [leg.end for leg in job.analysis.stance.legs], job.plan
    if plan.fixed_orientation or not plan.unknown(job.analysis.skeleton.parents)[0][feet].any():
        return local
    samples = replace(expected.samples, rows=expected.samples.rows[: job.length])
    filling = _Filling(job, replace(expected, samples=samples, local=local))
    goals = [
        Goal(bone, filling.fit.world(bone).positions.copy(), position_weight=1 / errors[bone, 1])
        for bone in expected.sliding
    ]
    goals += [
        Goal(bone, rotation=local.rotations[:, bone].copy(), rotation_weight=1 / errors[bone, 0], local=True)
        for bone in expected.turning
    ]
    if goals:
        filling.solve_terms(list(stack_goals(goals, job.length)), True)
    return local


def _with_prior(expected: Forecast, bends: Targets, opinion: PriorEstimate) -> list[Targets]:
    """Return terms for the points blended with the prior's, and weaker ones for the take's own rotations."""
    # The blend already has the rotations in it, so they must not pull the points back.
    loosest = np.median(norm(bends.weights).min(2), 1)[:, None]
    weights = np.maximum(2 / (opinion.deviations + 2e-3), _POINT_WEIGHT_RATIO * loosest)[..., None, None] * np.eye(3)
    return [
        Places(opinion.bones, opinion.blend(), weights, opinion.offsets),
        Bends(bends.bones, expected.local.rotations[:, bends.bones], bends.weights * _OWN_ROTATION_WEIGHT),
    ]


class _Filling:
    """The samples that are solved: the gap, with two good frames on each side, and then the trials."""

    def __init__(self, job: Job, expected: Forecast) -> None:
        analysis, self.job, self.expected = job.analysis, job, expected
        plan, in_gap = trusted_joints(job)
        self.held = [bone for bone in plan.fixed_position if bone not in job.plan.fixed_position]
        self.seen = expected.source.world.at(expected.samples.rows)
        self.seen.rotations[: job.length], self.seen.positions[: job.length] = in_gap
        self.fit = PoseProblem(analysis.skeleton, job.plan, expected.local, self.seen, analysis.size, analysis.hinges)
        # What is known says more than smoothness could. But over a long gap an orientation alone leaves the views so
        # far apart that frames which are solved one by one end up in different answers.
        is_short = job.length < _LONGEST_ORIENTED_GAP * analysis.rate
        self.anchored = bool(job.plan.fixed_position or (job.plan.fixed_orientation and is_short))
        stride = 1 if self.anchored else max(round(analysis.rate / _SOLVE_RATE), job.length // _MOST_SOLVED, 1)
        self.offsets = _solved_offsets(job, stride)
        self.inside, self.rows = (self.offsets >= 0) & (self.offsets < job.length), job.gap.start + self.offsets
        self.picks = np.r_[np.where(self.inside, self.offsets, -1), job.length : len(expected.samples.rows)]
        self.seconds = (job.length + 1) / (len(job.kept) + 1) / analysis.rate  # from one known frame to the next

    def solve_terms(self, views: list[Targets], over_time: bool) -> None:
        """Move the forecast's poses to those that best meet the views and, `over_time`, the terms across frames."""
        job, expected, picks, offsets = self.job, self.expected, self.picks, self.offsets
        analysis, outside = job.analysis, np.flatnonzero(picks < 0)
        local, world = expected.local.at(picks), self.seen.at(picks)
        for own, whole in ((local, analysis.local), (world, analysis.world)):
            own.rotations[outside], own.positions[outside] = whole.at(self.rows[outside])
        pinned = np.zeros(local.rotations.shape[:2], bool)
        pinned[: len(offsets)] = (~self.inside | np.isin(offsets, job.kept))[:, None]

        counts = (picks >= 0)[:, None, None, None]
        terms: list[Term] = [
            replace(v, values=v.values[picks], weights=v.weights[picks] * counts) for v in views if len(v.bones)
        ]
        if over_time and len(offsets) > 2:
            terms = (
                terms
                if self.anchored
                else [Smoothly(terms, self.rows / analysis.rate, _ERROR_CORRELATION_SHARE * self.seconds)]
            )
            terms += self._feet()
        in_gap = KNOWN * (np.arange(len(picks)) < len(offsets))
        terms += stack_goals(
            [Goal(bone, world.positions[:, bone], position_weight=in_gap) for bone in self.held], len(picks)
        )

        bones, guess = job.plan.changed, local.at(slice(None), job.plan.changed)
        iterations = 5 if self.anchored or not expected.turning else 3 if over_time else 2
        fit = PoseProblem(analysis.skeleton, job.plan, local, world, analysis.size, analysis.hinges)
        fit.solve_terms(terms, expected.turning, expected.sliding, iterations, pinned)
        in_gap, tried = np.split(difference(guess, local.at(slice(None), bones)), [len(offsets)])
        dense = self.inside.sum() == job.length
        in_gap = (
            in_gap[self.inside] if dense else np.tensordot(spline_weights(offsets, np.arange(job.length)), in_gap, 1)
        )
        solved = displaced(expected.local.at(slice(None), bones), np.concatenate([in_gap, tried]))
        expected.local.rotations[:, bones], expected.local.positions[:, bones] = solved

    def _feet(self) -> list[Term]:
        """Return terms that keep standing feet still, and all feet above the floor."""
        job, legs = self.job, [leg.end for leg in self.job.analysis.stance.legs]
        adrift, _ = job.plan.unknown(job.analysis.skeleton.parents)
        if not (job.contacts or adrift[legs].any()):
            return []
        if (footing := Footing.around(job.analysis, job.gap, self.rows, job.contacts)) is None:
            return []
        # A prediction is one opinion for the whole gap, while a foot gives a new one every few frames.
        weight = _FOOT_WEIGHTS[
            not any(leg.lower in job.plan.unknown_rotation for leg in job.analysis.stance.legs)
        ] * np.sqrt(self.seconds)
        levels = np.full((len(self.picks), len(footing.bones)), -1e9)
        levels[: len(self.rows), np.isin(footing.bones, legs)] = 0
        return [
            Standing(footing.bones, footing.offsets, footing.times, lambda points: weight * footing.firmness(points)),
            AboveFloor(footing.bones, footing.offsets, footing.up, levels + footing.lowest - 0.005),
        ]


def _solved_offsets(job: Job, stride: int) -> Array:
    """Return about every `stride`th offset from before the gap to after it, with its edges and kept frames."""
    marks = np.unique([-1 if job.gap.start else 0, *job.kept, job.length - (job.gap.stop == len(job.analysis))])
    parts = [np.linspace(a, b, max(round((b - a) / stride), 4) + 1) for a, b in pairwise(marks)]
    offsets = np.unique(np.round(np.concatenate([marks, *parts, [-1 - stride, job.length + stride]])).astype(int))
    return offsets[(offsets >= -job.gap.start) & (offsets < len(job.analysis) - job.gap.start)]

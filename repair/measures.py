"""What can be measured of a candidate without the truth: its seams, its plausibility, and how much it discards."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.acceleration import jolts
from ..analysis.pose_prior import part_of_each_bone, pose_surprise
from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose
from ..motion.arrays import Array
from ..motion.series import ranked, runs
from ..motion.take import forward_below
from ..prediction.estimate import distance
from .candidates import Candidate
from .extents import Extent
from .job import Method

NOTICEABLE = 0.01  # body sizes: errors up to this count in proportion, and larger ones by their logarithm
_CONTEXT_SECONDS = 1.5  # on each side, which show the take's own jolts
_SEAM_SECONDS = 0.15  # beyond the found range, in which a jolt is left over from the fault
_MOST_FRAMES = 16  # of a candidate, on which its poses are judged
_MOST_REFERENCES = 128  # poses of the take that they are compared with
_MOST_POPS = 4  # that count for one repair
_JOLT_RATIO = 4.0  # times the take's own: a larger jolt is a pop
_LEAST_JOLT = 0.12  # radians or body sizes


def noticeable(distances: Array) -> Array:
    """Return how much each distance, in body sizes, matters to an animator."""
    return np.log1p(distances / NOTICEABLE)


@dataclass(frozen=True, eq=False)
class Measures:
    features: Array  # (features,): the input of `choice`
    change: float  # how much the candidate changes the take: `noticeable` distances, summed over its frames
    pops_removed: int  # how many fewer sharp jolts there are in and beside the found range
    leaves_jolt: bool  # whether a seam is left with a jolt far above the take's own
    jolts_inside: bool  # whether it has such a jolt between its seams
    adds_jolt: bool  # whether it has such a jolt anywhere, larger than any that the take had there
    added_surprise: float  # how much less likely its poses are for any person than the capture's, in nats


def measure(candidate: Candidate, rivals: list[Candidate], found: Extent, log_odds: float | None) -> Measures:
    """Return the measures of one of `rivals`. `log_odds` is the search's, or None if a person gave the range."""
    analysis, patch, plan = candidate.job.analysis, candidate.patch, candidate.job.plan
    rows, size, count = patch.rows, analysis.size, len(candidate.extent)
    picks = np.unique(np.linspace(0, count - 1, _MOST_FRAMES).round().astype(int))
    old_local, old = analysis.local.at(rows.start + picks), analysis.world.at(rows.start + picks)
    new = forward_below(analysis.skeleton, new_local := patch.local.at(picks), old, plan.changed)
    moved = distance(new, old, analysis) / size
    refill = next((r for r in rivals if r.extent is candidate.extent and r.method is Method.REFILL), candidate)
    from_refill = 0.0
    if refill is not candidate:
        refilled = forward_below(analysis.skeleton, refill.patch.local.at(picks), old, refill.job.plan.changed)
        from_refill = distance(new, refilled, analysis).mean()

    before, after, usual, pops_removed = _jolts(candidate, found)
    rotated, bones = plan.unknown_rotation, plan.unknown_rotation + plan.unknown_position
    sizes = [
        moved.mean(), *sorted(moved[[0, -1]]), candidate.draft.estimate / size, refill.draft.estimate / size,
        from_refill / size, candidate.miss / size, *before, *after, usual,
        *(_novelty(analysis, rows, rotated, local) for local in (old_local, new_local)),
        *(_height_error(analysis, world) for world in (old, new)),
    ]  # fmt: skip
    flags = [
        log_odds is None,
        *(candidate.method is method for method in (Method.OFFSET, Method.SWAP, Method.STABILIZE)),
        bool(plan.fixed_position), bool(plan.fixed_orientation), bool(rotated), bool(plan.unknown_position),
        analysis.body.hub in bones, rows.start == 0 or rows.stop == len(analysis), analysis.biped is None,
        analysis.turning.dead[rows, rotated].mean() if rotated else analysis.moving.dead[rows, bones].mean(),
        len(candidate.job.kept) / candidate.job.length,
    ]  # fmt: skip
    surprises = _surprises(analysis, bones, [old, new])
    others = [
        min(log_odds or 0.0, 9.0) / 4, np.log(count / analysis.rate), np.log(count / len(found)), count / len(analysis),
        np.log(len(candidate.extent.bones) / len(found.bones)), np.log(len(bones)) / 2,
        np.log(analysis.anatomy.reach[bones].max() / size + 0.05), np.log(analysis.rate / 30),
        *np.arcsinh(surprises / 4).mean(1),
    ]  # fmt: skip
    features = np.nan_to_num(np.r_[np.log(np.array(sizes) + 2e-3) / 2 + 1.5, flags, others])
    pop = _JOLT_RATIO * usual + _LEAST_JOLT
    return Measures(
        features,
        change=float(noticeable(moved).mean()) * count,
        pops_removed=pops_removed,
        leaves_jolt=bool(max(after[:2]) > pop),
        jolts_inside=bool(after[2] > pop),
        adds_jolt=bool(max(after[:3]) > max(pop, *before[:3])),
        added_surprise=float(np.median(surprises[1] - surprises[0])),
    )


def _jolts(candidate: Candidate, found: Extent) -> tuple[list[float], list[float], float, int]:
    """Return the jolts before and after and the take's own nearby, in radians or body sizes, and the pops removed.

    Each list has the smaller seam's, the larger seam's, the largest inside, the median inside, and the largest outside
    the candidate but near the found range.
    """
    analysis, patch = candidate.job.analysis, candidate.patch
    context, seam = (max(round(seconds * analysis.rate), 2) for seconds in (_CONTEXT_SECONDS, _SEAM_SECONDS))
    start, stop = min(patch.rows.start, found.rows.start), max(patch.rows.stop, found.rows.stop)
    near = slice(max(start - context, 0), min(stop + context, len(analysis)))
    # The bones below are judged too, unless they wait for a repair of their own.
    judged = analysis.skeleton.lineage[candidate.job.plan.changed].any(0) & ~analysis.extremities
    judged &= ~analysis.pending[max(start - 2, 0) : stop + 2].any(0)
    judged[candidate.job.plan.changed] = True
    bones = np.flatnonzero(judged)
    levers = np.clip(2 * analysis.anatomy.reach[bones] / analysis.size, 0.3, 1)
    old = analysis.local.at(near, bones)
    new, inside = old.copy(), slice(patch.rows.start - near.start, patch.rows.stop - near.start)
    new.rotations[inside], new.positions[inside] = patch.local.at(slice(None), bones)

    rows = np.arange(near.start, near.stop)
    seams = [np.abs(rows - edge + 0.5) < 1 for edge in (patch.rows.start, patch.rows.stop)]
    within = (rows > patch.rows.start) & (rows < patch.rows.stop - 1)
    around = (rows >= start - seam) & (rows < stop + seam)
    summaries, curves = [], []
    for pose in (old, new):
        sizes = np.maximum(jolts(pose.rotations) * levers, jolts(pose.positions) / analysis.size).max(1)
        curves.append(sizes[around])
        ends = sorted(sizes[mask].max(initial=0) for mask in seams)
        middle = [sizes[within].max(), ranked(sizes[within], 0.5)] if within.any() else [0, 0]
        summaries.append([*ends, *middle, sizes[around & ~within & ~seams[0] & ~seams[1]].max(initial=0)])
    calm = ~around & ~analysis.pending[near][:, bones].any(1)
    usual = float(ranked(sizes[calm], 0.9)) if calm.any() else 0.0
    pop = max((_JOLT_RATIO * usual + _LEAST_JOLT) / 3, curves[0].max() / 4)
    pops_before, pops_after = (min(len(runs(curve > pop)), _MOST_POPS) for curve in curves)
    return summaries[0], summaries[1], usual, pops_before - pops_after


def _novelty(analysis: TakeAnalysis, rows: slice, bones: list[int], local: Pose) -> float:
    """Return how far the largest bones' rotations are from the nearest that they take elsewhere, in radians."""
    largest = sorted(bones, key=lambda bone: -analysis.anatomy.reach[bone])[:6]
    others = np.linspace(0, len(analysis) - 1, _MOST_REFERENCES).astype(int)
    others = others[((others < rows.start) | (others >= rows.stop)) & ~analysis.pending[others][:, largest].any(1)]
    if not largest or not len(others):
        return 0.0
    cosines = np.einsum("fbi,rbi->frb", local.rotations[:, largest], analysis.local.rotations[others][:, largest])
    return float(2 * np.sqrt(np.abs(1 - cosines**2).mean(2)).min(1).mean())


def _height_error(analysis: TakeAnalysis, world: Pose) -> float:
    """Return how far the body's lowest joint is from its usual height, in body sizes."""
    up, bones = analysis.stance.up, analysis.body.bones
    usual = ranked((analysis.world.positions[:: len(analysis) // 64 + 1, bones] @ up).min(1), 0.5)
    return float(np.abs((world.positions[:, bones] @ up).min(1) - usual).mean() / analysis.size)


def _surprises(analysis: TakeAnalysis, bones: list[int], worlds: list[Pose]) -> Array:
    """Return how unlikely for any person the parts with these bones are, in nats (worlds, frames); 0 for an animal."""
    if (biped := analysis.biped) is None:
        return np.zeros((len(worlds), 1))
    parts = np.unique(part_of_each_bone(biped, analysis.skeleton.lineage)[bones])
    surprise = pose_surprise(biped, Pose(*map(np.concatenate, zip(*worlds))), analysis.stance.up)
    return surprise[:, parts].max(1).reshape(len(worlds), -1)

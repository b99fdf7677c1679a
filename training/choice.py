"""Fit the choice between repairs on damaged takes whose truth is known, and write repair/choice.npz.

It runs the shipped search and every candidate, so run it after the other scripts, and after any change to a method.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from damaged_takes import DamagedTakes
from faults import Damage
from numpy.random import Generator
from styles import between

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.finding.fault import Fault
from bonesetter.finding.search import find_faults
from bonesetter.motion import Pose
from bonesetter.motion.arrays import Array
from bonesetter.motion.series import widen
from bonesetter.motion.take import forward
from bonesetter.motion.weights import packed
from bonesetter.prediction.estimate import distance
from bonesetter.prediction.library import Library
from bonesetter.repair.candidates import Candidate
from bonesetter.repair.choice import LEAST_ERROR
from bonesetter.repair.job import Method, Options
from bonesetter.repair.measures import measure, noticeable
from bonesetter.repair.one_fault import candidates_for, log_odds_of
from bonesetter.repair.pipeline import extents_of
from common import ROOT, arguments

HARM = 3.0  # how many times more an error counts on a frame that was good
BLEND_SECONDS = 0.2  # beside a fault, in which a change is no harm
COVERAGE = 0.9  # of the estimate
MEMBERS, WIDTH = 6, 32
MOST_FAULTS, MOST_RIVALS = 6, 8  # from one take, and of one fault
SOFTNESS, REGRET_WEIGHT = 0.05, 4.0


class Sample(NamedTuple):
    features: Array
    change: float
    share: float  # of that change: the error that the candidate removes, less its harm
    log_factor: float  # from the method's own estimate to the true error
    fault: int  # which of the samples are rivals


def samples(takes: DamagedTakes) -> Iterator[Sample]:
    """Yield the candidates of found faults, of mistaken finds and of ranges as a person gives them, without end."""
    random, number = takes.random, 0
    while True:
        damage = takes.draw(
            (60, 100, 200), keyed_share=0.1, faster=random.choice([1, 1, 1, 2, 4]), rigid=random.random() < 0.4
        )
        given = random.random() < 0.22
        faults = given_faults(damage) if given else found_faults(damage, random)
        analysis, options = TakeAnalysis(damage.take).for_repairs(), Options(forced=given)
        extents, depth = extents_of(analysis, faults), analysis.skeleton.lineage.sum(0)
        for extent in extents:
            analysis.pending[extent.rows, extent.bones] = True
        library, chosen = Library(analysis, ()), random.permutation(len(faults))[:MOST_FAULTS]
        for index in sorted(chosen, key=lambda index: depth[extents[index].bones].min()):
            fault, extent, number = faults[index], extents[index], number + 1
            analysis.pending[extent.rows, extent.bones] = False
            if fault.kind in ("shaky", "cut") or damage.real_glitch[extent.rows, extent.bones].any():
                continue
            rivals, gains = candidates_for(analysis, fault, extent, options, library), []
            for candidate in rivals:
                measures = measure(candidate, rivals, extent, log_odds_of(fault, options))
                share, error = true_outcome(candidate, damage.truth.local)
                factor = (error + LEAST_ERROR) / (candidate.draft.estimate / analysis.size + LEAST_ERROR)
                gains.append(share * measures.change)
                yield Sample(measures.features, measures.change, share, np.log(factor), number)
            if rivals and max(gains) > 0 and (best := rivals[np.argmax(gains)]).method is not Method.STABILIZE:
                analysis.apply(best.patch)


def given_faults(damage: Damage) -> list[Fault]:
    names = damage.skeleton.names
    return [Fault(tuple(names[bone] for bone in bones), rows.start + 1, rows.stop) for rows, bones in damage.placed]


def found_faults(damage: Damage, random: Generator) -> list[Fault]:
    """Return a keen search's finds. It has seen this capture, so the mistakes that it makes elsewhere are added."""
    faults, rate, count = find_faults(damage.take, 3.0, suggestions=True), damage.take.rate, damage.count
    mistaken = []
    for fault in faults:
        later = [other for other in faults if other.first > fault.last + 5 and other.bones[0] == fault.bones[0]]
        extra, chance = round(between(random, 0.4, 3) * rate), random.random()
        doubtful = replace(fault, confidence=float(1 / (1 + np.exp(-random.uniform(0, 6)))))
        if chance < 0.04:  # it runs on past the fault
            mistaken.append(replace(doubtful, last=later[0].first - 1 if later else min(fault.last + extra, count)))
        elif chance < 0.08:
            mistaken.append(replace(doubtful, first=max(fault.first - extra, 1)))
        elif chance < 0.12 and fault.last + 3 < count:  # the wrong side of an edge is blamed
            last = later[0].first - 1 if later else min(fault.last + extra, count)
            mistaken.append(replace(doubtful, first=fault.last + 1, last=last))
        else:
            mistaken.append(fault)
    return mistaken


def true_outcome(candidate: Candidate, truth: Pose) -> tuple[float, float]:
    """Return `Sample.share`, and the candidate's mean error in body sizes. Other faults are left out of both."""
    analysis, rows, changed = candidate.job.analysis, candidate.patch.rows, candidate.job.plan.changed
    margin, lineage = round(BLEND_SECONDS * analysis.rate), analysis.skeleton.lineage
    wide = slice(max(rows.start - margin, 0), min(rows.stop + margin, len(analysis)))
    inside = slice(rows.start - wide.start, rows.stop - wide.start)
    own = lineage[changed].any(0) & ~lineage[analysis.pending[wide].any(0)].any(0)
    own[changed] = True
    before = truth.at(wide).copy()
    before.rotations[:, own], before.positions[:, own] = analysis.local.at(wide, own)
    after = before.at(inside).copy()
    after.rotations[:, own], after.positions[:, own] = candidate.patch.local.at(slice(None), own)
    true, old, new = (forward(analysis.skeleton.parents, local) for local in (truth.at(wide), before, after))
    was, now, moved = (
        distance(a, b, analysis) / analysis.size
        for a, b in ((old, true), (new, true.at(inside)), (new, old.at(inside)))
    )
    good = ~widen(was > 0.005, margin)[inside]
    gain = (noticeable(was[inside]) - noticeable(now) * (1 + HARM * good)).sum()
    return float(gain / (noticeable(moved).sum() + 1e-6)), float(now.mean())


def fit(data: list[Sample], steps: int) -> dict[str, Array]:
    """Return the networks' weights. Each member sees its own resampling of the faults."""
    features, change, share, log_factor, fault = (torch.tensor(np.array(part)).float() for part in zip(*data))
    share = share.clamp(-1 - HARM, 1)  # a candidate that changes next to nothing can have any share
    mean, spread = features.mean(0), features.std(0) + 0.05
    counts = fault.unique_consecutive(return_counts=True)[1][:, None]
    present = torch.arange(MOST_RIVALS) < counts
    rivals = (counts.cumsum(0) - counts + torch.arange(MOST_RIVALS)) * present  # (faults, rivals): indices into `data`
    shapes = {"first": (len(mean), WIDTH), "middle": (WIDTH, WIDTH), "last": (WIDTH, 2)}
    weights = {f"{name}.weight": torch.randn(MEMBERS, *shape) * 0.7 / shape[0] ** 0.5 for name, shape in shapes.items()}
    weights |= {f"{name}.bias": torch.zeros(MEMBERS, 1, shape[1]) for name, shape in shapes.items()}
    optimiser = torch.optim.AdamW([each.requires_grad_() for each in weights.values()], 6e-3, weight_decay=0.15)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, steps)
    odds = torch.poisson(torch.ones(MEMBERS, len(rivals))) + 0.3
    for _ in range(steps):
        faults = torch.multinomial(odds, 96, replacement=True)
        picks, real = rivals[faults], present[faults].float()
        noise = 0.15 * torch.randn(*faults.shape, 1, len(mean))  # the same for rivals, whose differences matter most
        state = ((features[picks] - mean) / spread + noise).flatten(1, 2)
        for layer in ("first", "middle"):
            state = torch.tanh(state @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"])
        said = (state @ weights["last.weight"] + weights["last.bias"]).view(*picks.shape, 2)
        # What is lost by choosing as the networks would, softly, beside the best of the rivals.
        size = change[picks] / ((change[picks] * real).amax(2, keepdim=True) + 1e-6)
        chosen = torch.softmax(said[..., 0] * size / SOFTNESS - 1e4 * (1 - real), 2)
        gains = share[picks] * size - 1e4 * (1 - real)
        regret = chosen * (gains.amax(2, keepdim=True) - gains) * real
        # Only a repair that could be written needs an estimate.
        miss, written = log_factor[picks] - said[..., 1], share[picks] > 0
        pinball = written * torch.maximum(COVERAGE * miss, (COVERAGE - 1) * miss)
        loss = real * ((said[..., 0] - share[picks]) ** 2 + pinball) + REGRET_WEIGHT * regret
        optimiser.zero_grad()
        loss.sum(2).mean().backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        weights["first.weight"] /= spread[:, None]
        weights["first.bias"] -= mean @ weights["first.weight"][:, None]
    return {name: values.detach().numpy() for name, values in weights.items()}


def main() -> None:
    parser = arguments(__doc__, 3500, ROOT / "repair" / "choice.npz")
    parser.add_argument("--candidates", type=int, default=18_000, help="how many to learn from")
    DamagedTakes.add_arguments(parser)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    data = [sample for _, sample in zip(range(options.candidates), samples(DamagedTakes(options)))]
    np.savez_compressed(options.output, **packed(fit(data, options.steps)))


if __name__ == "__main__":
    main()

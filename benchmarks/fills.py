"""Whole-body fills on the clean takes: a kept pose, the slide of the feet, and a library. Usage: fills.py [SEED]"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
from shared import paths

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.motion import Take
from bonesetter.motion.arrays import Array, norm, reject
from bonesetter.repair import Fault
from bonesetter.repair.one_fault import Options
from bonesetter.repair.pipeline import as_example, clean

random = np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
TAKES = {path.stem: Bvh.read(path).take().part(slice(8, 2000)) for path in paths("clean")}
example = cache(as_example)


def filled(
    truth: Take, rows: slice, bones: list[int], keep: tuple[int, ...] = (), others: tuple[Take, ...] = ()
) -> Array:
    """The joints (rows, bones, 3) after these bones' values are lost and filled again."""
    take = replace(truth, local=truth.local.copy())
    lost = np.ix_(np.setdiff1d(np.arange(rows.start, rows.stop), keep), bones)
    take.local.rotations[lost] = take.local.positions[lost[0], [TakeAnalysis(truth).body.hub] * (len(bones) > 8)] = (
        np.nan
    )
    names, (first, last) = tuple(take.skeleton.names[bone] for bone in bones), take.frames[[rows.start, rows.stop - 1]]
    fault, options = (
        Fault(names, first, last, keep=tuple(take.frames[list(keep)])),
        Options(examples=list(map(example, others))),
    )
    return (
        take.patched(repair.patch for _, repair in clean(take, [fault], options, 1.0)[1]).part(rows).world().positions
    )


def gap(take: Take, seconds: float) -> slice:
    count, margin = round(seconds * take.rate), round(0.7 * take.rate)
    return slice(start := int(random.integers(margin, len(take) - count - margin)), start + count)


def whole(analysis: TakeAnalysis) -> list[int]:
    return np.flatnonzero(analysis.anatomy.turns | analysis.anatomy.moves).tolist()


def slide(analysis: TakeAnalysis, joints: Array) -> float:
    """How far the stillest joint of the feet goes along the floor, at about 30 frames a second."""
    feet = analysis.skeleton.lineage[[leg.end for leg in analysis.stance.legs]].any(0)
    steps = np.diff(joints[:: max(round(analysis.take.rate / 30), 1), feet], axis=0)
    return float(norm(reject(steps, analysis.stance.up)).min(1).sum() / analysis.size)


errors, slides = np.zeros(2), np.zeros(2)
for truth in TAKES.values():
    analysis = TakeAnalysis(truth)
    for _ in range(2):
        rows = gap(truth, 1.5)
        true = analysis.world.positions[rows]
        fills = [filled(truth, rows, whole(analysis), keep) for keep in ((), ((rows.start + rows.stop) // 2,))]
        errors += [norm(fill - true)[:, analysis.body.bones].mean() / analysis.size for fill in fills]
        rows = gap(truth, random.uniform(0.4, 1.0))
        slides += slide(analysis, filled(truth, rows, whole(analysis))), slide(analysis, analysis.world.positions[rows])
print(f"1.5 s gaps: the true middle pose leaves {errors[1] / errors[0]:.3f} of the error")
print(f"0.4 to 1 s gaps: the feet slide {slides[0] / slides[1]:.2f} times as far as they really did", flush=True)

for family in ("dog", "cmu-indian", "bandai"):
    errors, own = np.zeros((2, 2)), [take for name, take in TAKES.items() if name.startswith(family)]
    for index in range(6):
        source = own[index % len(own)]
        cut = gap(source, 5.0)
        others = tuple(take for take in own if take is not source) or (
            source.part(slice(max(cut.start - 60, 30))),
            source.part(slice(cut.stop + 60, None)),
        )
        truth = source.part(cut)
        analysis, others = TakeAnalysis(truth), tuple(other for other in others if len(other) > 60)
        for row, bones in enumerate([whole(analysis), list(analysis.limbs[index % len(analysis.limbs)].joints)]):
            rows = gap(truth, random.uniform(0.3, 1.0))
            fills = (filled(truth, rows, bones, others=library) for library in ((), others))
            errors[row] += [
                norm(fill - analysis.world.positions[rows])[:, analysis.body.bones].mean() for fill in fills
            ]
    whole_body, limb = errors[:, 1] / errors[:, 0]
    print(f"{family}: a library leaves {whole_body:.2f} of a body's error, and {limb:.2f} of a limb's", flush=True)

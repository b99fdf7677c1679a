"""The judge's faults on the controls of a Rigify human, beside the same motion on a plain armature. Usage: [SEED]

The arms are FK and the legs IK. A score is the error left, over that of straight lines through each fault.
"""

import os
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from shared import ours, paths

import bonesetter
from bonesetter import scene
from bonesetter.motion import Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.posing.easing import difference, displaced
from bonesetter.repair import Fault, repair_faults
from bonesetter.scene.rigs.reading import ControlRig

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import control_rigs  # isort: skip
import damage  # isort: skip
import motion  # isort: skip

TAKES, LONGEST = ("cmu-14_08", "cmu-indian-06", "cmu-martial-10"), 600


def body(rig: Any, count: int) -> Take:
    return ControlRig(rig, None, as_it_is=True, frames=np.arange(count) + 1.0).take


def error(take: Take, truth: Take, rows: slice) -> float:
    near = slice(max(rows.start - 8, 0), rows.stop + 8)
    found, true = (one.part(near).world() for one in (take, truth))
    distances = norm(found.positions - true.positions) + 0.1 * quat.angle(found.rotations, true.rotations)
    return float(np.nan_to_num(distances, nan=9).mean(1).sum() / (rows.stop - rows.start))


def lines(truth: Take, damaged: Take, rows: slice) -> Take:
    """The truth, with straight lines through the channels that the fault changed."""
    local, sizes = truth.local.copy(), np.abs(difference(truth.local.at(rows), damaged.local.at(rows)))
    first, last = truth.local.at(rows.start - 1), truth.local.at(rows.stop)
    line = displaced(first, difference(first, last) * np.linspace(0, 1, len(sizes) + 2)[1:-1, None, None])
    for values, straight, own in zip(local, line, np.split(sizes, 2, -1)):
        values[rows] = np.where(~(own.max((0, 2)) < 2e-3)[:, None], straight, values[rows])
    return replace(truth, local=local)


def as_plain(damaged: Take, truth: Take, bones: list[int]) -> Take:
    """On a rig, a value that is not a number spreads to all that depends on it. In plain keys it does not."""
    local, own = damaged.local.copy(), np.isin(np.arange(len(truth.skeleton)), bones)
    for values, true, lost in zip(local, truth.local, (own, own & (truth.skeleton.parents < 0))):
        values[:] = np.where(np.isnan(values) & ~lost[:, None], true, values)
    return replace(damaged, local=local, skeleton=replace(damaged.skeleton, controls=None))


def main(seed: int) -> None:
    rig, totals = control_rigs.rigify(), defaultdict(lambda: np.zeros(5))
    for index, path in enumerate(path for path in paths("clean") if path.stem in TAKES):
        theirs = motion.Take.read(path).cut(slice(8, 8 + 4 * LONGEST, 4))
        theirs = replace(theirs, frame_time=theirs.frame_time * 4)
        spoiled, faults = damage.damage(theirs, np.random.default_rng([seed, index]), False)
        source, spoiled = ours(theirs), ours(spoiled)
        controls = control_rigs.perform(rig, source)
        truth = body(rig, len(source))
        control_rigs.perform(rig, spoiled, source)
        damaged, results = body(rig, len(source)), []
        named = [{name for node in f.looks_wrong for name in controls.get(theirs.names[node], ())} for f in faults]
        listed = [Fault(tuple(names), f.frames.start + 1, f.frames.stop) for names, f in zip(named, faults) if names]
        for given in (listed, None):
            control_rigs.perform(rig, spoiled, source)
            repairs = scene.repair_faults(rig, given)
            skeleton = ControlRig(rig, (1, 1)).take.skeleton
            own = given and [
                replace(f, bones=tuple(skeleton.names[b] for b in skeleton.indices(f.bones))) for f in given
            ]
            plain = as_plain(damaged, truth, skeleton.indices(set().union(*named)))
            results += [body(rig, len(source)), plain.patched(repair.patch for repair in repair_faults(plain, own))]
        for fault in faults:
            results_and_lines = [*results, lines(truth, damaged, fault.frames)]
            totals[fault.kind] += [error(take, truth, fault.frames) for take in results_and_lines]
        print(f"{path.stem}: {len(faults)} faults, {len(repairs)} rows", flush=True)
    scores = {kind: own[:4] / own[4] for kind, own in totals.items() if own[4] > 1e-4}
    scores["overall"] = np.mean([score for kind, score in scores.items() if kind != "spike"], 0)
    print(f"{'':9} told: rig  plain   blind: rig  plain")
    for kind, score in scores.items():
        print(f"{kind:9} {score[0]:9.2f} {score[1]:6.2f} {score[2]:12.2f} {score[3]:6.2f}")
    control_rigs.perform(rig, spoiled, source)
    began = time.process_time()
    for frame in range(len(source)):
        bpy.context.scene.frame_set(frame + 1)
    once = time.process_time() - began
    scene.repair_faults(rig)
    print(f"finding and repairing takes {(time.process_time() - began - once) / once:.1f} times one evaluation")


if __name__ == "__main__":
    bonesetter.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    sys.stdout.flush()
    os._exit(0)  # the bpy module hangs at exit once Rigify has run

"""Stabilize, Ground, Restore Travel, Smooth and Keep Out of Body on the clean takes, whose true motion is known."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from shared import paths

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.motion import Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import Array, norm
from bonesetter.motion.take import Patch
from bonesetter.polish.ground import ground, restore_travel
from bonesetter.polish.keeping_out import keep_out
from bonesetter.polish.smoothing import smooth
from bonesetter.polish.stabilizing import stabilize

LONGEST = 12  # seconds of each take


def after(tool: Callable[[TakeAnalysis], list[Patch]], take: Take) -> Array:
    return take.patched(tool(TakeAnalysis(take))).world().positions


def shifted(take: Take, shift: Array) -> Take:
    take = replace(take, local=take.local.copy())
    take.local.positions[:, TakeAnalysis(take).body.hub] += shift
    return take


def measure(take: Take, random: np.random.Generator) -> dict[str, tuple[float, float]]:
    """For each row, the error afterwards and what it is measured against."""
    analysis, time = TakeAnalysis(take), np.arange(len(take)) / take.rate
    joints, hub, limb = analysis.body.bones, analysis.body.hub, analysis.stance.legs[0]
    truth, second = analysis.world.positions, round(take.rate)
    leg = norm(np.diff(truth[0, list(limb.joints)], axis=0)).sum()
    centimetre = leg / 85

    def off(points: Array) -> float:
        return norm(points - truth)[:, joints].mean() / leg

    def height_off(points: Array) -> float:
        errors = (points - truth)[:, joints, 1]
        return np.abs(errors - np.median(errors)).mean() / leg

    def travel_off(points: Array) -> float:
        errors = (points - truth)[:, hub]
        return norm(errors[second:] - errors[:-second]).mean() / leg

    heading, phase = random.uniform(0, 2 * np.pi, 2)
    tilt = quat.exp(np.array([np.cos(heading), 0, np.sin(heading)]) * np.radians(random.uniform(3, 4)))
    drift = 5 * centimetre * np.sin(2 * np.pi * time / random.uniform(6, 15) + phase)
    tilted = shifted(take, np.outer(drift, [0, 1, 0])).transformed(tilt, 1.0)
    fixed = shifted(take, truth[:, hub].mean(0) - truth[:, hub])
    shaken = shifted(take, random.normal(0, centimetre, (len(take), 3)))
    steady = after(stabilize, take)
    fastest = [np.quantile(norm(p[second // 30 :] - p[: -(second // 30)]).max(1), 0.99) for p in (steady, truth)]
    return {
        "stabilize moves, in legs": (off(steady), 1),
        "its top speed": tuple(fastest),
        "keep out moves": (off(after(keep_out, take)), 1),
        "tilt and drift left": (height_off(after(ground, tilted)), height_off(tilted.world().positions)),
        "travel error left": (travel_off(after(restore_travel, fixed)), travel_off(fixed.world().positions)),
        "root jitter left": (off(after(smooth, shaken)), off(shaken.world().positions)),
        "by stabilize": (off(after(stabilize, shaken)), off(shaken.world().positions)),
    }


rows = []
for number, path in enumerate(paths("clean")):
    whole = Bvh.read(path).take()
    rows.append(measure(whole.part(slice(8, 8 + round(LONGEST * whole.rate))), np.random.default_rng(number)))
    print(f"{path.stem:20}", *(f"{ours / base:7.4f}" for ours, base in rows[-1].values()), flush=True)
for name in rows[0]:
    ours, base = np.sum([row[name] for row in rows], 0)
    print(f"{name}: {ours / base:.4f}")

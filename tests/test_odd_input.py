"""Whatever the numbers, the outcome is a finite result, or a sentence where there can be none."""

import contextlib
from dataclasses import replace

import make_take
import numpy as np
import pytest
from takes import cut, patched, walk

from bonesetter import BonesetterError
from bonesetter.analysis.contacts import find_contacts
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.keypoints import BUILT_IN, Recording, fit
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import unit
from bonesetter.polish.planting import plant_feet
from bonesetter.polish.smoothing import smooth
from bonesetter.repair import Fault, repair_faults

SEEDS = range(25)


def stretch(random, length):
    start = random.integers(length)
    return slice(start, min(start + random.choice([1, 2, 5, 30, 200]), length))


def mangled(random):
    take = cut(walk(), slice(random.choice([1, 2, 3, 5, 9, 20, 70])))
    rotations, positions = take.local
    for _ in range(random.integers(4)):
        rows, bones = stretch(random, len(take)), random.random(len(take.skeleton)) < random.choice([0.1, 0.5, 1])
        noise = unit(random.normal(size=rotations[rows, bones].shape))
        rotations[rows, bones] = [np.nan, quat.IDENTITY, noise, rotations[rows.start, bones]][random.integers(4)]
        positions[rows, 0] *= random.choice([1, 1, 0, 1e8, np.nan])
    return replace(take, rate=float(random.choice([1, 30, 30, 1000])))


@pytest.mark.parametrize("seed", SEEDS)
def test_takes(seed):
    random = np.random.default_rng(seed)
    take = mangled(random)
    rows, bones = stretch(random, len(take)), random.choice(take.skeleton.names, random.integers(1, 5))
    repairs = repair_faults(take)
    seen = [np.isfinite(part).all(2) for part in take.local]
    whole = all((mask.all(0) | ~mask.any(0)).all() for mask in seen)  # what was never seen is no gap
    if rows.stop - rows.start < len(take):
        repairs += repair_faults(take, [Fault(tuple(bones), rows.start + 1, rows.stop)])
    patches = [repair.patch for repair in repairs]
    with contextlib.nullcontext() if whole else pytest.raises(BonesetterError, match="missing values"):
        patches += smooth(analysis := TakeAnalysis(take)) + plant_feet(analysis, find_contacts(analysis))
    assert all(np.isfinite(repair.estimate) for repair in repairs)
    assert all(np.isfinite(part).all() for patch in patches for part in patch.local)
    mended = patched(take, repair_faults(take)).local.rotations
    assert np.isfinite(mended[:, np.isfinite(take.local.rotations).all(2).any(0)]).all()


def test_keypoints():
    refusals = []
    for seed in SEEDS:
        random, recording = np.random.default_rng(seed), make_take.tracked(walk(3.0))
        points = recording.points[: random.choice([1, 2, 5, 15, 60])].copy()
        for _ in range(spoiled := random.integers(6)):
            chosen = random.random(points.shape[1]) < random.choice([0.1, 0.5, 1])
            points[stretch(random, len(points)), chosen] = random.choice([np.nan, 0, 1, 1e8])
        method = random.choice(["whole", "sequential"])
        try:
            assert np.isfinite(
                fit(Recording.of(recording.names, points), BUILT_IN["human"](), method=method).fitted
            ).all()
        except BonesetterError:
            refusals.append(spoiled)
    assert len(refusals) < len(SEEDS) / 4
    assert all(refusals)

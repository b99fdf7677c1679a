"""The takes that are timed: real capture if ../shared lies beside the checkout, and else the bundled walk."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import Pose, Skeleton, Take
from bonesetter.motion import quaternions as quat

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "examples"))

from make_take import swivel, turned_in_world, walk  # noqa: E402

CAPTURE = ROOT.parent / "shared" / "takes" / "clean" / "cmu-indian-06.bvh"
FRAMES, RATE = 2500, 120


def clean(bones: int = 43) -> Take:
    """2,500 frames at 120 a second."""
    take = Bvh.read(CAPTURE).take() if CAPTURE.exists() else walk(FRAMES / RATE, RATE)
    take = replace(take, local=take.local.at(slice(-FRAMES, None)), frames=np.arange(1.0, FRAMES + 1))
    return with_fingers(take, bones - len(take.skeleton))


def with_fingers(take: Take, count: int) -> Take:
    """More bones, in chains of three on the hands, that curl and tremble."""
    analysis, random = TakeAnalysis(take), np.random.default_rng(0)
    hands = [limb.end for limb in analysis.limbs if limb not in analysis.stance.legs]
    skeleton, bones = take.skeleton, len(take.skeleton)
    parents = [hands[index // 3 % 2] if index % 3 == 0 else bones + index - 1 for index in range(count)]
    offsets = np.tile([0.03 * analysis.size, 0, 0], (count, 1))
    curl = 0.4 * np.sin(np.outer(take.frames / RATE, random.uniform(1, 5, count)))
    turns = quat.exp(curl[..., None] * [0, 0, 1] + random.normal(0, 3e-4, (len(take), count, 3)))
    rest = Pose(*map(np.vstack, zip(skeleton.rest, (quat.identity(count), offsets))))
    skeleton = Skeleton(
        skeleton.names + tuple(f"Finger{index}" for index in range(count)),
        np.r_[skeleton.parents, parents].astype(int),
        rest,
        np.vstack([skeleton.tips, offsets]),
        np.r_[skeleton.can_turn, np.ones(count, bool)],
        np.r_[skeleton.can_move, np.zeros(count, bool)],
    )
    local = Pose(*map(np.hstack, zip(take.local, (turns, np.broadcast_to(offsets, (len(take), count, 3))))))
    return replace(take, skeleton=skeleton, local=local)


def limbs(take: Take) -> list[list[str]]:
    """The upper bone, lower bone and end of each limb, arms first."""
    analysis = TakeAnalysis(take)
    ordered = sorted(analysis.limbs, key=lambda limb: limb in analysis.stance.legs)
    return [[take.skeleton.names[bone] for bone in limb.joints] for limb in ordered]


def damaged(source: Take, seed: int = 0) -> Take:
    """Seven faults of 60 frames, each of another kind. The first is in an arm, from frame 201."""
    take, random = replace(source, local=source.local.copy()), np.random.default_rng(seed)
    analysis, (arm, other_arm, leg, other_leg) = TakeAnalysis(source), limbs(source)
    starts = 200 + np.arange(7) * 330 + np.r_[0, random.integers(0, 100, 6)]
    pop, flip, stray, freeze, lost, teleport, dropout = (slice(start, start + 60) for start in starts)
    rotations, positions = take.local
    swivel(take, pop, arm[:2], arm[2], 1.5)
    swivel(take, flip, leg[1:2], leg[2], 3.0)
    turned_in_world(take, stray, other_arm[:1], other_arm[1], np.array([[0.6, 0.7, 0.6]]))
    rotations[freeze, take.skeleton.indices(other_leg)] = rotations[freeze.start - 1, take.skeleton.indices(other_leg)]
    rotations[lost, take.skeleton.indices(arm)] = quat.IDENTITY
    positions[teleport, analysis.anatomy.hubs[0]] += 0.5 * analysis.size
    rotations[dropout], positions[dropout] = rotations[dropout.start - 1], positions[dropout.start - 1]
    return take


def lengthened(source: Take, times: int) -> Take:
    """Played forwards and backwards by turns, with seven faults in each pass."""
    passes = [replace(source, local=source.local.at(slice(None, None, (-1) ** turn))) for turn in range(times)]
    local = Pose(*map(np.concatenate, zip(*(damaged(take, seed).local for seed, take in enumerate(passes)))))
    return replace(source, local=local, frames=np.arange(1.0, times * len(source) + 1))


def write(take: Take, path: Path) -> Path:
    from_take(take).write(path)
    return path

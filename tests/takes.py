"""Takes for tests, and forward kinematics that shares nothing with the product's."""

from dataclasses import replace
from functools import cache

import make_take
import numpy as np

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm
from bonesetter.polish.reach import reach

ARM, LEG = ["UpperArm.R", "Forearm.R", "Hand.R"], ["Thigh.L", "Shin.L", "Foot.L"]
PHASE = np.arange(300) / 30 / make_take.STRIDE_TIME % 1  # of the left foot
FLAT, ROLLING = (PHASE > 0.05) & (PHASE < 0.38), (PHASE > 0.45) & (PHASE < 0.58)
_walk = cache(make_take.walk)


def walk(*args, **options):
    return copy(_walk(*args, **options))


def copy(take):
    return replace(take, local=take.local.copy())


def cut(take, rows):
    return replace(take, local=take.local.at(rows).copy(), frames=take.frames[rows])


def patched(take, repairs):
    return take.patched(repair.patch for repair in repairs)


def matrices(q):
    w, v = q[..., 0, None, None], q[..., 1:]
    skew = np.cross(np.eye(3), v[..., None, :])
    return np.eye(3) + 2 * w * skew + 2 * skew @ skew


def world(parents, local):
    """Rotation matrices and positions."""
    turns, heads = matrices(local.rotations), np.array(local.positions)
    for bone, parent in enumerate(parents):
        if parent >= 0:
            heads[:, bone] = heads[:, parent] + (turns[:, parent] @ heads[:, bone, :, None])[..., 0]
            turns[:, bone] = turns[:, parent] @ turns[:, bone]
    return turns, heads


def error(take, truth, rows=slice(None)):
    """The mean over frames of the worst marker's distance. Markers sit 10 cm from each joint, so twist counts."""
    points = []
    for one in (take, truth):
        turns, heads = world(one.skeleton.parents, one.local.at(rows))
        points.append(heads[..., None] + 0.1 * turns)
    return np.linalg.norm(points[0] - points[1], axis=2).max((1, 2)).mean()


def interpolated(truth, rows, names):
    """What deleting the keys gives."""
    take, bones = copy(truth), truth.skeleton.indices(names)
    share = np.linspace(0, 1, rows.stop - rows.start + 2)[1:-1, None]
    first, last = truth.local.at(rows.start - 1, bones), truth.local.at(rows.stop, bones)
    take.local.rotations[rows, bones] = quat.slerp(first.rotations, last.rotations, share)
    take.local.positions[rows, bones] = first.positions + share[..., None] * (last.positions - first.positions)
    return take


def damage(truth, kind, rows, eased=False):
    """A take with one fault, and the bones that an animator would select."""
    take, count = copy(truth), rows.stop - rows.start
    edge = np.minimum(np.arange(count) + 1, count - np.arange(count)) / (0.1 * take.rate)
    strength = make_take.ease(edge) if eased else np.ones(count)
    rotations, positions = take.local
    arm, leg, every = take.skeleton.indices(ARM), take.skeleton.indices(LEG), list(take.skeleton.names)
    if kind == "pop":
        make_take.swivel(take, rows, ARM[:2], ARM[2], 1.3 * strength)
        return take, ARM[:2]
    if kind == "flip":
        make_take.swivel(take, rows, LEG[:1], LEG[1], 3.0 * strength)
        return take, LEG[:1]
    if kind in ("stray", "jump"):
        make_take.turned_in_world(take, rows, ARM[:1], ARM[1], np.outer(strength, [0.2, 0.7, 0.9]))
        if kind == "jump":
            take = replace(take, skeleton=replace(take.skeleton, can_move=np.ones(len(every), bool)))
            positions[rows, arm[0]] += np.outer(strength, [0.1, 0.25, 0])
            upper = take.world().at(rows, arm[0])
            positions[rows, arm[1]] = quat.unrotate(
                upper.rotations, truth.world().positions[rows, arm[1]] - upper.positions
            )
        return take, ARM[:1]
    if kind == "spike":
        rotations[rows, arm[1]] = quat.multiply(rotations[rows, arm[1]], quat.exp(np.array([0.5, 0, 0.8])))
        return take, ARM[1:2]
    if kind == "teleport":
        positions[rows, 0] += np.outer(strength, [0.6, 0.3, 0])
        return take, every[:1]
    if kind == "dropout":
        rotations[rows], positions[rows, 0] = np.nan, np.nan
        return take, every
    if kind == "swap":
        other = take.skeleton.indices(name.replace(".L", ".R") for name in LEG)
        rotations[rows, leg + other] = rotations[rows, other + leg]
        return take, [every[bone] for bone in leg + other]
    if kind == "reversed":
        rotations[rows, leg[1]] = quat.exp(np.outer(-np.sin(np.linspace(0, np.pi, count)), [1.0, 0, 0]))
        return take, LEG[:2]
    if kind == "line":
        return interpolated(truth, rows, LEG), LEG
    rotations[rows, leg] = {"freeze": rotations[rows.start - 1, leg], "lost": quat.IDENTITY}[kind]
    return take, LEG


def foot(take):
    """The left ankle's and toe's paths."""
    bone = take.skeleton.names.index("Foot.L")
    turn, ankle = take.world().at(slice(None), bone)
    return ankle, ankle + quat.rotate(turn, take.skeleton.tips[bone])


def slide(path, during):
    return norm(np.diff(path, axis=0))[during[1:] & during[:-1]].sum()


def wandering(lurch=None):
    """A walk whose upper body never repeats itself. In the rows `lurch`, the hips sway over the standing feet."""
    take, random = walk(), np.random.default_rng(4)
    time = np.arange(len(take))[:, None, None] / take.rate
    for bone in take.skeleton.indices(["Spine", "UpperArm.L", "UpperArm.R", "Thigh.L"][: 3 + (lurch is None)]):
        sway = 0.06 * np.sin(time * random.uniform(0.7, 3, (6, 3)) + random.uniform(0, 7, (6, 3))).sum(1)
        take.local.rotations[:, bone] = quat.multiply(take.local.rotations[:, bone], quat.exp(sway))
    if lurch is None:
        return take
    feet, ends = take.world(), take.skeleton.indices(["Foot.L", "Foot.R"])
    take.local.positions[lurch, 0] += np.outer(
        np.sin(np.linspace(0, np.pi, lurch.stop - lurch.start)) ** 2, [0.06, -0.08, 0.04]
    )
    legs = take.skeleton.indices(f"{name}.{side}" for name in ("Thigh", "Shin") for side in "LR")
    return take.patched([reach(TakeAnalysis(take), ends, legs, lurch, feet.at(lurch, ends), match_rotation=True).patch])


def thrashing(take, angle, every):
    """The left thigh twists away and back, again and again, on frames 101 to 190."""
    take = copy(take)
    for start in range(100, 190, every):
        make_take.swivel(take, slice(start, start + every // 2), LEG[:1], LEG[1], angle)
    return take


def cycle(stretch=1.0):
    """Two strides in a straight line that loop, with the first frame again at the end."""
    take, rows = walk(), np.arange(67)
    world = take.world().at(rows, 0)
    heading = make_take.on_path(rows / 30)
    local = take.local.at(rows)
    local.rotations[:, 0] = quat.relative(heading.rotations, world.rotations)
    local.positions[:, 0] = quat.unrotate(heading.rotations, world.positions - heading.positions)
    share = (rows / 66)[:, None, None]
    closed = quat.multiply(
        local.rotations, quat.exp(share * quat.log(quat.relative(local.rotations[-1], local.rotations[0])))
    )
    positions = local.positions + share * (local.positions[0] - local.positions[-1])
    positions[:, 0, 2] += stretch * make_take.SPEED * rows / 30
    return replace(take, local=Pose(closed, positions), frames=rows + 1.0)

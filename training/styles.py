"""Good motion in as many styles as can be made from capture and from keyed clips. None of it is a fault."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from bonesetter.motion import Pose, Skeleton, Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.anatomy import Anatomy
from bonesetter.motion.arrays import Array, norm, perpendicular, unit
from bonesetter.motion.limbs import find_limbs
from bonesetter.motion.series import moving_mean


def log_uniform(random: Generator, low: float, high: float) -> float:
    """Return a random number that is spread evenly on a log scale."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def wander(random: Generator, count: int, width: int, frames: float) -> Array:
    """Return smooth noise of about unit size, which changes course every so many frames, as (count, width)."""
    speeds, starts = random.uniform(0.3, 1.7, (3, width)) / frames, random.uniform(0, 7, (3, width))
    return np.sin(np.arange(count)[:, None, None] * speeds + starts).sum(1) / 1.2


def with_poses(take: Take, local: Pose) -> Take:
    return replace(take, local=local, frames=np.arange(1.0, len(local.rotations) + 1), rate=30.0)


def sampled(track: Array, rows: Array) -> Array:
    """Return a track (frames, ..., 3 or 4) at rows that need not be whole, along a Catmull-Rom spline.

    Holds stay exact.
    """
    whole, t = np.floor(rows).astype(int), (rows % 1).reshape(-1, *[1] * (track.ndim - 1))
    a, b, c, d = (track[np.clip(whole + offset, 0, len(track) - 1)] for offset in range(-1, 3))
    values = b + t * ((a - b) * (t * (2 - t) - 1) + (c - b) * (t * (4 - 3 * t) + 1) + (d - b) * t * (t - 1)) / 2
    return unit(values) if track.shape[-1] == 4 else values


def retimed(take: Take, rows: Array) -> Take:
    return with_poses(take, Pose(*(sampled(part, rows) for part in take.local)))


def pruned(take: Take, random: Generator, most: int) -> Take:
    """Return the take with some outer bones gone, the shortest first, and other lengths for the rest."""
    skeleton = take.skeleton
    reach = Anatomy.of(skeleton, take.local).reach * random.uniform(0.6, 1.4, len(skeleton))
    hands = [bone for bone, below in enumerate(skeleton.children) if len(below) > 3]
    if hands and random.random() < 0.25:  # one hand keeps its fingers
        fingers = skeleton.lineage[min(hands, key=lambda bone: reach[bone])]
        reach, most = np.where(fingers, reach + reach.max(), reach), most + min(fingers.sum(), 16)
    for bone in range(len(skeleton) - 1, 0, -1):
        reach[skeleton.parents[bone]] = max(reach[skeleton.parents[bone]], reach[bone] * 1.001 + 1e-9)
    kept = np.sort(np.argsort(-reach)[:most])
    parents = np.where(skeleton.parents[kept] < 0, -1, np.searchsorted(kept, skeleton.parents[kept]))
    body = Skeleton(
        tuple(skeleton.names[bone] for bone in kept),
        parents,
        skeleton.rest.at(kept),
        skeleton.tips[kept],
        skeleton.can_turn[kept],
        np.ones(len(kept), bool),
    )
    if random.random() < 0.2:  # some rigs rest in a heap that no pose comes near
        odd = unit(random.normal(size=(len(kept), 4)))
        rest = np.where(random.random((len(kept), 1)) < 0.5, odd, body.rest.rotations)
        body = replace(body, rest=Pose(rest, body.rest.positions))
    return replace(take, skeleton=body, local=take.local.at(slice(None), kept))


def as_another_creature(take: Take, random: Generator, anatomy: Anatomy) -> Take:
    """Return the take with a spin or a somersault, and small bones that swing as far as tails and wings do."""
    count, (rotations, positions), hub = len(take), take.local.copy(), anatomy.hubs[-1]
    for _ in range(random.choice([0, 1, 2])):
        share = np.clip((np.arange(count) - random.integers(count)) / log_uniform(random, 14, 60), 0, 1)
        axis = np.eye(3)[1] if random.random() < 0.5 else unit(random.normal(size=3))
        rotations[:, hub] = quat.multiply(
            quat.exp(np.outer(share**2 * (3 - 2 * share), axis) * 2 * np.pi), rotations[:, hub]
        )
    for bone in np.flatnonzero((anatomy.reach < 0.45 * anatomy.size) & (random.random(len(anatomy.reach)) < 0.15)):
        swing = wander(random, count, 3, log_uniform(random, 4, 40)) * np.exp(0.5 * wander(random, count, 1, 40))
        swing = (
            swing * log_uniform(random, 0.05, 0.4)
            + np.outer(wander(random, count, 1, 25), unit(take.skeleton.tips[bone])) * random.random()
        )
        rotations[:, bone] = quat.multiply(rotations[:, bone], quat.exp(swing))
    return with_poses(take, Pose(rotations, positions))


def as_captured(take: Take, random: Generator, anatomy: Anatomy, tracked: bool) -> Take:
    """Return the take as another system would record it: filtered or noisy, with slips and repeated frames.

    `tracked` is for video or a depth camera.
    """
    count, bones = take.local.rotations.shape[:2]
    rotations, positions = take.local.copy()
    live = anatomy.turns if random.random() < 0.5 else np.ones(bones, bool)
    if random.random() < 0.25:
        for _ in range(random.integers(1, 3)):
            rotations, positions = (
                unit(moving_mean(rotations, 1)),
                positions[:1] + moving_mean(positions - positions[:1], 1),
            )
    if random.random() < 0.15:  # a larger or a smaller performance
        usual = anatomy.usual.rotations
        rotations[:, 1:] = quat.slerp(usual[1:], rotations[:, 1:], log_uniform(random, 0.3, 1.25))
    if tracked or random.random() < 0.35:
        size = log_uniform(random, 0.015, 0.08) if tracked else log_uniform(random, 3e-4, 0.018)
        noise = random.normal(size=(count, bones, 3)) * size * np.exp(random.normal(0, 0.3, (bones, 1)))
        if tracked:  # a tracker's noise comes and goes, and is worst at the tips
            noise *= np.exp(0.5 * wander(random, count, bones, 20))[..., None]
            noise *= np.clip(1.3 - anatomy.reach / anatomy.size, 0.4, 1)[:, None]
        noise = moving_mean(noise, 1) * 1.5 if random.random() < 0.3 else noise
        rotations = quat.multiply(rotations, quat.exp(noise * live[:, None]))
        moving = anatomy.moves if random.random() < 0.8 else live
        positions = positions + random.normal(size=positions.shape) * moving[
            :, None
        ] * size * anatomy.size * random.choice([0, 0.3])
    for _ in range(random.integers(6) * (random.random() < 0.4)):  # too slight to be worth a repair
        bone, start = random.choice(np.flatnonzero(live)), random.integers(count)
        rows, most = (
            slice(start, start + round(log_uniform(random, 1, 60))),
            0.06 if anatomy.reach[bone] > 0.2 * anatomy.size else 0.2,
        )
        rotations[rows, bone] = quat.multiply(
            rotations[rows, bone], quat.exp(unit(random.normal(size=3)) * random.uniform(0, most))
        )
    rows = np.arange(count)
    if random.random() < 0.2:  # fingers and the like, keyed by hand over the capture
        small = np.flatnonzero((anatomy.reach < 0.2 * anatomy.size) & (random.random(bones) < 0.7))
        rotations[:, small] = _pose_to_pose(
            rotations[:, small], _keys(random, count, log_uniform(random, 8, 80)), random, 0.7
        )
    if random.random() < 0.1:  # a joint that rests against a stop
        bone = random.choice(np.flatnonzero(live))
        turn = quat.log(quat.relative(anatomy.usual.rotations[bone], rotations[:, bone]))
        axis = np.linalg.eigh(turn.T @ turn)[1][:, -1]
        bend = np.maximum(turn @ axis, np.quantile(turn @ axis, random.uniform(0.05, 0.6)))
        rotations[:, bone] = quat.multiply(anatomy.usual.rotations[bone], quat.exp(np.outer(bend, axis)))
    if random.random() < 0.08 and not tracked:  # a pause, after which the motion goes on from where it stopped
        start = random.integers(count)
        rows = np.where(rows < start, rows, np.maximum(rows - round(log_uniform(random, 3, 60)), start))
    elif random.random() < 0.06:
        hold = random.choice([2, 2, 3, 4, 1.25, 1.5])
        rows = (np.floor(rows / hold) * hold).astype(int)
    return with_poses(take, Pose(rotations[rows], positions[rows]))


def as_keyed(take: Take, random: Generator, anatomy: Anatomy) -> Take:
    """Return the take reduced to key poses, with an animator's timing."""
    count, bones = take.local.rotations.shape[:2]
    rotations, positions = take.local.copy()
    if random.random() < 0.4:
        rotations[:, 1:] = quat.slerp(anatomy.usual.rotations[1:], rotations[:, 1:], random.uniform(1, 1.6))
    spacing, snap, seed = log_uniform(random, 3, 16), random.choice([0, 0.3, 0.7, 1]), random.integers(2**32)
    keys = _keys(random, count, spacing)
    # Poses may come from further on in the take, or back from earlier ones, as hits do.
    sources = keys * log_uniform(random, 1, 4) % count if random.random() < 0.5 else keys.copy()
    for index in np.flatnonzero(random.random(len(keys)) < random.choice([0, 0.3]))[1:]:
        sources[index] = sources[index - random.choice([1, 2])]
    rotations[keys, 1:] = rotations[sources.astype(int), 1:]
    group = np.zeros(bones, int)
    for top in random.choice(bones, random.choice([0, 0, 3, 8])):  # limbs with keys of their own
        group[take.skeleton.lineage[top]] = top
    for top in np.unique(group):
        own, timing = group == top, np.random.default_rng(seed + top * (random.random() < 0.5))
        chosen = keys[(random.random(len(keys)) < (0.75 if top else 1)) | (keys == 0) | (keys == count - 1)]
        lag = np.clip(np.arange(count) - random.integers(3) * (top > 0), 0, None)
        rotations[:, own] = _pose_to_pose(rotations[:, own], chosen, timing, snap)[lag]
    positions = _pose_to_pose(positions, keys, np.random.default_rng(seed), snap * (random.random() < 0.5))
    still = (random.random(bones) < random.choice([0, 0.3])) & (np.arange(bones) > 0)
    rotations[:, still] = rotations[:1, still]
    return embellished(with_poses(take, Pose(rotations, positions)), random, anatomy)


def embellished(take: Take, random: Generator, anatomy: Anatomy) -> Take:
    """Return keyed motion with hops, bounces, spins, shudders and steps on twos to sixes."""
    count, (rotations, positions), hub = len(take), take.local.copy(), anatomy.hubs[-1]
    rows, axis = np.arange(count), np.eye(3)[random.choice([1, 1, 1, 0, 2])]
    if random.random() < 0.25:
        period, start = log_uniform(random, 4, 40), random.integers(count)
        share = (rows - start) / period
        lift = 4 * (share % 1) * (1 - share % 1) * (1 if random.random() < 0.5 else (share > 0) & (share < 1))
        height = log_uniform(random, 0.05, min(period / 12, 3))
        positions[:, hub] += np.outer(lift, axis) * anatomy.size * height
    if random.random() < 0.1:
        share = np.clip((rows - random.integers(count)) / log_uniform(random, 5, 30), 0, 1)
        turn = np.outer(share**2 * (3 - 2 * share), axis) * np.pi * random.choice([1, 2, -2, 4])
        rotations[:, hub] = quat.multiply(quat.exp(turn), rotations[:, hub])
    if random.random() < 0.15:  # a recoil: at once, and back over a few frames
        since = rows - random.integers(count)
        kick = np.where(
            since < 0, 0, np.exp(-np.abs(since) / log_uniform(random, 2, 8)) * np.cos(since * random.uniform(0, 0.8))
        )
        for bone in random.choice(len(take.skeleton), random.integers(3, 10)):
            rotations[:, bone] = quat.multiply(rotations[:, bone], quat.exp(np.outer(kick, random.normal(0, 0.2, 3))))
    if random.random() < 0.12:
        hold = random.integers(2, 7)
        rows = rows // hold * hold
    return with_poses(take, Pose(rotations[rows], positions[rows]))


def as_another_performer(take: Take, random: Generator, anatomy: Anatomy) -> Take:
    """Return the take with another calibration and slow changes of posture, so that its poses are new to the prior."""
    rotations, positions = take.local.copy()
    for bone in np.flatnonzero(anatomy.turns & (random.random(len(anatomy.turns)) < 0.4))[1:]:
        turn = random.normal(0, 0.12, 3) + wander(random, len(take), 3, log_uniform(random, 15, 90)) * random.uniform(
            0, 0.25
        )
        # A knee stays a hinge, so most of the change is along the ways that the joint turns anyway.
        spread = quat.log(quat.relative(anatomy.usual.rotations[bone], rotations[:, bone]))
        variances, axes = np.linalg.eigh(spread.T @ spread)
        turn = (turn * (np.abs(variances) / (variances[-1] + 1e-12)) ** 0.25) @ axes.T
        rotations[:, bone] = quat.multiply(rotations[:, bone], quat.exp(turn))
    return with_poses(take, Pose(rotations, positions))


def with_fingers(take: Take, random: Generator, anatomy: Anatomy) -> Take:
    """Return the take with fingers on the end of one limb, which curl together and a little apart."""
    skeleton, count, limbs = take.skeleton, len(take), find_limbs(take.skeleton, anatomy, take.local)
    if not limbs:
        return take
    hand, fingers, joints = limbs[-1].end, random.integers(2, 6), random.integers(1, 4)
    added, along = fingers * joints, unit(skeleton.tips[hand] + 1e-9 * anatomy.size)
    knuckles, axis = np.arange(added) % joints == 0, perpendicular(along)
    parents = np.where(knuckles, hand, len(skeleton) + np.arange(added) - 1)
    tips = np.tile(along * 0.03 * anatomy.size, (added, 1))
    offsets = (
        tips * (1 + 2 * knuckles[:, None]) + np.outer(knuckles * random.normal(0, 0.02, added), axis) * anatomy.size
    )
    pace = log_uniform(random, 3, 40)
    curl = random.uniform(0.1, 0.8) + random.uniform(0.02, 0.5) * np.tanh(2 * wander(random, count, 1, pace))
    curl = curl + np.repeat(wander(random, count, fingers, pace), joints, 1) * log_uniform(random, 0.01, 0.3)
    turns = quat.exp(
        (curl * random.uniform(0.5, 1.3, added))[..., None] * unit(axis + random.normal(0, 0.2, (added, 3)))
    )
    body = Skeleton(
        (*skeleton.names, *(f"finger {index}" for index in range(added))),
        np.r_[skeleton.parents, parents],
        Pose(np.r_[skeleton.rest.rotations, quat.identity(added)], np.r_[skeleton.rest.positions, offsets]),
        np.r_[skeleton.tips, tips],
        *np.ones((2, len(skeleton) + added), bool),
    )
    local = Pose(
        np.hstack([take.local.rotations, turns]), np.hstack([take.local.positions, np.tile(offsets, (count, 1, 1))])
    )
    return replace(take, skeleton=body, local=local)


def _keys(random: Generator, count: int, spacing: float) -> Array:
    gaps = np.maximum(np.round(spacing * np.exp(random.normal(0, 0.5, count))), 2).astype(int)
    return np.unique(np.minimum(np.r_[0, np.cumsum(gaps), count], count - 1))


def _pose_to_pose(track: Array, keys: Array, random: Generator, snap: float) -> Array:
    """Return a track through its own key rows: a spline, or moves of which a share `snap` are early or late."""
    rows, poses = np.arange(len(track)), track[keys]
    poses = quat.continuous(poses) if track.shape[-1] == 4 else poses
    index = np.clip(np.searchsorted(keys, rows, "right") - 1, 0, len(keys) - 2)
    spans = np.diff(keys)
    manner = random.choice(["spline", "linear", "eased", "sudden", "overshot"], p=[0.3, 0.15, 0.3, 0.15, 0.1])
    if manner == "spline" and snap < 0.5:
        return sampled(poses, index + (rows - keys[index]) / spans[index])
    frames = np.where(
        random.random(len(spans)) < snap, np.minimum(random.choice([1, 2, 2, 3, 3, 4, 6], len(spans)), spans), spans
    )
    waits = (spans - frames) * (random.random(len(spans)) < 0.5)
    t = np.clip((rows - keys[index] - waits[index]) / frames[index], 0, 1)
    curves = {"linear": t, "sudden": 1 - (1 - t) ** 3, "overshot": 1 + (t - 1) ** 2 * (2.7 * t - 1)}
    share = curves.get(manner, t * t * (3 - 2 * t))[:, None, None]
    values = poses[index] + share * (poses[index + 1] - poses[index])
    return values / norm(values)[..., None] if track.shape[-1] == 4 else values

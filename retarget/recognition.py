"""Name the parts of one skeleton from its shape and any motion that it has. Bone names are only a hint."""

from __future__ import annotations

import numpy as np

from ..errors import BonesetterError
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, reject, unit
from .fingers import find_fingers
from .limbs import LimbPair, choose_joints, find_pairs
from .names import hints_at, leftness
from .parts import ARM, LEG, SIDES, Parts
from .shape import Shape

_CLEAR_MARGIN = 1.0  # of cost, between the best choice of a limb's joints and the next
_CLEAR_SIDES = 0.3  # of a vote on which side is the left
_RIVAL = 0.75  # of a limb's merit: another pair with as much could be the limb


class UnmatchedSkeleton(BonesetterError):
    """A skeleton lacks a part that retargeting needs, or its shape does not show where that is."""


def find_parts(shape: Shape, who: str) -> tuple[Parts, list[str]]:
    """Return the bone of each part, and a sentence for each doubt. `who` is "take" or "character"."""
    doubts: list[str] = []
    hind, fore = _legs_and_arms(shape, who, doubts)
    legs, arms, four_legged = _joints(shape, hind, fore, who, doubts)
    heads = shape.samples.positions
    if dot(heads[:, legs[0, 0]] - heads[:, legs[1, 0]], heads[:, arms[0, 0]] - heads[:, arms[1, 0]]).sum() < 0:
        arms = arms[::-1]
    if not _is_left_first(shape, legs, arms, four_legged, who, doubts):
        legs, arms = legs[::-1], arms[::-1]
    parts = {"hips": hind.parent, "chest": fore.parent}
    for side, leg, arm in zip(SIDES, legs.tolist(), arms.tolist()):
        own = dict(zip((*LEG, *ARM), leg + arm))
        if (toes := _toes(shape, leg[2])) is not None:
            own["toes"] = toes
        if (collar := shape.skeleton.parents[arm[0]]) != fore.parent:
            own["collar"] = int(collar)
        if not four_legged:
            own |= find_fingers(shape, arm[2])
        parts |= {f"{side} {part}": bone for part, bone in own.items()}
    return parts | _head_and_tail(shape, hind, fore), doubts


def is_four_legged(shape: Shape, legs: Array, arms: Array) -> bool:
    """Return whether a body with these limbs (sides, 3) stands on all of them."""
    hips, chest = shape.common_ancestor(*legs[:, 0]), shape.common_ancestor(*arms[:, 0])
    hind = [shape.chain(hips, leg[0])[1] for leg in legs]
    fore = [shape.chain(chest, arm[0])[1] for arm in arms]
    if shape.rests_standing(legs, arms):
        return shape.is_on_all_fours(hind, fore, shape.rest)
    # Without a rest pose to go by, only the tail tells an animal from a person who crawls.
    return bool(_branches(shape, hips, hind + fore)) and shape.is_on_all_fours(hind, fore, shape.samples)


def _legs_and_arms(shape: Shape, who: str, doubts: list[str]) -> tuple[LimbPair, LimbPair]:
    """Return the pair of legs and the pair of arms. Any doubt about them is added to `doubts`."""
    pairs, names = find_pairs(shape), shape.skeleton.names
    merits = {pair: _merit(shape, pair) for pair in pairs}
    merits = {pair: merit * (0.4 if _is_on_head(shape, pair, merits) else 1) for pair, merit in merits.items()}
    ranked = sorted(pairs, key=lambda pair: -merits[pair])
    if not ranked:
        raise UnmatchedSkeleton(f"The {who} has no legs and no arms: no two chains of three bones or more are alike.")
    first = ranked[0]
    # The other pair is at the other end of the trunk, where a skirt or a second pair of arms is not.
    apart = {pair: _distance(shape, first, pair) / min(first.length, pair.length) for pair in ranked[1:]}
    others = [
        pair for pair in ranked[1:] if apart[pair] > 0.15 and shape.common_ancestor(first.parent, pair.parent) >= 0
    ]
    if not others:
        has_arms = _named(shape, first, "arm") > _named(shape, first, "leg") or _has_fingers(shape, first)
        tops = " and ".join(names[path[0]] for path in first.paths)
        raise UnmatchedSkeleton(f"The {who} has no {'legs' if has_arms else 'arms'}: its only limbs start at {tops}.")
    chosen = sorted([first, others[0]], key=lambda pair: _armness(shape, pair))
    for pair in ranked:
        nearest = min(chosen, key=lambda limbs: _distance(shape, limbs, pair))
        if pair not in chosen and merits[pair] > _RIVAL * merits[nearest]:
            doubts.append(
                f"The {who} has more than four limbs: {names[nearest.paths[0][0]]} was taken for one of the "
                f"{'legs' if nearest is chosen[0] else 'arms'}, and {names[pair.paths[0][0]]} was left alone."
            )
    return chosen[0], chosen[1]


def _merit(shape: Shape, pair: LimbPair) -> float:
    """Return a pair's length, raised or lowered by the other signs of whether it is a pair of limbs."""
    merit = pair.length * (1 + 0.5 * max(_named(shape, pair, "leg") > 0, _named(shape, pair, "arm") > 0))
    merit *= 1 - 0.8 * _named(shape, pair, "accessory")
    merit *= 1.5 if _has_fingers(shape, pair) else 1
    # Hair and cloth are made of many like bones, while a limb has two long ones.
    lengths = np.sort(shape.lengths[pair.paths[0][1:]])
    return float(merit * min(lengths[-2:].sum() / pair.length / 0.45, 1))


def _is_on_head(shape: Shape, pair: LimbPair, merits: dict[LimbPair, float]) -> bool:
    """Return whether two other likely pairs of limbs hang between this one and the root, as they do below hair."""
    others = {other.parent for other, merit in merits.items() if merit > 0.6 * merits[pair]} - {pair.parent}
    return bool(shape.skeleton.lineage[list(others), pair.parent].sum() > 1)


def _armness(shape: Shape, pair: LimbPair) -> float:
    """Return a score that is higher for arms than for legs: far from the root, with fingers, or named so."""
    depth = shape.skeleton.lineage[:, pair.parent].sum()
    return float(depth + 2 * _has_fingers(shape, pair) + 8 * (_named(shape, pair, "arm") - _named(shape, pair, "leg")))


def _named(shape: Shape, pair: LimbPair, meaning: str) -> float:
    return float(np.mean([hints_at(shape.skeleton.names[bone], meaning) for bone in pair.paths[0]]))


def _has_fingers(shape: Shape, pair: LimbPair) -> bool:
    return any(len(shape.skeleton.children[bone]) > 3 for bone in pair.paths[0][2:])


def _distance(shape: Shape, pair: LimbPair, other: LimbPair) -> float:
    """Return how far apart two pairs of limbs start."""
    own, theirs = (shape.samples.positions[:, [path[0] for path in each.paths]].mean(1) for each in (pair, other))
    return float(np.median(norm(own - theirs)))


def _joints(shape: Shape, hind: LimbPair, fore: LimbPair, who: str, doubts: list[str]) -> tuple[Array, Array, bool]:
    """Return the bones (sides, 3) of the legs and of the arms, and whether the body stands on all four."""
    found = [choose_joints(shape, hind, "leg"), choose_joints(shape, fore, "arm")]
    if four_legged := is_four_legged(shape, found[0][0], found[1][0]):
        ahead = unit(shape.samples.positions[:, fore.parent] - shape.samples.positions[:, hind.parent])
        found = [choose_joints(shape, hind, "paw", ahead), choose_joints(shape, fore, "paw", -ahead)]
    for (bones, margin), joints in zip(found, ("hip, knee and ankle", "shoulder, elbow and wrist")):
        if margin < _CLEAR_MARGIN:
            names = ", ".join(shape.skeleton.names[bone] for bone in bones[0])
            doubts.append(f"The {who}'s {joints} were guessed to be {names}, but other joints fit nearly as well.")
    return found[0][0], found[1][0], four_legged


def _is_left_first(shape: Shape, legs: Array, arms: Array, four_legged: bool, who: str, doubts: list[str]) -> bool:
    """Return whether the first leg and arm are the left ones. Any doubt about that is added to `doubts`."""
    by_shape = _leftness_by_shape(shape, legs, arms, four_legged)
    names = [[shape.skeleton.names[bone] for bone in (*leg, *arm)] for leg, arm in zip(legs, arms)]
    by_name = (leftness(names[0]) - leftness(names[1])) / 2
    left_first = by_shape + _CLEAR_SIDES * by_name >= 0
    left = names[0 if left_first else 1][0]
    if abs(by_shape) < _CLEAR_SIDES and abs(by_name) < 0.5:
        doubts.append(
            f"Nothing shows which way the {who} faces, so left and right are a guess: {left} is its left leg."
        )
    elif by_name * (1 if left_first else -1) < -0.5:
        doubts.append(f"By its shape {left} is the {who}'s left leg, although its name says right. It may be mirrored.")
    return bool(left_first)


def _leftness_by_shape(shape: Shape, legs: Array, arms: Array, four_legged: bool) -> float:
    """Return a vote, positive if the first side is the left: toes and knees point forward, and elbows back."""
    heads = shape.samples.positions
    hip, knee, ankle = (heads[:, column] for column in legs.T)
    across = unit(hip[:, 0] - hip[:, 1])
    trunk = unit(heads[:, arms[:, 0]].mean(1) - hip.mean(1))
    if four_legged:
        return float(3 * dot(cross(unit((hip - ankle).mean(1)), trunk), across).mean())
    thigh, shin = unit(knee - hip), unit(ankle - knee)
    knees = dot(cross(thigh, shin), across[:, None]).mean()
    tips = np.stack([shape.points(shape.longest_path(foot), shape.samples)[:, -1] for foot in legs[:, 2]], 1)
    toes = dot(cross(unit(tips - ankle), shin), across[:, None]).mean()
    shoulder, elbow, wrist = (heads[:, column] for column in arms.T)
    elbows = dot(unit(wrist - elbow) - unit(elbow - shoulder), cross(across, trunk)[:, None]).mean()
    return float(np.clip(3 * knees, -1.5, 1.5) + toes + np.clip(elbows, -0.25, 0.25))


def _toes(shape: Shape, foot: int) -> int | None:
    """Return the bone at the ball of the foot: the first one that is well clear of the ankle."""
    path = shape.longest_path(foot)[1:]
    clear = np.cumsum(shape.lengths[path]) > 0.35 * shape.reach[foot]
    return path[int(clear.argmax())] if clear.any() else None


def _branches(shape: Shape, bone: int, avoided: list[int]) -> list[int]:
    """Return the children of a bone that lead to none of the avoided ones."""
    return [child for child in shape.skeleton.children[bone] if not shape.skeleton.lineage[child, avoided].any()]


def _head_and_tail(shape: Shape, hind: LimbPair, fore: LimbPair) -> Parts:
    """Return the head and the first bone of the tail, by part name, where the skeleton has them."""
    limbs = [path[0] for pair in (hind, fore) for path in pair.paths]
    heads = shape.samples.positions
    hips, shoulders = (heads[:, [path[1] for path in pair.paths]].mean(1) for pair in (hind, fore))
    trunk = heads[:, fore.parent] - heads[:, hind.parent]
    trunk = unit(np.where(norm(trunk)[:, None] > 0.1 * hind.length, trunk, shoulders - hips))
    across = unit(heads[:, hind.paths[0][1]] - heads[:, hind.paths[1][1]])

    def likeliest(bones: list[int], way: Array, meaning: str) -> int | None:
        branches = [child for bone in bones for child in _branches(shape, bone, limbs)]
        merits = {branch: _reach_along(shape, branch, way, across) / hind.length for branch in branches}
        for branch in branches:
            name = shape.skeleton.names[branch]
            merits[branch] += hints_at(name, meaning) - hints_at(name, "accessory")
        return max((branch for branch in branches if merits[branch] > 0), key=merits.__getitem__, default=None)

    parts = {}
    if (neck := likeliest([fore.parent], trunk, "neck")) is not None:
        parts["head"] = _head(shape, neck)
    holders = shape.pelvis(hind.parent, fore.parent, hind.length)
    if (tail := likeliest(holders, -trunk, "tail")) is not None and shape.skeleton.children[tail]:
        parts["tail"] = tail
    return parts


def _reach_along(shape: Shape, branch: int, way: Array, across: Array) -> float:
    """Return how far any of a branch reaches one way, less a penalty for starting beside the middle of the body."""
    world, bones = shape.samples, np.flatnonzero(shape.skeleton.lineage[branch])
    start = world.positions[:, shape.skeleton.parents[branch]]
    tips = world.positions[:, bones] + quat.rotate(world.rotations[:, bones], shape.skeleton.tips[bones])
    spans = np.concatenate([world.positions[:, bones], tips], 1) - start[:, None]
    reaches = dot(spans, way[:, None]) + 0.5 * norm(reject(spans, across[:, None]))
    return float(reaches.mean(0).max() - 4 * abs(dot(world.positions[:, branch] - start, across).mean()))


def _head(shape: Shape, neck: int) -> int:
    """Return the skull: the bone of the neck's chain that is named so, that the face hangs from, or else the last."""
    skeleton, path = shape.skeleton, shape.longest_path(neck)
    named = [bone for bone in np.flatnonzero(skeleton.lineage[neck]) if hints_at(skeleton.names[bone], "head")]
    forks = [bone for bone in path if len(skeleton.children[bone]) > 1]
    if named or forks:
        head = int((named or forks)[0])
        # A face may hang from a bone of its own, which lies on the skull's.
        while not named and head != neck and shape.lengths[head] < 0.05 * shape.reach[neck]:
            head = int(skeleton.parents[head])
        return head
    # A long last step leads to a marker on top of the head, unless the bone there has a longer one still.
    last = path[-1]
    if len(path) > 2 and shape.lengths[last] > 1.5 * max(shape.lengths[path[-2]], float(norm(skeleton.tips[last]))):
        return path[-2]
    return last

"""The first pose: each bone of the character turns from the neutral pose as its bone in the take does."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, reject, unit
from ..motion.limbs import Limb
from ..motion.series import smoothstep
from .figure import LEFT, Figure, frame
from .neutral import limb_axes
from .parts import FINGERS

LEAST_BEND = 0.02  # radians: a limb is never quite straight, so that it always knows which way to bend
_MOST_FOLDED = 2.8  # radians, for an animal
_PLANE_SHOWS = (0.1, 0.55)  # the sines of a bend between which its plane takes over from the bone's own hinge
_OVEREXTENDS = (0.5, 0.9)  # radians: a bend that is no greater may be backwards

Turns = dict[int, Array]  # by bone, world rotations (frames, 4)


@dataclass(frozen=True, eq=False)
class Pairing:
    """A take and a character, in the shared space."""

    source: Figure
    target: Figure
    source_neutral: Pose  # (1, bones)
    target_neutral: Pose
    motion: Pose  # (frames, bones): the take, in the world
    rate: float

    def turn_of(self, bone: int) -> Array:
        """Return how far a bone of the take is turned from the neutral pose, (frames, 4)."""
        return quat.multiply(self.motion.rotations[:, bone], quat.inverse(self.source_neutral.rotations[0, bone]))

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.rate), 1)


def first_rotations(pairing: Pairing, others: list[tuple[int, int]]) -> Turns:
    """Return the world rotations of the character's bones that the take drives."""
    turns = _trunk(pairing)
    for number in range(4):
        turns |= _paw_limb(pairing, number) if pairing.target.four_legged else _hinged_limb(pairing, number)
    for side in (0, 1):
        turns |= _collar_and_toes(pairing, side) | _fingers(pairing, side)
    turns |= {theirs: pairing.turn_of(own) for own, theirs in others}
    # Where the hips have no rotation channels, the bone that carries them turns instead.
    skeleton, hub = pairing.target.skeleton, pairing.target.hub
    carriers = np.flatnonzero(skeleton.lineage[:, hub] & skeleton.can_turn)
    turns |= {int(carrier): turns[hub] for carrier in carriers[-1:]}
    neutral = pairing.target_neutral.rotations[0]
    return {bone: quat.multiply(turn, neutral[bone]) for bone, turn in turns.items()}


def _trunk(pairing: Pairing) -> Turns:
    """Return the turns of the pelvis, spine, neck and tail, spread over however many bones each has."""
    source, target = pairing.source, pairing.target
    both = (source, target)
    turns = dict.fromkeys(target.pelvis, pairing.turn_of(source.parts["hips"]))
    turns = (
        _along(pairing, source.spine, target.spine, [each.middle(each.arms, each.idle_world)[0] for each in both])
        | turns
    )
    if "head" in target.parts and "head" in source.parts:
        necks = [each.shape.chain(each.parts["chest"], each.parts["head"]) for each in both]
        turns = _along(pairing, necks[0], necks[1], None) | turns
    if "tail" in target.parts and "tail" in source.parts:
        tails = [each.shape.longest_path(each.parts["tail"]) for each in both]
        turns |= _along(
            pairing, tails[0], tails[1], [each.tip(tail[-1], each.idle_world)[0] for each, tail in zip(both, tails)]
        )
    return turns


def _along(pairing: Pairing, own: list[int], theirs: list[int], ends: list[Array] | None) -> Turns:
    """Share a chain's turns over one with another number of bones. The first bones match, and so do the last.

    `ends` are where the two chains end. Without them, bones are spaced evenly.
    """
    places = []
    for index, (figure, chain) in enumerate(((pairing.source, own), (pairing.target, theirs))):
        middles = np.arange(len(chain), dtype=float)
        if ends is not None and len(own) != len(theirs):
            points = np.vstack([figure.idle_world.positions[0, chain], ends[index]])
            lengths = norm(np.diff(points, axis=0)) + 1e-6
            middles = np.cumsum(lengths) - lengths / 2
        places.append((middles - middles[0]) / max(np.ptp(middles), 1e-9))
    known = [pairing.turn_of(bone) for bone in own]
    turns = {}
    for bone, at in zip(theirs, np.interp(places[1], places[0], np.arange(len(own)))):
        before, share = int(at + 1e-6), at - int(at + 1e-6)
        turns[bone] = known[before] if share < 1e-6 else quat.slerp(known[before], known[before + 1], share)
    return turns


def _hinged_limb(pairing: Pairing, number: int) -> Turns:
    """Point both long bones as the take does, and bend between them about the hinge alone."""
    own, theirs = pairing.source.limbs[number], pairing.target.limbs[number]
    along, hinge = limb_axes(number)
    top, middle, end = (pairing.motion.positions[:, bone] for bone in own.joints)
    upper, lower = unit(middle - top), unit(end - middle)
    normal, cosine = cross(upper, lower), dot(upper, lower)
    # A straight limb has no plane, so there the bone's own hinge decides. Nor is a knee that overextends turned about.
    carried = quat.rotate(pairing.turn_of(pairing.source.skeleton.parents[own.lower]), hinge)
    sine = norm(normal)
    straight = 1 - smoothstep((sine - _PLANE_SHOWS[0]) / np.ptp(_PLANE_SHOWS))
    slight = 1 - smoothstep((np.arctan2(sine, cosine) - _OVEREXTENDS[0]) / np.ptp(_OVEREXTENDS))
    backwards = np.maximum(-dot(normal, carried), 0)
    axis = unit(reject(normal + carried * (0.3 * straight + 2 * backwards * slight)[:, None], upper))
    bend = np.arctan2(dot(normal, axis), cosine)
    bend = np.clip(np.where(bend < -np.pi / 2, np.pi, bend), LEAST_BEND, np.pi - LEAST_BEND)
    upper_turn = quat.multiply(frame(upper, axis), quat.inverse(frame(along, hinge)))
    lower_turn = quat.multiply(upper_turn, quat.exp(np.outer(bend, hinge)))
    bones = pairing.target.shape.chain(theirs.upper, theirs.end)[:-1]
    turns = {bone: upper_turn if bone < theirs.lower else lower_turn for bone in bones}
    return turns | {theirs.end: pairing.turn_of(own.end)}


def _paw_limb(pairing: Pairing, number: int) -> Turns:
    """Return the turns of one leg of an animal, which keeps its own stance and swings its legs from there."""
    own, theirs = pairing.source.limbs[number], pairing.target.limbs[number]
    feet = [list(limb.path[limb.path.index(limb.end) :]) for limb in (own, theirs)]
    across = LEFT if number < 2 else -LEFT  # a knee points forward, and an elbow back
    upper_turn = pairing.turn_of(own.upper)
    flexing = _bend(own, pairing.motion, quat.rotate(upper_turn, across)) - _bend(own, pairing.source_neutral, across)
    top, middle, end = pairing.target_neutral.positions[0, list(theirs.joints)]
    hinge = unit(cross(unit(middle - top), unit(end - middle)) + 0.02 * across)
    standing = _bend(theirs, pairing.target_neutral, hinge)
    flexing = np.clip(standing + flexing, LEAST_BEND, _MOST_FOLDED) - standing
    turns = {theirs.upper: upper_turn, theirs.lower: quat.multiply(upper_turn, quat.exp(np.outer(flexing, hinge)))}
    return turns | {bone: pairing.turn_of(match) for match, bone in zip(*feet)}


def _bend(limb: Limb, world: Pose, hinge: Array) -> Array:
    """Return a limb's bend (frames,) in radians from straight, negative if it is against the hinge's direction."""
    top, middle, end = (world.positions[:, bone] for bone in limb.joints)
    normal, cosine = cross(middle - top, end - middle), dot(middle - top, end - middle)
    return np.arctan2(np.where(cosine < 0, norm(normal), dot(normal, hinge)), cosine)


def _collar_and_toes(pairing: Pairing, side: int) -> Turns:
    pairs = [(pairing.source.part(side, name), pairing.target.part(side, name)) for name in ("collar", "toes")]
    return {theirs: pairing.turn_of(own) for own, theirs in pairs if own is not None and theirs is not None}


def _fingers(pairing: Pairing, side: int) -> Turns:
    """Return the turns of one hand's fingers. One that the take lacks moves as the nearest that it has."""
    source, target = pairing.source, pairing.target
    known = {place: bone for place, name in enumerate(FINGERS) if (bone := source.part(side, name)) is not None}
    turns: Turns = {}
    for place, name in enumerate(FINGERS):
        alike = [other for other in known if (other == 0) == (place == 0)]
        if alike and (first := target.part(side, name)) is not None:
            own = source.shape.longest_path(known[min(alike, key=lambda other: abs(other - place))])
            turns |= {bone: pairing.turn_of(match) for match, bone in zip(own, target.shape.longest_path(first))}
    return turns

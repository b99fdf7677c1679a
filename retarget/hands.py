"""Where the character's hands go: on whatever the take's hands touch, be it the body, the floor or each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, unit
from ..motion.series import envelope
from .fades import fading, softened, speed, stillness
from .feet import Soles, held_still
from .figure import UP, Figure
from .first_pose import Pairing
from .neutral import limb_axes
from .surfaces import HEAD, SHINS, THIGHS, Surfaces

# Each pair is the range over which a touch fades. Lengths are in the take's arms.
_MEETING = (0.3, 0.8)  # between the wrists
_FINGERS_MEETING = (0.08, 0.2)
_TOUCHING = (0.15, 0.3)  # from the wrist to the skin
_RESTING = (0.5, 1.2)  # arms a second, against what is touched: a faster hand only passes by
_ON_FLOOR = (0.2, 0.6)
_USUAL_HAND = 0.3  # of an arm
_REACH = 0.985  # of an arm: any straighter, and the elbow would snap


class Wrists(NamedTuple):
    places: Array  # (frames, sides, 3)
    leaning: Array  # (frames, sides): how firmly each is on the floor or a leg, which the trunk bends to reach
    held: Array  # (frames, sides): likewise, or on the other hand


def place_hands(pairing: Pairing, world: Pose, soles: tuple[Soles, Soles], bodies: tuple[Surfaces, Surfaces]) -> Wrists:
    """Return where the wrists must be for the hands to keep touching the body, the floor and each other."""
    target = pairing.target
    places = world.positions[:, target.arms[:, 2]].copy()
    leaning = np.zeros(places.shape[:2])
    for side in (0, 1):
        move, on_legs = _onto_body(pairing, world, side, bodies)
        places[:, side] += move
        hanging = -bodies[1].hand(world, side)[..., 1].min(1)
        move, on_floor = _onto_floor(pairing, places[:, side], hanging, side, soles)
        places[:, side] += move
        leaning[:, side] = np.maximum(on_legs, on_floor)
    gap, meeting = _meeting(pairing, bodies, 1 - leaning.max(1))
    closing = meeting * (gap * _arm(target) - np.diff(places, axis=1)[:, 0]) / 2
    places += np.stack([-closing, closing], 1)
    # Hands that meet out of one arm's reach are drawn in together.
    for side in (0, 1) * 3:
        pull = beyond_reach(target, world, places[:, side], side)
        places -= (pull * meeting * (1 - leaning.max(1, keepdims=True)))[:, None]
    return Wrists(places, leaning, np.maximum(leaning, meeting))


def beyond_reach(figure: Figure, world: Pose, places: Array, side: int) -> Array:
    """Return the part (frames, 3) of the way from a shoulder to these places that the arm cannot cover."""
    limb = figure.limbs[2 + side]
    shoulder = world.positions[:, limb.upper]
    reach = np.maximum(_REACH * figure.length(limb), norm(world.positions[:, limb.end] - shoulder))
    return unit(places - shoulder) * np.maximum(norm(places - shoulder) - reach, 0)[:, None]


def _arm(figure: Figure) -> float:
    return (figure.length(figure.limbs[2]) + figure.length(figure.limbs[3])) / 2


def _meeting(pairing: Pairing, bodies: tuple[Surfaces, Surfaces], free: Array) -> tuple[Array, Array]:
    """Return the way (frames, 3) from one wrist to the other, in arms, and how surely (frames, 1) the hands meet.

    They meet at the wrists, the palms or the fingertips, whichever are nearest, so larger hands need more room.
    Hands that rest on something are not `free` (frames,) to make that room.
    """
    source = pairing.source
    gap = np.diff(pairing.motion.positions[:, source.arms[:, 2]], axis=1)[:, 0] / _arm(source)
    left, right = (quat.rotate(pairing.turn_of(source.arms[side, 2]), limb_axes(2 + side)[0]) for side in (0, 1))
    own = _hand_length(bodies[0], pairing.source_neutral) or _USUAL_HAND
    theirs = _hand_length(bodies[1], pairing.target_neutral) or own
    closing = (right - left) * own
    # Hands that are side by side, or wrist to wrist, are as near at the wrists as anywhere.
    along = np.clip(-dot(gap, closing) / (dot(closing, closing) + 0.1 * own**2), 0, 1)[:, None]
    along *= free[:, None]
    meeting = np.maximum(fading(norm(gap), _MEETING), fading(norm(gap + along * closing), _FINGERS_MEETING))
    return gap + along * closing * (1 - theirs / own), softened(meeting, pairing.frames(0.02))[:, None]


def _hand_length(body: Surfaces, neutral: Pose) -> float | None:
    """Return a hand's length in arms, or None if neither fingers nor skin show it."""
    length = float(norm(body.hand(neutral, 0)).max()) / _arm(body.figure)
    return length if length > _USUAL_HAND / 2 else None


def _onto_body(pairing: Pairing, world: Pose, side: int, bodies: tuple[Surfaces, Surfaces]) -> tuple[Array, Array]:
    """Return the move (frames, 3) that keeps a hand where it rests on the body, and how firmly it rests on a leg."""
    source, target, motion = pairing.source, pairing.target, pairing.motion
    arm, wrist = _arm(source), motion.positions[:, [source.arms[side, 2]]]
    lines = bodies[0].capsules(motion)
    shares = lines.nearest_shares(wrist)
    offsets = wrist - lines.at(shares)
    gaps = (norm(offsets) - bodies[0].radii) / arm
    sliding = speed(np.dstack([offsets, shares * norm(lines.spans)]), pairing.rate) / arm
    touching = fading(gaps, _TOUCHING) * fading(sliding, _RESTING) * (1 - _hanging(pairing, side))[:, None]
    touching[:, HEAD] *= "head" in source.parts and "head" in target.parts
    # The nearest surface has the most say.
    radius = pairing.frames(0.1)
    weights = softened(touching * np.exp(-(gaps - gaps.min(1, keepdims=True)) / 0.05), radius)
    weights *= (softened(touching.max(1), radius) / (weights.sum(1) + 1e-9))[:, None]
    offsets += unit(offsets) * (bodies[1].radii - bodies[0].radii)[:, None]
    moves = bodies[1].capsules(world).at(shares) + offsets - world.positions[:, [target.arms[side, 2]]]
    return (moves * weights[..., None]).sum(1), weights[:, THIGHS + SHINS].sum(1)


def _hanging(pairing: Pairing, side: int) -> Array:
    """Return how surely (frames,) an arm merely hangs beside the body, which is no touch however near it is."""
    source, motion = pairing.source, pairing.motion
    limb = source.limbs[2 + side]
    span = (motion.positions[:, limb.end] - motion.positions[:, limb.upper]) / source.length(limb)
    down = unit(source.middle(source.legs, motion) - source.middle(source.arms, motion))
    return 1 - fading(dot(span, down), (0.82, 0.92))


def _onto_floor(
    pairing: Pairing, places: Array, hanging: Array, side: int, soles: tuple[Soles, Soles]
) -> tuple[Array, Array]:
    """Return the move (frames, 3) that keeps a low hand at its height and a planted one still, and how low it is.

    `hanging` (frames,) is how far the fingers reach below the wrist. They stay above the floor.
    """
    source, (own, theirs) = pairing.source, soles
    wrist = pairing.motion.positions[:, source.arms[side, 2]]
    height = (wrist[:, 1] - own.floor) / _arm(source)
    low = softened(fading(np.abs(height), _ON_FLOOR), pairing.frames(0.03))
    lift = theirs.floor + np.maximum(height, 0.03) * _arm(pairing.target) - places[:, 1]
    still = stillness(wrist, pairing.rate) * low
    held = held_still(pairing, places, np.zeros_like(places), still, still)
    depth = (theirs.floor + hanging - places[:, 1] - lift * low) * fading(-height, _ON_FLOOR)
    return held * low[:, None] + np.outer(lift * low + envelope(depth, pairing.frames(0.03)), UP), low

"""Where the character's hands go: on whatever the take's hands touch, be it the body, the floor or each other."""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion.arrays import Array, dot, norm, unit
from .feet import Soles, fading, held_still, softened, stillness
from .figure import UP, Figure
from .first_pose import Pairing

# Each pair is the range over which a touch fades. Lengths are in the take's arms.
_MEETING = (0.3, 0.8)  # between the wrists
_TOUCHING = (0.2, 0.38)  # from the wrist to the skin
_RESTING = (0.5, 1.2)  # arms a second, against what is touched: a faster hand only passes by
_ON_FLOOR = (0.2, 0.6)
_REACH = 0.985  # of an arm: any straighter, and the elbow would snap
_THIGH, _SHIN, _HEAD, _DEPTH = 0.09, 0.06, 0.11, 0.13  # radii in legs; the last is of the trunk, from front to back


def place_hands(pairing: Pairing, world: Pose, own: Soles, theirs: Soles) -> tuple[Array, Array]:
    """Return where the wrists should be (frames, sides, 3), and how firmly (frames, sides) each leans on something."""
    source, target = pairing.source, pairing.target
    places = world.positions[:, target.arms[:, 2]].copy()
    leaning = np.zeros(places.shape[:2])
    for side in (0, 1):
        move, on_legs = _onto_body(pairing, world, side)
        places[:, side] += move
        move, on_floor = _onto_floor(pairing, places[:, side], side, own, theirs)
        places[:, side] += move
        leaning[:, side] = np.maximum(on_legs, on_floor)
    gap = np.diff(pairing.motion.positions[:, source.arms[:, 2]], axis=1)[:, 0] / _arm(source)
    meeting = softened(fading(norm(gap), _MEETING), pairing.frames(0.02))[:, None]
    closing = meeting * (gap * _arm(target) - np.diff(places, axis=1)[:, 0]) / 2
    places += np.stack([-closing, closing], 1)
    # Hands that meet out of one arm's reach are drawn in together.
    for side in (0, 1) * 3:
        pull = beyond_reach(target, world, places[:, side], side)
        places -= (pull * meeting * (1 - leaning.max(1, keepdims=True)))[:, None]
    return places, leaning


def beyond_reach(figure: Figure, world: Pose, places: Array, side: int) -> Array:
    """Return the part (frames, 3) of the way from a shoulder to these places that the arm cannot cover."""
    limb = figure.limbs[2 + side]
    shoulder = world.positions[:, limb.upper]
    reach = np.maximum(_REACH * figure.length(limb), norm(world.positions[:, limb.end] - shoulder))
    return unit(places - shoulder) * np.maximum(norm(places - shoulder) - reach, 0)[:, None]


def _arm(figure: Figure) -> float:
    return (figure.length(figure.limbs[2]) + figure.length(figure.limbs[3])) / 2


def _surfaces(figure: Figure, world: Pose) -> tuple[Array, Array, Array]:
    """Return what a hand may rest on, as capsules: starts and spans (frames, capsules, 3), and radii (capsules,).

    The trunk is two capsules side by side, from each hip to the shoulder above it. The legs follow, and then the head.
    """
    heads = world.positions
    hips, knees, ankles = (heads[:, column] for column in figure.legs.T)
    shoulders = heads[:, figure.arms[:, 0]]
    flanks = shoulders + 0.5 * (shoulders.mean(1, keepdims=True) - shoulders)
    starts, ends = [hips, hips, knees], [flanks, knees, ankles]
    radii = [_DEPTH, _DEPTH, _THIGH, _THIGH, _SHIN, _SHIN, _HEAD]
    skull = heads[:, [figure.parts.get("head", figure.parts["chest"])]]
    starts.append(skull)
    ends.append(skull + _HEAD * unit(skull - shoulders.mean(1, keepdims=True)))
    start = np.concatenate(starts, 1)
    return start, np.concatenate(ends, 1) - start, np.array(radii)


def _onto_body(pairing: Pairing, world: Pose, side: int) -> tuple[Array, Array]:
    """Return the move (frames, 3) that keeps a hand where it rests on the body, and how firmly it rests on a leg."""
    source, target, motion = pairing.source, pairing.target, pairing.motion
    arm, wrist = _arm(source), motion.positions[:, source.arms[side, 2]]
    starts, spans, radii = _surfaces(source, motion)
    shares = np.clip(dot(wrist[:, None] - starts, spans) / (dot(spans, spans) + 1e-30), 0, 1)[..., None]
    offsets = wrist[:, None] - starts - shares * spans
    gaps = (norm(offsets) - radii) / arm
    if len(wrist) < 3 or gaps.min() > _TOUCHING[1]:
        return np.zeros_like(wrist), np.zeros(len(wrist))
    smooth = _speeds(pairing, np.concatenate([offsets, shares * norm(spans)[..., None]], -1))
    touching = fading(gaps, _TOUCHING) * fading(smooth / arm, _RESTING) * (1 - _hanging(pairing, side))[:, None]
    touching[:, -1] *= "head" in source.parts and "head" in target.parts
    # The nearest surface has the most say.
    weights = softened(touching * np.exp(-(gaps - gaps.min(1, keepdims=True)) / 0.05), pairing.frames(0.08))
    firmness = softened(touching.max(1), pairing.frames(0.08))
    weights *= (firmness / (weights.sum(1) + 1e-9))[:, None]
    starts, spans, _ = _surfaces(target, world)
    moves = starts + shares * spans + offsets - world.positions[:, None, target.arms[side, 2]]
    return (moves * weights[..., None]).sum(1), weights[:, 2:6].sum(1)


def _speeds(pairing: Pairing, tracks: Array) -> Array:
    """Return the speed of tracks (frames, ..., n), steadied against noise."""
    return norm(np.gradient(softened(tracks, pairing.frames(0.03)), axis=0)) * pairing.rate


def _hanging(pairing: Pairing, side: int) -> Array:
    """Return how surely (frames,) an arm merely hangs beside the body, which is no touch however near it is."""
    source, motion = pairing.source, pairing.motion
    limb = source.limbs[2 + side]
    span = (motion.positions[:, limb.end] - motion.positions[:, limb.upper]) / source.length(limb)
    down = unit(source.middle(source.legs, motion) - source.middle(source.arms, motion))
    return 1 - fading(dot(span, down), (0.82, 0.92))


def _onto_floor(pairing: Pairing, places: Array, side: int, own: Soles, theirs: Soles) -> tuple[Array, Array]:
    """Return the move (frames, 3) that keeps a low hand at its height and a planted one still, and how low it is."""
    source = pairing.source
    wrist = pairing.motion.positions[:, source.arms[side, 2]]
    height = (wrist[:, 1] - own.floor) / _arm(source)
    low = softened(fading(np.abs(height), _ON_FLOOR), pairing.frames(0.03))
    if not low.any():
        return np.zeros_like(places), low
    lift = theirs.floor + np.maximum(height, 0.03) * _arm(pairing.target) - places[:, 1]
    still = stillness(pairing, wrist) * low
    held = held_still(pairing, places, np.zeros_like(places), still, still)
    return (held + np.outer(lift, UP)) * low[:, None], low

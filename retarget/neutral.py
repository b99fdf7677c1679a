"""The one pose that every body is compared in.

Rest poses differ, and many mean nothing, so each body is first put into the same pose: a person into a T with flat
feet, straight fingers, the palms down and the hinges square, and an animal onto its four feet. A bone of the character
then turns from there as its bone in the take does. Where the rest pose cannot say how a bone lies in that pose, the
motion does.
"""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, reject, unit
from ..motion.limbs import Limb
from ..motion.series import ranked, smoothstep
from ..motion.take import forward
from .figure import FORWARD, LEFT, UP, Figure, frame
from .parts import FINGERS

_CLEAR_BEND = (0.17, 0.42)  # the sines between which a rest pose's bend starts to show the hinge
_FLAT_FOOT = np.radians(40)  # how far the motion may say that a foot's rest pose is from flat
_STANDING = 0.04  # legs above the usual lowest, at which an ankle is half believed to be down
_THUMB = np.array([0.75, -0.25, 0.6])  # the way that a left thumb points


def neutral_pose(figure: Figure, from_motion: bool) -> Pose:
    """Return the neutral pose (1, bones) in the shared space. `from_motion` lets the take's own frames have a say."""
    from_motion = from_motion or not figure.rests_standing
    turns = {} if figure.rests_standing else _upright_trunk(figure)
    if not figure.four_legged:
        for number, limb in enumerate(figure.limbs):
            turns |= _straight_limb(figure, limb, number, from_motion)
        for side in (0, 1):
            turns[figure.legs[side, 2]] = _flat_foot(figure, figure.limbs[side], from_motion)
            turns |= _flat_hand(figure, side)
    return posed(figure, {bone: turn[None] for bone, turn in turns.items()}, 1)[1]


def posed(figure: Figure, turns: dict[int, Array], frames: int) -> tuple[Pose, Pose]:
    """Return the local and world poses (frames, bones) in which some bones have these world rotations (frames, 4)."""
    skeleton, idle = figure.skeleton, figure.idle
    local, world = (np.empty((len(skeleton), frames, 4)) for _ in range(2))
    for bone, parent in enumerate(skeleton.parents):
        above = world[parent] if parent >= 0 else quat.IDENTITY
        if bone in turns and skeleton.can_turn[bone]:
            world[bone], local[bone] = turns[bone], quat.relative(above, turns[bone])
        else:
            world[bone], local[bone] = quat.multiply(above, idle.rotations[bone]), idle.rotations[bone]
    positions = np.repeat(idle.positions[:, None], frames, 1)
    pose = Pose(local.swapaxes(0, 1), positions.swapaxes(0, 1))
    return pose, forward(skeleton.parents, pose)


def limb_axes(number: int) -> tuple[Array, Array]:
    """Return the way that a person's limb points in the neutral pose, and the axis that its hinge bends about."""
    if number < 2:
        return -UP, LEFT
    outward = LEFT if number == 2 else -LEFT
    return outward, cross(outward, FORWARD)


def _seen_from(world: Pose, bone: int, vectors: Array, weights: Array | float = 1.0) -> Array:
    """Return the weighted sum of world vectors (poses, 3), in a bone's own space."""
    return (quat.unrotate(world.rotations[:, bone], vectors) * np.reshape(weights, (-1, 1))).sum(0)


def _aligning(own: tuple[Array, Array], wanted: tuple[Array, Array]) -> Array:
    """Return the world rotation of a bone whose two own directions point the wanted ways, the first one exactly."""
    return quat.multiply(frame(*wanted), quat.inverse(frame(*own)))


def _upright_trunk(figure: Figure) -> dict[int, Array]:
    """Return the usual way that each bone of the trunk lies against the body. An animal's legs count as trunk."""
    world, parts, shape = figure.samples, figure.parts, figure.shape
    hips, shoulders = (world.positions[:, bones[:, 0]] for bones in (figure.legs, figure.arms))
    trunk = unit(shoulders.mean(1) - hips.mean(1))
    left = unit(unit(hips[:, 0] - hips[:, 1]) + unit(shoulders[:, 0] - shoulders[:, 1]))
    if figure.four_legged:
        body = frame(reject(left, UP), UP)
        # It stands where both ends of its body are high, and its paws are under them.
        tops = np.stack([world.positions[:, limb.upper] - figure.ball(limb, world) for limb in figure.limbs], 1)
        standing = (tops[..., 1] - norm(reject(tops, UP))).mean(1)
        rows = standing >= ranked(standing, 0.8)
        return dict(enumerate(quat.mean(quat.relative(body[rows, None], world.rotations[rows]))))
    upright = np.maximum(trunk[:, 1], 0.05) ** 8
    bones = figure.pelvis + figure.spine
    turns = {
        bone: _aligning((_seen_from(world, bone, trunk, upright), _seen_from(world, bone, left, upright)), (UP, LEFT))
        for bone in bones
    }
    # People hold their heads level, however they lean.
    for bone in shape.chain(parts["chest"], parts.get("head", parts["chest"]))[1:]:
        level = _seen_from(world, bone, unit(trunk + 2 * UP * upright[:, None]), upright)
        turns[bone] = _aligning((level, _seen_from(world, bone, left, upright)), (UP, LEFT))
    return turns


def _straight_limb(figure: Figure, limb: Limb, number: int, from_motion: bool) -> dict[int, Array]:
    """Return, by bone, the world rotation that holds a limb straight with its hinge on the standard axis."""
    along, hinge = limb_axes(number)
    world = figure.samples if from_motion else figure.rest
    bones = figure.shape.chain(limb.upper, limb.end)[:-1]
    upper, lower = _limb_directions(limb, world)
    normals = cross(upper, lower)
    turns = {}
    for bone in bones:
        axis = _seen_from(figure.rest, bone, _resting_hinge(figure, limb, number)) * figure.rests_standing
        if from_motion:
            # The rest pose counts for as much as one clearly bent frame in twenty.
            axis = _seen_from(world, bone, normals, norm(normals)) / len(normals) + 0.02 * axis
        direction = _seen_from(world, bone, upper if bone < limb.lower else lower)
        turns[bone] = _aligning((direction, axis), (along, hinge))
    return turns


def _limb_directions(limb: Limb, world: Pose) -> tuple[Array, Array]:
    top, middle, end = (world.positions[:, bone] for bone in limb.joints)
    return unit(middle - top), unit(end - middle)


def _resting_hinge(figure: Figure, limb: Limb, number: int) -> Array:
    """Return the axis (1, 3) that the skin was made to bend about: a knee bends back, and an elbow forward."""
    upper, lower = _limb_directions(limb, figure.rest)
    normal = cross(upper, lower)
    usual = unit(cross(upper + lower, -FORWARD if number < 2 else FORWARD + 0.01 * UP))
    shown = smoothstep((norm(normal) - _CLEAR_BEND[0]) / np.ptp(_CLEAR_BEND)) * (dot(unit(normal), usual) > -0.3)
    return unit(usual + shown[:, None] * (unit(normal) - usual))


def _flat_foot(figure: Figure, limb: Limb, from_motion: bool) -> Array:
    """Return the world rotation (4,) in which a foot stands flat and points forward."""
    resting = _seen_from(figure.rest, limb.end, UP[None])
    up, world = resting, figure.samples if from_motion else figure.rest
    # A rest pose that was modelled on the floor has flat feet. One that came with a capture need not.
    plumb = unit(figure.rest.positions[0, limb.upper] - figure.rest.positions[0, limb.end])[1] > 0.97
    if from_motion and not (figure.rests_on_floor and plumb):
        heights = world.positions[:, figure.legs[:, 2], 1]
        above = world.positions[:, limb.end, 1] - ranked(heights.min(1), 0.2)
        shin = -_limb_directions(limb, world)[1]
        weights = np.maximum(shin[:, 1], 0) ** 6 / (1 + (above / _STANDING) ** 4)
        # A foot that never stands is taken to be square to its shin.
        up = unit(_seen_from(world, limb.end, UP, weights) + 1e-3 * _seen_from(world, limb.end, shin) / len(shin))
        off = quat.unrotate(world.rotations[:, limb.end], UP) - up
        up = unit(up + _seen_from(world, limb.end, UP, weights / (1 + (norm(off) / 0.08) ** 4)))
        if figure.rests_standing and dot(up, resting) < np.cos(_FLAT_FOOT):
            up = resting
    toes = _seen_from(world, limb.end, figure.ball(limb, world) - world.positions[:, limb.end]) / len(world.positions)
    if figure.rests_standing:
        ahead = _seen_from(figure.rest, limb.end, FORWARD[None])
    else:
        ahead = _seen_from(world, limb.end, cross(unit(cross(*_limb_directions(limb, world))), UP))
    # A foot with no length, or with a tip that an importer made up, points the way that the body does.
    usable = norm(reject(toes, up)) > 0.04 and (dot(unit(toes), unit(ahead)) > 0.3 or not figure.rests_standing)
    return _aligning((up, toes if usable else ahead), (UP, FORWARD))


def _flat_hand(figure: Figure, side: int) -> dict[int, Array]:
    """Return the world rotations of a hand with its palm down, and of its fingers held straight."""
    limb, outward = figure.limbs[2 + side], limb_axes(2 + side)[0]
    world = figure.rest if figure.rests_standing else figure.samples
    fingers = {name: bone for name in FINGERS if (bone := figure.part(side, name)) is not None}
    upper, forearm = _limb_directions(limb, world)
    wrist = world.positions[:, limb.end]
    knuckles = world.positions[:, [bone for name, bone in fingers.items() if name != "thumb"]] - wrist[:, None]
    along = unit(knuckles.mean(1)) if knuckles.shape[1] > 1 else forearm
    if knuckles.shape[1] > 1 and norm(knuckles[0, 0] - knuckles[0, -1]) > 0.15 * norm(knuckles[0, 0]):
        thumbward = knuckles[:, 0] - knuckles[:, -1]
    elif figure.rests_standing:
        thumbward = cross(_resting_hinge(figure, limb, 2 + side), forearm)
    elif "thumb" in fingers:
        thumbward = figure.tip(figure.shape.longest_path(fingers["thumb"])[-1], world) - wrist
    else:
        thumbward = cross(cross(upper, forearm), forearm)
    own = _seen_from(world, limb.end, along), _seen_from(world, limb.end, thumbward)
    turns = {limb.end: _aligning(own, (outward, FORWARD))}
    # A finger is straightened from the rest pose, which says how it lies even where that of the body means nothing.
    rest = figure.rest
    carried = quat.multiply(turns[limb.end], quat.inverse(rest.rotations[0, limb.end]))
    for name, first in fingers.items():
        path, turn = figure.shape.longest_path(first), carried
        wanted = _THUMB * [outward[0], 1, 1] if name == "thumb" else outward
        for bone, span in zip(path, np.diff(figure.points(path, rest)[0], axis=0)):
            span = quat.rotate(turn, span)
            if bone != path[-1] or dot(unit(span), unit(wanted)) > 0.7:  # a last tip may be an importer's invention
                turn = quat.multiply(quat.between(span, wanted), turn)
            turns[bone] = quat.multiply(turn, rest.rotations[0, bone])
    return turns

"""The stages that make a character's poses: the first pose, the feet, the hands, the body's bulk, and the twist."""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.take import forward
from .fades import fading, softened
from .feet import FootMotion, Soles, bend_toes, common_move, hips_path, place_feet, underfoot, within_reach
from .figure import UP, Figure
from .first_pose import Pairing, first_rotations
from .hands import beyond_reach, place_hands
from .loose import carry_helpers
from .neutral import posed
from .solving import clear_floor_and_body, lean, reach_goals
from .surfaces import HEAD, SHINS, THIGHS, TRUNK, Skin, Surfaces
from .tails import lift_tail
from .twist import share_twist

_HIND, _FORE = slice(0, 2), slice(2, 4)
_LYING = (0.5, 2.0)  # radii of the trunk above the floor, over which a knee or a trunk stops resting on it


def perform(pairing: Pairing, soles: tuple[Soles, Soles], others: list[tuple[int, int]], skin: Skin | None) -> Pose:
    """Return the character's local poses (frames, bones), in legs. `soles` are the take's and the character's."""
    source, target = pairing.source, pairing.target
    local, world = posed(target, first_rotations(pairing, others), len(pairing.motion.positions))
    _move_body(target, local, world, hips_path(pairing, *soles) - target.middle(target.legs, world))
    steps = [FootMotion.of(pairing, number, soles[0]) for number in range(len(source.feet))]
    if target.four_legged:
        _on_four_legs(pairing, local, world, steps, soles[1])
    else:
        _on_two_legs(pairing, local, world, steps, soles, skin)
        share_twist(target, local, pairing.target_neutral)
    lift_tail(target, local, soles[1].floor)
    carry_helpers(target, local)
    return local


def _on_four_legs(pairing: Pairing, local: Pose, world: Pose, steps: list[FootMotion], soles: Soles) -> None:
    """Change `local` so that an animal's four feet keep their contacts.

    The hips follow the hind feet, and the trunk pitches and bends for the shoulders to follow the front ones.
    """
    target = pairing.target
    feet = place_feet(pairing, world, steps, soles)
    _move_body(target, local, world, common_move(pairing, world, feet, steps, _HIND))
    pull = common_move(pairing, world, feet, steps, _FORE) * UP
    if lean(pairing, local, world, np.stack([pull, pull], 1)):
        world = forward(target.skeleton.parents, local)
    _stand(target, local, world, within_reach(pairing, world, feet, steps))


def _on_two_legs(
    pairing: Pairing, local: Pose, world: Pose, steps: list[FootMotion], soles: tuple[Soles, Soles], skin: Skin | None
) -> None:
    """Change `local` so that a biped's feet and hands keep their contacts, and its limbs stay out of its body."""
    target, parents = pairing.target, pairing.target.skeleton.parents
    bodies = Surfaces(pairing.source, pairing.source_neutral), Surfaces(target, pairing.target_neutral, skin)
    feet = place_feet(pairing, world, steps, soles[1])
    _move_body(target, local, world, common_move(pairing, world, feet, steps, _HIND))
    level = underfoot(steps)
    lift, lying = _lying(pairing, world, soles, bodies, level)
    _move_body(target, local, world, np.outer(lift, UP))
    _stand(target, local, world, feet)
    world = forward(parents, local)
    hands = world.rotations[:, target.arms[:, 2]]
    wrists = place_hands(pairing, world, soles, bodies)
    leaning = wrists.leaning * (1 - lying[:, None])
    if lean(pairing, local, world, _out_of_reach(target, world, wrists.places) * leaning[..., None]):
        _stand(target, local, world, feet)
        world = forward(parents, local)
        wrists = place_hands(pairing, world, soles, bodies)
    places = wrists.places - _out_of_reach(target, world, wrists.places)
    bend_toes(pairing, local, world, soles[1])
    reach_goals(target, local, world, target.limbs[_FORE], Pose(hands, places))
    held = np.column_stack([*(step.still for step in steps), wrists.held])
    clear_floor_and_body(pairing, local, forward(parents, local), bodies, soles[1].floor + level, held)
    if steps[0].still.any() or steps[1].still.any():
        _stand_again(pairing, local, feet, held[:, _HIND])


def _stand(figure: Figure, local: Pose, world: Pose, feet: Pose) -> None:
    if figure.mover is not None:
        reach_goals(figure, local, world, figure.feet, feet)


def _stand_again(pairing: Pairing, local: Pose, feet: Pose, held: Array) -> None:
    """Put standing feet back exactly, as moving a shin out of the other leg leaves them a little off."""
    target = pairing.target
    world = forward(target.skeleton.parents, local)
    ankles = world.positions[:, target.legs[:, 2]]
    firm = np.minimum(2 * softened(held, pairing.frames(0.05)), 1)[..., None]
    _stand(target, local, world, Pose(feet.rotations, ankles + firm * (feet.positions - ankles)))


def _out_of_reach(figure: Figure, world: Pose, wrists: Array) -> Array:
    """Return the vectors (frames, 2, 3) by which the wrists' goals lie beyond the arms' reach."""
    return np.stack([beyond_reach(figure, world, wrists[:, side], side) for side in (0, 1)], 1)


def _lying(
    pairing: Pairing, world: Pose, soles: tuple[Soles, Soles], bodies: tuple[Surfaces, Surfaces], level: Array
) -> tuple[Array, Array]:
    """Return how far (frames,) to raise a body to rest on its floor, and how surely its shoulders are down there."""
    clearances, parts = [], [*TRUNK, *THIGHS, HEAD]
    for pose, sole, body in zip((pairing.motion, world), soles, bodies):
        starts, spans = (each[:, parts, 1] for each in body.capsules(pose))
        shoulders = pose.positions[:, body.figure.arms[:, 0], 1] - body.radii[SHINS]  # an arm is about as thick
        clearances.append(np.c_[starts + np.minimum(spans, 0) - body.radii[parts], shoulders].min(1) - sole.floor)
    # A body whose thickness is only guessed may seem to sink a little, as the take's does.
    own, theirs = clearances
    radius = bodies[0].radii[TRUNK[0]]
    own = np.maximum(own, level - (0 if bodies[1].is_measured else radius / 2))
    lift = np.maximum((own - theirs) * fading(own / radius, _LYING), np.minimum(own, 0) - theirs)
    chest = pairing.source.middle(pairing.source.arms, pairing.motion)[:, 1] - soles[0].floor
    return softened(lift, pairing.frames(0.06)), fading(chest / radius - 1, _LYING)


def _move_body(figure: Figure, local: Pose, world: Pose, shift: Array) -> None:
    """Move the body by `shift` (frames, 3), in both of its poses."""
    if figure.mover is None:
        return
    parent = figure.skeleton.parents[figure.mover]
    local.positions[:, figure.mover] += quat.unrotate(world.rotations[:, parent], shift) if parent >= 0 else shift
    for bone in np.flatnonzero(figure.skeleton.lineage[figure.mover]):
        world.positions[:, bone] += shift

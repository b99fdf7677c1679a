"""Put a take on a character: the first pose, then the feet, the hands and the twist."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..common.wording import count
from ..errors import BonesetterError
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.limbs import Limb
from ..motion.take import forward
from ..posing.problem import PoseProblem
from .bone_map import BoneMap, match_shapes
from .feet import Soles, Step, hips_path, place_feet
from .figure import Figure
from .first_pose import Pairing, first_rotations
from .hands import beyond_reach, place_hands
from .neutral import neutral_pose, posed
from .shape import Shape
from .twist import share_twist


@dataclass(frozen=True, eq=False)
class Retargeted:
    take: Take  # the character's skeleton, with the frames and the rate of the take that was given
    bone_map: BoneMap
    warnings: list[str]  # the map's doubts, and whatever else was guessed or could not be kept


def find_map(take: Take | Skeleton, character: Take | Skeleton) -> BoneMap:
    """Return which bones of a take drive which of a character, from their shapes."""
    return match_shapes(Shape(take), Shape(character))


def retarget(take: Take, character: Take | Skeleton, bone_map: BoneMap | None = None) -> Retargeted:
    """Return the take as the character would perform it, in the character's own units and axes.

    A character that is given as a take has its motion looked at only to tell its parts, and to stand in for a rest
    pose that means nothing.
    """
    shapes = Shape(take), Shape(character)
    bone_map = bone_map or match_shapes(*shapes)
    source = Figure(shapes[0], bone_map.parts(take.skeleton, "take"), is_character=False)
    target = Figure(shapes[1], bone_map.parts(shapes[1].skeleton, "character"), is_character=True)
    _check_alike(source, target)
    analysis = TakeAnalysis(source.shared(take))
    pairing = Pairing(
        source, target, neutral_pose(source, True), neutral_pose(target, False), analysis.world, take.rate
    )
    local = _performed(pairing, bone_map.others(take.skeleton, target.skeleton))
    warnings = [*bone_map.doubts, *_cautions(target, analysis)]
    return Retargeted(_in_own_space(target, local, take), bone_map, warnings)


def _check_alike(source: Figure, target: Figure) -> None:
    if source.four_legged != target.four_legged:
        lacking, other = ("character", "take") if source.four_legged else ("take", "character")
        raise BonesetterError(f"The {lacking} has no front legs: it stands on two legs, and the {other} on four.")


def _cautions(target: Figure, analysis: TakeAnalysis) -> list[str]:
    cautions = []
    if missing := int((analysis.no_rotation | analysis.no_position).any(1).sum()):
        cautions.append(f"The take has missing values on {count(missing, 'frame')}, which hold the pose before them.")
    if not target.rests_standing:
        cautions.append("The character's rest pose is not one that it could stand in, so its stance is a guess.")
    if _mover(target) is None:
        cautions.append("The character's hips cannot be moved, so it stays in one place.")
    return cautions


def _performed(pairing: Pairing, others: list[tuple[int, int]]) -> Pose:
    """Return the character's poses (frames, bones), in the parents' spaces and in legs."""
    source, target = pairing.source, pairing.target
    own = Soles.of_take(source, pairing.source_neutral, pairing.motion)
    theirs = Soles.of_character(target, pairing.target_neutral)
    local, world = posed(target, first_rotations(pairing, others), len(pairing.motion.positions))
    _move_body(target, local, world, hips_path(pairing, own, theirs) - target.middle(target.legs, world))
    steps = [Step.of(pairing, number, own) for number in range(len(source.feet))]
    feet, shift = place_feet(pairing, world, steps, theirs)
    _move_body(target, local, world, shift)
    if _mover(target) is not None:
        _reach(target, local, world, target.feet, feet)
    if not target.four_legged:
        world = forward(target.skeleton.parents, local)
        wrists, _leaning = place_hands(pairing, world, own, theirs)
        wrists -= np.stack([beyond_reach(target, world, wrists[:, side], side) for side in (0, 1)], 1)
        _reach(target, local, world, target.limbs[2:], Pose(world.rotations[:, target.arms[:, 2]], wrists))
    share_twist(target, local, pairing.target_neutral)
    return local


def _mover(figure: Figure) -> int | None:
    """Return the bone that carries the body about: the hips, or the nearest bone above them that can be moved."""
    movable = np.flatnonzero(figure.skeleton.lineage[:, figure.hub] & figure.skeleton.can_move)
    return int(movable[-1]) if len(movable) else None


def _move_body(figure: Figure, local: Pose, world: Pose, shift: Array) -> None:
    """Move the body by `shift` (frames, 3), in both of its poses."""
    if (mover := _mover(figure)) is None:
        return
    parent = figure.skeleton.parents[mover]
    local.positions[:, mover] += quat.unrotate(world.rotations[:, parent], shift) if parent >= 0 else shift
    for bone in np.flatnonzero(figure.skeleton.lineage[mover]):
        world.positions[:, bone] += shift


def _reach(figure: Figure, local: Pose, world: Pose, limbs: list[Limb], goals: Pose) -> None:
    """Bring these limbs' ends to their goals (frames, limbs), bending each about its hinge."""
    ends = [limb.end for limb in limbs]
    seen = world.copy()
    seen.rotations[:, ends], seen.positions[:, ends] = goals
    plan = Plan(
        unknown_rotation=sorted(bone for limb in limbs for bone in (limb.upper, limb.lower)),
        fixed_orientation=sorted(ends),
        fixed_position=sorted(ends),
    )
    PoseProblem(replace(figure.skeleton, limits=None), plan, local, seen, 1.0).solve()


def _in_own_space(figure: Figure, local: Pose, take: Take) -> Take:
    """Return the poses in the character's units and axes. What does not move keeps its rest values exactly."""
    skeleton = figure.shape.skeleton
    result = Take(figure.skeleton, local, take.frames, take.rate).transformed(quat.inverse(figure.turn), figure.unit)
    idle = skeleton.rest if figure.rests_standing else figure.shape.anatomy.usual
    fixed = np.arange(len(skeleton)) != _mover(figure)
    result.local.positions[:, fixed] = idle.positions[fixed]
    return replace(result, skeleton=skeleton)

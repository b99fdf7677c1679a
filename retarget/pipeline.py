"""Put a take on a character: bring both into the shared space, solve there, and come back."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..common.wording import count
from ..errors import BonesetterError
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.take import forward
from ..posing.loops import Loop
from .bone_map import BoneMap, match_shapes
from .figure import UP, Figure
from .first_pose import Pairing
from .neutral import neutral_pose
from .parts import Parts
from .performing import perform
from .shape import Shape
from .surfaces import Skin

_LONGEST_LOOP = 60.0  # seconds


@dataclass(frozen=True, eq=False)
class Retargeted:
    take: Take  # the character's skeleton, with the frames and the rate of the take that was given
    bone_map: BoneMap
    warnings: list[str]  # the map's doubts, and whatever else was guessed or could not be kept


def find_map(take: Take | Skeleton, character: Take | Skeleton, declared: Parts | None = None) -> BoneMap:
    """Return which bones of a take drive which of a character, from their shapes.

    `declared` are the character's parts as its own file names them. They are used if they make up a body.
    """
    return match_shapes(Shape(take), Shape(character), declared)


def retarget(
    take: Take, character: Take | Skeleton, bone_map: BoneMap | None = None, skin: Skin | None = None
) -> Retargeted:
    """Return the take as the character would perform it, in the character's own units and axes.

    A character that is given as a take has its motion looked at only to tell its parts, and to stand in for a rest
    pose that means nothing. `skin` says how thick its body is.
    """
    shapes = Shape(take), Shape(character)
    bone_map = bone_map or match_shapes(*shapes)
    source = Figure(shapes[0], bone_map.parts(take.skeleton, "take"), is_character=False)
    target = Figure(shapes[1], bone_map.parts(shapes[1].skeleton, "character"), is_character=True)
    _check_alike(source, target)
    analysis = TakeAnalysis(source.shared(take))
    motion, rows = _past_the_ends(analysis)
    pairing = Pairing(source, target, neutral_pose(source, True), neutral_pose(target, False), motion, analysis.rate)
    local = perform(pairing, bone_map.others(take.skeleton, target.skeleton), skin).at(rows)
    warnings = [*bone_map.doubts, *_cautions(target, analysis)]
    return Retargeted(_in_own_space(target, local, take), bone_map, warnings)


def _past_the_ends(analysis: TakeAnalysis) -> tuple[Pose, slice]:
    """Return the motion in the world, and the take's rows in it. A loop goes on at both ends, so that it stays one."""
    count = len(analysis)
    if count > _LONGEST_LOOP * analysis.rate or (loop := Loop.of(analysis)) is None:
        return analysis.world, slice(0, count)
    margin = loop.period - 1
    local = loop.beyond(analysis.local, np.arange(-margin, count + margin))
    return forward(analysis.skeleton.parents, local), slice(margin, margin + count)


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
    if target.mover is None:
        cautions.append("The character's hips cannot be moved, so it stays in one place.")
    return cautions


def _in_own_space(figure: Figure, local: Pose, take: Take) -> Take:
    """Return the poses in the character's units and axes. What does not move keeps its rest values exactly."""
    skeleton = figure.shape.skeleton
    result = Take(figure.skeleton, local, take.frames, take.rate).transformed(quat.inverse(figure.turn), figure.unit)
    idle = skeleton.rest if figure.rests_standing else figure.shape.anatomy.usual
    fixed = np.arange(len(skeleton)) != figure.mover
    result.local.positions[:, fixed] = idle.positions[fixed]
    return replace(result, skeleton=skeleton, up=quat.unrotate(figure.turn, UP).round(9))

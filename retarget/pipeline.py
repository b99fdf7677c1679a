"""Put a take on a character: bring both into the shared space, solve there, and come back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..analysis import sections
from ..analysis.take_analysis import TakeAnalysis
from ..common.wording import count
from ..errors import BonesetterError
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import total, unit
from ..motion.series import smoothstep
from ..motion.take import forward
from ..posing.easing import blended
from ..posing.loops import Loop
from .bone_map import BoneMap, match_shapes
from .feet import Soles
from .figure import UP, Figure
from .first_pose import Pairing
from .loose import Joined
from .neutral import neutral_pose
from .parts import Parts
from .performing import perform
from .shape import Shape
from .surfaces import Skin

_LONGEST_LOOP = 60.0  # seconds
_UPRIGHT = 0.5  # the cosine of a trunk's lean
_LOPSIDED = 1.3  # times as long as its twin


@dataclass(frozen=True, eq=False)
class RetargetedTake:
    take: Take  # the character's skeleton, with the frames and the rate of the take that was given
    bone_map: BoneMap
    warnings: list[str]  # the map's doubts, and whatever else was guessed or could not be kept


def find_map(
    take: Take | Skeleton, character: Take | Skeleton, declared: Parts | None = None, skin: Skin | None = None
) -> BoneMap:
    """Return which bones of a take drive which of a character, from their shapes.

    `declared` are the character's parts as its own file names them. They are used if they make up a body.
    """
    joined = Joined(character, skin)
    return match_shapes(Shape(take), Shape(joined.body), joined.numbered(declared or {}))


def retarget(
    take: Take, character: Take | Skeleton, bone_map: BoneMap | None = None, skin: Skin | None = None
) -> RetargetedTake:
    """Return the take as the character would perform it, in the character's own units and axes.

    A character that is given as a take has its motion looked at only to tell its parts, and to stand in for a rest
    pose that means nothing. `skin` says how thick its body is, and which bones it is made of.
    """
    joined = Joined(character, skin)
    shapes = Shape(take), Shape(joined.body)
    bone_map = bone_map or match_shapes(*shapes)
    source = Figure(shapes[0], bone_map.parts(take.skeleton, "take"), is_character=False)
    target = Figure(shapes[1], bone_map.parts(shapes[1].skeleton, "character"), is_character=True)
    _check_alike(source, target)
    neutrals = neutral_pose(source, True), neutral_pose(target, False)
    others = bone_map.others(take.skeleton, target.skeleton)
    # Every section has the same floor, which is judged from frames all along the take.
    spread = take.part(slice(None, None, len(sections.section_rows(take))))
    soles = (
        Soles.of_take(source, neutrals[0], TakeAnalysis(source.shared(spread)).world),
        Soles.of_character(target, neutrals[1]),
    )

    def performed(part: Take) -> Take:
        analysis = TakeAnalysis(source.shared(part))
        motion, rows = _past_the_ends(analysis) if len(part) == len(take) else (analysis.world, slice(None))
        local = perform(Pairing(source, target, *neutrals, motion, analysis.rate), soles, others, joined.skin)
        return joined.back(_in_own_space(target, local.at(rows), part))

    return RetargetedTake(_in_sections(take, performed), bone_map, [*bone_map.doubts, *_cautions(source, target)])


def _in_sections(take: Take, performed: Callable[[Take], Take]) -> Take:
    """Return `performed(take)`, worked out a section at a time. Each section fades into the next."""
    first, *others = sections.section_rows(take)
    if not others:
        return performed(take)
    overlap = sections.MARGIN // 8
    start = performed(take.part(sections.around(take, first.start, first.stop, 2 * overlap)))
    local = Pose(*(np.empty((part.shape[1], len(take), part.shape[2])).swapaxes(0, 1) for part in start.local))
    local.rotations[: len(start)], local.positions[: len(start)] = start.local
    for core in others:
        near = sections.around(take, core.start, core.stop, 2 * overlap)
        rows = slice(core.start - overlap, near.stop)
        own = performed(take.part(near)).local.at(slice(overlap, None))
        weights = smoothstep(np.arange(rows.stop - rows.start) / (2 * overlap))
        local.rotations[rows], local.positions[rows] = blended(local.at(rows), own, weights)
    return replace(start, local=local, frames=take.frames)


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


def _cautions(source: Figure, target: Figure) -> list[str]:
    cautions = []
    rotations, positions = source.shape.take.local
    if missing := int((~np.isfinite(total(rotations) + total(positions))).any(1).sum()):
        cautions.append(f"The take has missing values on {count(missing, 'frame')}, which hold the pose before them.")
    for limbs, bones in (("legs", source.legs), ("arms", source.arms)):
        top = source.shape.common_ancestor(*bones[:, 0])
        short, long = sorted(source.shape.lengths[source.shape.chain(top, end)[1:]].sum() for end in bones[:, 2])
        if long > _LOPSIDED * short:
            cautions.append(
                f"One of the take's {limbs} is {long / short:.1f} times as long as the other. "
                "Its skeleton is distorted, and so the result may be."
            )
    middles = (target.middle(bones, target.rest)[0] for bones in (target.arms, target.legs))
    if not target.rests_standing:
        cautions.append("The character's rest pose is not one that it could stand in, so its stance is a guess.")
    elif not target.four_legged and unit(np.subtract(*middles))[1] < _UPRIGHT:
        cautions.append("The character's trunk is not upright as a person's is: check the map's legs and arms.")
    if target.mover is None:
        cautions.append("The character's hips cannot be moved, so it stays in one place.")
    return cautions


def _in_own_space(figure: Figure, local: Pose, take: Take) -> Take:
    """Return the poses in the character's units and axes. What does not move keeps its rest values exactly."""
    skeleton = figure.shape.skeleton
    result = Take(figure.skeleton, local, take.frames, take.rate).transformed(quat.inverse(figure.turn), figure.unit)
    idle = skeleton.rest if figure.rests_standing else figure.shape.anatomy.usual
    fixed = (local.positions == figure.idle.positions).all((0, 2))
    result.local.positions[:, fixed] = idle.positions[fixed]
    return replace(result, skeleton=skeleton, up=quat.unrotate(figure.turn, UP).round(9))

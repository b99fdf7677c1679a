"""Which of a file's takes the flags and a fault list mean."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..common.wording import count
from ..formats.nodes.performance import Performance
from ..formats.text import choose
from ..repair import Fault

Answers = Callable[[str], bool]  # whether an armature or an action goes by this name


def is_single(faults: list[Fault] | None, target: Path | None) -> bool:
    """Return whether only one take can be meant: the output is a BVH, or the listed faults name no take."""
    unnamed = bool(faults) and not any(fault.armature or fault.action for fault in faults or [])
    return unnamed or (target is not None and target.suffix.lower() == ".bvh")


def only_one(action: str, others: int) -> str:
    """Return the warning that one action was used and the others were not."""
    return f"Only {action or 'what plays'} was used, and {count(others, 'other action')} not: --action chooses."


def narrowed(cast: list[Performance], armature: str | None, action: str | None, single: bool) -> list[Performance]:
    """Return the takes of this armature and action. With `single`, several characters are an error."""
    if armature is not None:
        cast = [each for each in cast if each.is_of(armature)] or choose(_characters(cast), armature, "armature")
    if action is not None:
        clips = {each.clip.name: each for each in cast}
        exact = [each for each in cast if each.clip.name == action]
        cast = exact or [each for each in cast if each.is_in(action)] or choose(clips, action, "action")
    if single:
        choose(_characters(cast), None, "armature")
    return cast


def character_of_unnamed(cast: list[Performance], faults: list[Fault] | None, warnings: list[str]) -> str | None:
    """Return the character that listed faults are for if they name none, and warn of the guess.

    It is the one that has their bones and moves in the earliest clip: Blender plays that clip on import, and the first
    release searched only what played. None is returned if there is nothing to choose, or no single answer.
    """
    if not faults or not is_single(faults, None) or len(_characters(cast)) < 2:
        return None
    bones = {bone for fault in faults for bone in fault.bones}
    able = [each for each in cast if bones <= {each.file.nodes[bone].name for bone in each.character.bones}]
    names = list(_characters([each for each in able if each.clip is able[0].clip]))
    if len(names) != 1:
        return None
    warnings.append(f"The fault list names no armature, so it is taken for {names[0]}'s: --armature chooses.")
    return names[0]


def faults_for_take(faults: list[Fault] | None, is_armature: Answers, is_action: Answers) -> list[Fault] | None:
    """Return the listed faults that are for one take: those that name it, and those that name none."""
    if faults is None:
        return None
    return [f for f in faults if (not f.armature or is_armature(f.armature)) and (not f.action or is_action(f.action))]


def unmatched(faults: list[Fault] | None, takes: list[tuple[Answers, Answers]]) -> list[str]:
    """Return a warning for each take that the fault list names and the file lacks."""
    whose = {(fault.armature, fault.action): fault for fault in faults or []}
    return [
        f"The fault list names a take that is not in the file: {', '.join(filter(None, names))}."
        for names, fault in whose.items()
        if not any(faults_for_take([fault], *take) for take in takes)
    ]


def _characters(cast: list[Performance]) -> dict[str, Performance]:
    return {each.character.name: each for each in cast}

"""Put an armature's take on another armature."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from .. import retarget as core
from ..errors import BonesetterError
from ..formats.bone_map import read_map, write_map
from ..motion import Take
from ..retarget import BoneMap
from .armature.character import TargetArmature
from .armature.reading import Rig
from .fcurves.actions import actions_of
from .fcurves.animation import Animation, check_armature
from .rigs.body import is_control_rig
from .rigs.outward import Outward
from .rigs.reading import ControlRig
from .stored.journal import is_kept

__all__ = ["Retargeted", "find_map", "load_map", "retarget", "save_map"]


class Retargeted(NamedTuple):
    action: Any
    bone_map: BoneMap
    warnings: list[str]


def retarget(source: Any, target: Any, bone_map: BoneMap | None = None) -> Retargeted:
    """Give the target armature a new action, in which it performs what the source shows.

    Without a map, one is found. The target's former action is kept, and nothing else about either armature changes.
    """
    take = _take_of(source, target)
    playing = Animation(source).action
    character = TargetArmature(target)
    result = core.retarget(take, character.skeleton, bone_map, character.skin())
    action, warnings = character.perform(result.take, f"{playing.name if playing else source.name} on {target.name}")
    return Retargeted(action, result.bone_map, result.warnings + warnings + _share_capture_rate(source, target))


def _share_capture_rate(source: Any, target: Any) -> list[str]:
    """Give the target the source's Capture Rate or, if that would change its other actions, return a warning."""
    if not is_kept(target) or (rate := source.bonesetter.rate) == target.bonesetter.rate:
        return []
    if len(actions_of(target)) > 1:
        return [f"For the new action to export at its true speed, set the Capture Rate of {target.name!r} to {rate:g}."]
    target.bonesetter.rate = rate
    return []


def find_map(source: Any, target: Any) -> BoneMap:
    """Return which bones of the source would drive which of the target, with a sentence for each doubt."""
    take, character = _take_of(source, target), TargetArmature(target)
    return core.find_map(take, character.skeleton, skin=character.skin())


def save_map(path: str | Path, bone_map: BoneMap) -> None:
    """Write a map as JSON, which the command line's --map reads too."""
    write_map(Path(path), bone_map)


def load_map(path: str | Path) -> BoneMap:
    """Return the map that a file holds."""
    return read_map(Path(path))


def _take_of(source: Any, target: Any) -> Take:
    check_armature(source)
    check_armature(target)
    if source == target:
        raise BonesetterError("The source and the target are the same armature.")
    if is_control_rig(source):
        rig = ControlRig(source, None, as_it_is=True, shown=True)
        return Outward(rig.take.skeleton, may_flip=True).of(rig.take)
    return Rig(source, shown=True).take

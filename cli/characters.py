"""A character's file, opened to be given more takes. All else in it is written back as it came."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..clips.root_bones import without_root_bone
from ..clips.root_motion import root_motion
from ..errors import BonesetterError
from ..formats.bvh import rewriting as bvh_rewriting
from ..formats.bvh.export import from_take
from ..formats.gltf import GLTF
from ..formats.nodes.character import RestingCharacter, whole_characters
from ..formats.nodes.performance import performances
from ..formats.nodes.rewriting import NewTake, with_takes
from ..motion import Skeleton, Take
from ..motion.arrays import Array
from . import conversions, interrupts
from .blender import require_blender, silenced
from .documents import BlenderDocument, BvhDocument, NodeDocument
from .reducing import check_reducible

_GLTF_CHARACTERS = (*GLTF, ".vrm")
CHARACTERS = (".bvh", ".blend", ".fbx", *_GLTF_CHARACTERS)
_OF_THE_SOURCE = ("unit", "rate", "armature", "action")


def open_character(path: Path, target: Path, options: Namespace) -> BvhCharacter | NodeCharacter | BlenderCharacter:
    own, wanted = (
        ".glb" if each.suffix.lower() in _GLTF_CHARACTERS else each.suffix.lower() for each in (path, target)
    )
    if target.suffix.lower() in (".vrm", ".vrma") and target.suffix.lower() != path.suffix.lower():
        raise BonesetterError(f"Only a {target.suffix.lower()} character can be written as one: write a .glb.")
    check_reducible(target, options)
    if ".blend" in (own, wanted) or wanted not in (own, ".bvh"):
        require_blender(path)
    options = Namespace(**{key: value for key, value in vars(options).items() if key not in _OF_THE_SOURCE})
    if own == ".bvh":
        return BvhCharacter(path, options)
    return BlenderCharacter(path, options) if own == ".blend" else NodeCharacter(path, options)


def _chosen(sizes: dict[str, int], name: str | None) -> str:
    """Return the armature that is named, or else the only one that has enough bones for a body."""
    bodies = [each for each, size in sizes.items() if size >= 12] or list(sizes)
    listing = ", ".join(map(repr, sizes))
    if not sizes:
        raise BonesetterError("The file has no armature.")
    if name is not None and name not in sizes:
        raise BonesetterError(f"The file has no armature named {name!r}, only {listing}.")
    if name is None and len(bodies) > 1:
        raise BonesetterError(f"The file has several armatures ({listing}): choose one with --onto-armature.")
    return name or bodies[0]


class BvhCharacter:
    """Each kind of character has a `document`, a `body`, a `skin` and `declared` parts, and can `save` new takes."""

    def __init__(self, path: Path, options: Namespace) -> None:
        self.document = BvhDocument(path, options)
        self.body: Take | Skeleton = self.document.file.take()
        self.skin: dict[int, Array] = {}
        self.declared: dict[str, int] = {}

    def save(self, takes: dict[str, Take], target: Path) -> list[str]:
        """Write the file, and return any warnings. A BVH holds one take, so the new one replaces its own."""
        document = self.document
        document.file = bvh_rewriting.with_take(document.file, next(iter(takes.values())))
        document.options = Namespace(**vars(document.options) | {"rate": None})
        document.save(target)
        return [f"{document.source.name}: {warning}" for warning in document.warnings]


class NodeCharacter:
    """FBX, glTF and VRM."""

    def __init__(self, path: Path, options: Namespace) -> None:
        self.document = document = NodeDocument(path, options)
        cast = {each.name: each for each in whole_characters(document.file)}
        self._character = cast[_chosen({name: len(each.bones) for name, each in cast.items()}, options.onto_armature)]
        resting = RestingCharacter(document.file, self._character)
        self.body, self.skin, self.declared = resting.skeleton, resting.skin(), resting.declared_parts()

    def save(self, takes: dict[str, Take], target: Path) -> list[str]:
        document, ending = self.document, target.suffix.lower()
        if ending == ".bvh":
            interrupts.hold()
            from_take(next(iter(takes.values())).transformed(*document.file.upright)).write(target)
            return document.warnings + conversions.dropped(target, document.file.contents(), Counter())
        new = [NewTake(self._character, take, None, name) for name, take in takes.items()]
        own = {clip.name for clip in document.file.clips}
        document.file = with_takes(document.file, new)  # type: ignore[type-var]
        added = [clip.name for clip in document.file.clips if clip.name not in own]
        document.reduction.only = [(self._character.name, name) for name in added]
        if ending in _GLTF_CHARACTERS and document.format != ".fbx":
            conversions.write(document.file, target, document.options, document.reduction)
        else:
            document.cast = performances(document.file)
            document.save(target)
        return document.warnings


class BlenderCharacter:
    def __init__(self, path: Path, options: Namespace) -> None:
        self.document = BlenderDocument(path, options)
        with silenced():
            import bpy

            from ..scene.armature.character import TargetArmature

            armatures: dict[str, Any] = {
                obj.name: obj for obj in bpy.data.objects if obj.type == "ARMATURE" and obj.users_scene
            }
            name = _chosen({name: len(obj.data.bones) for name, obj in armatures.items()}, options.onto_armature)
            self._character = TargetArmature(armatures[name])
        self.body, self.skin, self.declared = self._character.skeleton, self._character.skin(), dict[str, int]()

    def save(self, takes: dict[str, Take], target: Path) -> list[str]:
        """Write the scene with the takes, and return warnings. A take of another rate is keyed between frames."""
        from ..scene.clips.storing import open_clip, store_clip
        from ..scene.fcurves.animation import rate_of, scene_of

        document, armature = self.document, self._character.armature
        scene = scene_of(armature)
        document.reduction.only = []
        for name, take in takes.items():
            frames = scene.frame_start + np.arange(len(take)) * rate_of(scene) / take.rate
            has_new_root = len(take.skeleton) > len(self._character.skeleton)
            take = without_root_bone(take, self._character.skeleton) if has_new_root else take
            with silenced():
                action, warnings = self._character.perform(replace(take, frames=frames), name)
                document.warnings += warnings
                document.reduction.only.append((armature.name, action.name))
                if has_new_root:  # the rig's own root gets the path, or one is added
                    rig, shown = open_clip(armature)
                    store_clip(rig, shown, root_motion(shown), revertible=False)
            scene.frame_end = max(scene.frame_end, int(np.ceil(frames[-1])))
        document.armature = armature
        document.save(target)
        return document.warnings

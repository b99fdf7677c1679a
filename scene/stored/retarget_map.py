"""What the Retarget panel keeps in a scene: the two armatures, and the map between them as rows that can be edited.

Blender reads the annotations here as properties, so this module does without `from __future__ import annotations`.
"""

import zlib
from typing import Any

import bpy
from bpy.props import CollectionProperty, IntProperty, PointerProperty, StringProperty

from ...errors import BonesetterError
from ...retarget import BoneMap, Match
from ...retarget.parts import PARTS
from ..armature.selection import is_armature
from ..fcurves.versions import property_callback

VERSION = 1


class BonesetterMatch(bpy.types.PropertyGroup):
    part: StringProperty(name="Part", description="The part of the body that these two bones are")
    source: StringProperty(name="Source Bone", description="The bone of the source that is this part")
    target: StringProperty(name="Target Bone", description="The bone of the target that is this part")


class BonesetterRetarget(bpy.types.PropertyGroup):
    version: IntProperty(options={"HIDDEN"})
    source: PointerProperty(
        name="Source",
        description="The armature that has the take",
        type=bpy.types.Object,
        poll=property_callback(is_armature),
    )
    target: PointerProperty(
        name="Target",
        description="The character that is to perform it",
        type=bpy.types.Object,
        poll=property_callback(is_armature),
    )
    matches: CollectionProperty(type=BonesetterMatch)
    active: IntProperty(name="Row", description="The chosen row of the map")
    doubts: StringProperty(options={"HIDDEN"})  # one to a line
    skeletons: StringProperty(options={"HIDDEN"})  # what the map was made for; see `_fingerprint`


CLASSES = (BonesetterMatch, BonesetterRetarget)


def store_map(settings: Any, bone_map: BoneMap) -> None:
    """Show a map in the panel. Every part gets a row, so that one which was not found can be filled in."""
    known = {match.part: match for match in bone_map.matches}
    rows = [known.get(part, Match(part, "", "")) for part in PARTS]
    settings.matches.clear()
    for match in rows + [match for match in bone_map.matches if match.part not in PARTS]:
        row = settings.matches.add()
        row.part, row.source, row.target = match
    settings.version, settings.active = VERSION, 0
    settings.doubts, settings.skeletons = "\n".join(bone_map.doubts), _fingerprint(settings)


def has_map(settings: Any) -> bool:
    """Return whether the panel holds a map for its present armatures, or for others with the same bones."""
    return bool(settings.matches) and settings.skeletons == _fingerprint(settings)


def stored_map(settings: Any) -> BoneMap:
    if settings.version > VERSION:
        raise BonesetterError("A later release of Bonesetter made this map: find it again.")
    rows = [(row.part, row.source, row.target) for row in settings.matches if row.source or row.target]
    return BoneMap.from_rows(rows, settings.doubts.splitlines())


def _fingerprint(settings: Any) -> str:
    """Return a checksum of both armatures' deform bones. A map serves every take of a skeleton, with a new root too."""
    armatures = [obj for obj in (settings.source, settings.target) if obj is not None and obj.type == "ARMATURE"]
    names = [[bone.name for bone in obj.data.bones if bone.use_deform] or obj.data.bones.keys() for obj in armatures]
    return str(zlib.crc32(repr(list(map(sorted, names))).encode()))

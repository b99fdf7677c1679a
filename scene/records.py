"""What is kept in a .blend file: `Object.bonesetter`, an armature's faults, contacts, keypoint map and IK edit.

Property names and enum numbers are the stored format. A change to either needs a new VERSION and a migration.
"""

import base64
import json
import zlib
from typing import Any

import bpy
import numpy as np
from bpy.props import (
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ..errors import BonesetterError
from ..repair.fault import Fault
from .animation import Animation, bone_path
from .edits import Original
from .keys import KEY, window
from .showing import show
from .versions import property_callback

VERSION = 1
STATUSES = [
    ("OPEN", "Open", "Not repaired yet", "ERROR", 0),
    ("IGNORED", "Ignored", "Left as it is", "HIDE_ON", 1),
    ("REPAIRED", "Repaired", "Repaired, and can be reverted", "CHECKMARK", 2),
    ("REVIEW", "Needs Review", "Filled, but not believably: look at it", "QUESTION", 3),
]
MENDED = ("REPAIRED", "REVIEW")


def _resized(row: Any, context: Any) -> None:
    if row.fingerprint:
        row.fingerprint = fingerprint(Animation(row.id_data), row)


def _activated(record: Any, context: Any) -> None:
    if 0 <= record.active < len(record.faults):
        show(record.id_data, to_fault(record.faults[record.active]))


class BonesetterBone(bpy.types.PropertyGroup):
    """Only the name, which every property group has."""


class BonesetterFault(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    bones: CollectionProperty(type=BonesetterBone)
    first: FloatProperty(
        name="Start", description="The first bad frame", step=100, precision=1, update=property_callback(_resized)
    )
    last: FloatProperty(
        name="End", description="The last bad frame", step=100, precision=1, update=property_callback(_resized)
    )
    kind: StringProperty()
    severity: FloatProperty(name="Severity", description="About how far the pose is off, in leg lengths", min=0, max=1)
    reason: StringProperty()
    status: EnumProperty(name="Status", items=STATUSES)
    method: StringProperty()
    review: StringProperty()
    estimate: FloatProperty(name="Likely Within", description="Nine such repairs in ten are closer", unit="LENGTH")
    fingerprint: StringProperty()
    originals: StringProperty()
    order: IntProperty()  # of the repairs, so that overlapping ones are reverted last first


class BonesetterContact(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    bone: StringProperty()
    first: FloatProperty(name="Start", description="The frame on which the foot lands", step=100, precision=1)
    last: FloatProperty(name="End", description="The last frame before the foot lifts", step=100, precision=1)


class BonesetterPairing(bpy.types.PropertyGroup):
    keypoint: StringProperty(name="Keypoint", description="The tracked point's name")
    bone: StringProperty(name="Bone", description="The bone whose head is at that point")


class BonesetterIkEdit(bpy.types.PropertyGroup):
    bone: StringProperty()  # empty while no limb is being edited
    first: IntProperty()
    last: IntProperty()
    target: PointerProperty(type=bpy.types.Object)
    pole: PointerProperty(type=bpy.types.Object)
    tail: PointerProperty(type=bpy.types.Object)


class BonesetterRecord(bpy.types.PropertyGroup):
    version: IntProperty()
    faults: CollectionProperty(type=BonesetterFault)
    active: IntProperty(
        name="Fault",
        description="Go to this fault and select its bones",
        default=-1,
        update=property_callback(_activated),
    )
    contacts: CollectionProperty(type=BonesetterContact)
    active_contact: IntProperty(name="Contact", description="The contact that the minus button removes")
    pairings: CollectionProperty(type=BonesetterPairing)
    active_pairing: IntProperty(name="Keypoint", description="Which bone each keypoint belongs to")
    ik: PointerProperty(type=BonesetterIkEdit)
    rate: FloatProperty(
        name="Capture Rate",
        description="Frames a second at which the take was captured. At 0, the scene's rate is used",
        min=0,
        max=10000,
        step=100,
        precision=1,
    )


CLASSES = (BonesetterBone, BonesetterFault, BonesetterContact, BonesetterPairing, BonesetterIkEdit, BonesetterRecord)


def record_of(armature: Any) -> Any:
    if not hasattr(armature, "bonesetter"):
        raise BonesetterError("The fault list needs the add-on: enable it, or call bonesetter.register().")
    if armature.bonesetter.version > VERSION:
        raise BonesetterError("The fault list was saved by a newer Bonesetter: update the add-on to use it.")
    return armature.bonesetter


def of_action(armature: Any, collection: Any) -> dict[int, Any]:
    """The faults or contacts that belong to the armature's present action, by index."""
    action = Animation(armature).action
    return {index: row for index, row in enumerate(collection) if row.action == action}


def add_row(animation: Animation, fault: Fault) -> Any:
    record = record_of(animation.owner)
    record.version = VERSION
    row = record.faults.add()
    row.action, row.first, row.last = animation.action, fault.first, fault.last
    row.kind, row.severity, row.reason = fault.kind, fault.severity, fault.reason
    for name in fault.bones:
        row.bones.add().name = name
    row.fingerprint = fingerprint(animation, row)
    return row


def to_fault(row: Any) -> Fault:
    return Fault(tuple(bone.name for bone in row.bones), row.first, row.last, row.kind, row.severity, row.reason)


def fingerprint(animation: Animation, row: Any) -> str:
    """A checksum of the row's keys, which shows whether they have been edited."""
    first, last = animation.to_action(np.array([row.first, row.last]))
    total = 0
    for path in (bone_path(bone.name) for bone in row.bones):
        for name in ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle"):
            for index in range(4):
                if (key := (f"{path}.{name}", index)) in animation.curves:
                    points = animation.points_of(*key)
                    total = zlib.crc32(points[slice(*window(points[:, 0], first, last))].tobytes(), total)
    return f"{total:08x}"


def pack(originals: list[Original]) -> str:
    """JSON, with each curve's keys as little-endian `KEY` records, deflated, in base64."""
    curves = [vars(o) | {"keys": base64.b64encode(zlib.compress(o.keys.tobytes(), 1)).decode()} for o in originals]
    return json.dumps({"version": VERSION, "curves": curves})


def unpack(text: str) -> list[Original]:
    return [
        Original(**curve | {"keys": np.frombuffer(zlib.decompress(base64.b64decode(curve["keys"])), KEY)})
        for curve in (json.loads(text)["curves"] if text else [])
    ]

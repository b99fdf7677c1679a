"""What is kept in a .blend file: `Object.bonesetter`, with an armature's lists, keypoint map and IK edit.

Property names and enum numbers are the stored format. A change to either needs a new VERSION and a migration.
"""

import zlib
from typing import Any

import bpy
import numpy as np
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)

from ...errors import BonesetterError
from ...finding.fault import Fault
from ..faults.showing import show
from ..fcurves.animation import Animation, bone_path
from ..fcurves.keys import window
from ..fcurves.versions import property_callback
from .renames import follow_renames

VERSION = 2  # it adds only properties, whose defaults are right for what version 1 saved
STATUSES = [
    ("OPEN", "Open", "Not repaired yet", "ERROR", 0),
    ("IGNORED", "Ignored", "Left as it is", "HIDE_ON", 1),
    ("REPAIRED", "Repaired", "Repaired, and can be reverted", "CHECKMARK", 2),
    ("REVIEW", "Needs Review", "Filled, but not believably: look at it", "QUESTION", 3),
    ("SUGGESTED", "Suggested", "Perhaps a fault. Repair All leaves it alone", "INFO", 4),
]
MENDED = ("REPAIRED", "REVIEW")


def _resized(row: Any, context: Any) -> None:
    if row.fingerprint:
        row.fingerprint = fingerprint(Animation(row.id_data), row)


def _contact_edited(row: Any, context: Any) -> None:
    row.edited = True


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
    confidence: FloatProperty(
        name="Confidence", description="How sure the search was that this is a fault", default=1, min=0, max=1
    )
    guess: IntProperty(default=-1)  # which fill it has, from 0 for the likeliest; -1 if there is no other
    status: EnumProperty(name="Status", items=STATUSES)
    method: StringProperty()
    review: StringProperty()
    estimate: FloatProperty(name="Likely Within", description="Nine such repairs in ten are closer", unit="LENGTH")
    fingerprint: StringProperty()
    originals: StringProperty()
    order: IntProperty()  # of the repairs, so that overlapping ones are reverted last first
    on_layer: BoolProperty()  # whether its repair is on the layer, and not in the take
    approved: BoolProperty()  # whether it needed review, and had it


class BonesetterContact(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    bone: StringProperty()
    first: FloatProperty(
        name="Start",
        description="The frame on which the foot lands",
        step=100,
        precision=1,
        update=property_callback(_contact_edited),
    )
    last: FloatProperty(
        name="End",
        description="The last frame before the foot lifts",
        step=100,
        precision=1,
        update=property_callback(_contact_edited),
    )
    edited: BoolProperty(name="Stated", description="Repairs keep the foot down on these frames too")


class BonesetterKeptPose(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    bones: CollectionProperty(type=BonesetterBone)
    frame: FloatProperty()
    order: IntProperty()  # of the last repair before it was marked


class BonesetterNote(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    text: StringProperty()
    tool: StringProperty()  # the operator that mends it


class BonesetterHistory(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    channels: StringProperty()  # JSON: the data path and index of each curve
    curves: StringProperty()  # as a row's originals
    keys_held: IntProperty()
    skipped: BoolProperty()  # whether some curves were too long to keep


class BonesetterPairing(bpy.types.PropertyGroup):
    keypoint: StringProperty(name="Keypoint", description="The tracked point's name")
    bone: StringProperty(name="Bone", description="The bone whose head is at that point")


class BonesetterIkEdit(bpy.types.PropertyGroup):
    bone: StringProperty()  # empty while no limb is being edited
    first: IntProperty()
    last: IntProperty()
    margin: FloatProperty()  # frames outside the range over which the edit fades
    target: PointerProperty(type=bpy.types.Object)
    pole: PointerProperty(type=bpy.types.Object)
    tail: PointerProperty(type=bpy.types.Object)


class BonesetterRecord(bpy.types.PropertyGroup):
    version: IntProperty()
    bone_names: StringProperty()  # as last seen: see `renames`
    faults: CollectionProperty(type=BonesetterFault)
    active: IntProperty(
        name="Fault",
        description="Go to this fault and select its bones",
        default=-1,
        update=property_callback(_activated),
    )
    notes: CollectionProperty(type=BonesetterNote)
    history: CollectionProperty(type=BonesetterHistory)
    size: FloatProperty(name="Body Size", description="The longest way from the hips to a tip, at the last repair")
    floor: PointerProperty(
        name="Floor",
        description="A mesh or an empty to stand on: a plane, a slope or stairs. With none, it is found from the take",
        type=bpy.types.Object,
    )
    on_layer: BoolProperty(
        name="On a Layer", description="Write every change to an NLA layer above the take, which stays untouched"
    )
    kept: CollectionProperty(type=BonesetterKeptPose)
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


CLASSES = (
    BonesetterBone,
    BonesetterFault,
    BonesetterContact,
    BonesetterKeptPose,
    BonesetterNote,
    BonesetterHistory,
    BonesetterPairing,
    BonesetterIkEdit,
    BonesetterRecord,
)


def record_of(armature: Any) -> Any:
    if not hasattr(armature, "bonesetter"):
        raise BonesetterError("The fault list needs the add-on: enable it, or call bonesetter.register().")
    if armature.bonesetter.version > VERSION:
        raise BonesetterError("The fault list was saved by a newer Bonesetter: update the add-on to use it.")
    return armature.bonesetter


def of_action(armature: Any, collection: Any) -> dict[int, Any]:
    """The faults, kept poses or contacts that belong to the armature's present action, by index."""
    follow_renames(armature)
    action = Animation(armature).action
    return {index: row for index, row in enumerate(collection) if row.action == action}


def add_row(animation: Animation, fault: Fault) -> Any:
    record = record_of(animation.owner)
    record.version = VERSION
    row = record.faults.add()
    row.action, row.status = animation.action, "SUGGESTED" if fault.suggested else "OPEN"
    row.kind, row.severity, row.reason, row.confidence = fault.kind, fault.severity, fault.reason, fault.confidence
    set_extent(animation, row, fault)
    follow_renames(animation.owner)
    return row


def set_extent(animation: Animation, row: Any, fault: Fault) -> None:
    """Give a row a fault's bones and frames, and take its keys as they are now for unedited."""
    row.fingerprint = ""
    row.first, row.last = fault.first, fault.last
    row.bones.clear()
    for name in fault.bones:
        row.bones.add().name = name
    row.fingerprint = fingerprint(animation, row)


def to_fault(row: Any) -> Fault:
    facts = row.first, row.last, row.kind, row.severity, row.reason
    return Fault(tuple(bone.name for bone in row.bones), *facts, (), row.confidence, row.status == "SUGGESTED")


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

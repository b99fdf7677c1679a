"""What is kept in a .blend file: `Object.bonesetter`, with an armature's lists, keypoint map and IK edit.

Property names and enum numbers are the stored format. A change to either needs a new VERSION and a migration.
"""

from typing import Any

import bpy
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
from ..fcurves.animation import Animation
from ..fcurves.versions import property_callback
from . import clip_record
from .renames import follow_renames
from .rows import MENDED, STATUSES, copy_details, revise, set_extent, stamp, to_fault

__all__ = ["CLASSES", "MENDED", "STATUSES", "VERSION", "add_row", "listed_rows", "of_action", "record_of"]

# Of an armature's record and of the markers' alike. Each version only adds properties, but up to 2 the keys for Revert
# were stored in other ways, which `upgrading` reads.
VERSION = 3


def row_changed(row: Any, context: Any) -> None:
    revise(record_of(row.id_data))


def _resized(row: Any, context: Any) -> None:
    row_changed(row, context)
    if row.fingerprint:
        row.resized = True
        stamp([row])


def _contact_edited(row: Any, context: Any) -> None:
    row.edited = True


def _activated(record: Any, context: Any) -> None:
    if 0 <= record.active < len(record.faults):
        show(record.id_data, to_fault(record.faults[record.active]))


class BonesetterBone(bpy.types.PropertyGroup):
    """Only the name, which every property group has."""


class FaultRow:
    """What a row of bones and a row of markers both have."""

    kind: StringProperty()
    severity: FloatProperty(name="Severity", description="About how far the pose is off, in body sizes", min=0)
    reason: StringProperty()
    confidence: FloatProperty(
        name="Confidence", description="How sure the search was that this is a fault", default=1, min=0, max=1
    )
    status: EnumProperty(name="Status", items=STATUSES, update=property_callback(row_changed))
    method: StringProperty()
    review: StringProperty()  # why its repair needs review or, on a row with none, why that is so
    estimate: FloatProperty(name="Likely Within", description="Nine such repairs in ten are closer", unit="LENGTH")
    order: IntProperty()  # of its last repair, among the list's
    uid: StringProperty(options={"HIDDEN"})  # what its steps in the journal are known by, while it is repaired
    approved: BoolProperty()  # whether it needed review, and had it


class BonesetterFault(FaultRow, bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action)
    bones: CollectionProperty(type=BonesetterBone)
    first: FloatProperty(
        name="Start", description="The first bad frame", step=100, precision=1, update=property_callback(_resized)
    )
    last: FloatProperty(
        name="End", description="The last bad frame", step=100, precision=1, update=property_callback(_resized)
    )
    guess: IntProperty(default=-1)  # which fill it has, from 0 for the likeliest; -1 if there is no other
    fingerprint: StringProperty()  # of its keys, as the search or the repair left them
    resized: BoolProperty(options={"HIDDEN"})  # whether the user has set its Start or End
    originals: StringProperty()  # JSON: its extent as it was found and, up to version 2, the keys that were replaced
    first_order: IntProperty(options={"HIDDEN"})  # as `order`, before any Repair Again
    on_layer: BoolProperty()  # whether its repair is on the layer, and not in the take
    instead_of: StringProperty(options={"HIDDEN"})  # JSON: the fault whose other side this is, if it is one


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
    """A step of the `journal`. Up to version 2, the curves as they were before a tool first changed them."""

    action: PointerProperty(type=bpy.types.Action)
    is_step: BoolProperty(options={"HIDDEN"})
    role: StringProperty(options={"HIDDEN"})
    row: StringProperty(options={"HIDDEN"})  # the `uid` of the row whose repair it is; empty for a tool
    on_layer: BoolProperty(options={"HIDDEN"})
    copy: PointerProperty(type=bpy.types.Action, options={"HIDDEN"})  # the Before copy that it is the baseline of
    channels: StringProperty()
    curves: StringProperty()
    keys_held: IntProperty()
    skipped: BoolProperty()  # whether the change was too large to keep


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
    clip: PointerProperty(type=clip_record.BonesetterClip, options={"HIDDEN"})
    revision: IntProperty(options={"HIDDEN"})  # another number whenever a row changes: see `overview`
    bone_names: StringProperty()  # as last seen: see `renames`
    faults: CollectionProperty(type=BonesetterFault)
    active: IntProperty(
        name="Fault",
        description="Go to this fault and select its bones",
        default=-1,
        update=property_callback(_activated),
    )
    preview: BoolProperty(
        name="Preview", description="Show the chosen row's repair as a blue ghost, before any key is changed"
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
    *clip_record.CLASSES,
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


def record_of(subject: Any) -> Any:
    """Return what is stored on an object or, for a scene, its list of marker faults."""
    name = "bonesetter_markers" if isinstance(subject, bpy.types.Scene) else "bonesetter"
    if not hasattr(subject, name):
        raise BonesetterError("The fault list needs the add-on: enable it, or call bonesetter.register().")
    if (record := getattr(subject, name)).version > VERSION:
        raise BonesetterError("The fault list was saved by a newer Bonesetter: update the add-on to use it.")
    return record


def listed_rows(subject: Any) -> dict[int, Any]:
    """Return the fault rows of an armature's present action, or of a scene's markers, by index."""
    faults = record_of(subject).faults
    return dict(enumerate(faults)) if isinstance(subject, bpy.types.Scene) else of_action(subject, faults)


def of_action(armature: Any, collection: Any) -> dict[int, Any]:
    """Return the faults, kept poses or contacts that belong to the armature's present action, by index."""
    follow_renames(armature)
    action = Animation(armature).action
    return {index: row for index, row in enumerate(collection) if row.action == action}


def add_row(animation: Animation, fault: Fault) -> Any:
    """List a fault of an armature, and return its row."""
    record = record_of(animation.owner)
    record.version = VERSION
    row = record.faults.add()
    row.action = animation.action
    copy_details(row, fault)
    set_extent(row, fault)
    stamp([row], lambda _: animation)
    follow_renames(animation.owner)
    return row

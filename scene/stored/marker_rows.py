"""What is kept in a .blend file of marker empties: `Scene.bonesetter_markers`, their faults and what repairs replaced.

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
from ..fcurves.versions import property_callback
from .records import STATUSES

VERSION = 1


def _activated(record: Any, context: Any) -> None:
    if 0 <= record.active < len(record.faults):
        row = record.faults[record.active]
        record.id_data.frame_set((row.first + row.last) // 2)
        # The selection stays, as it says which markers the next search or fit is of.
        if (empty := row.markers[0].empty) is not None and empty.name in context.view_layer.objects:
            context.view_layer.objects.active = empty


class BonesetterMarker(bpy.types.PropertyGroup):
    empty: PointerProperty(type=bpy.types.Object)
    originals: StringProperty()  # the keys that the row's repair replaced
    fingerprint: StringProperty()  # of the keys as the search or the repair left them


class BonesetterMarkerFault(bpy.types.PropertyGroup):
    markers: CollectionProperty(type=BonesetterMarker)
    first: IntProperty()
    last: IntProperty()
    kind: StringProperty()
    severity: FloatProperty()
    reason: StringProperty()
    status: EnumProperty(name="Status", items=STATUSES)
    method: StringProperty()
    review: StringProperty()
    estimate: FloatProperty(unit="LENGTH")
    order: IntProperty()  # of the repairs, so that overlapping ones are reverted last first


class BonesetterMarkers(bpy.types.PropertyGroup):
    version: IntProperty()
    faults: CollectionProperty(type=BonesetterMarkerFault)
    active: IntProperty(name="Fault", description="Go to this fault", default=-1, update=property_callback(_activated))
    stabilize: BoolProperty(
        name="Stabilize", description="Solve the motion over time, for the points of a camera or depth tracker"
    )


CLASSES = (BonesetterMarker, BonesetterMarkerFault, BonesetterMarkers)


def record_of(scene: Any) -> Any:
    if not hasattr(scene, "bonesetter_markers"):
        raise BonesetterError("The fault list needs the add-on: enable it, or call bonesetter.register().")
    if scene.bonesetter_markers.version > VERSION:
        raise BonesetterError("The fault list was saved by a newer Bonesetter: update the add-on to use it.")
    return scene.bonesetter_markers

"""What is kept in a .blend file of marker empties: `Scene.bonesetter_markers`, the list of their faults.

Property names and enum numbers are the stored format. A change to either needs a new `records.VERSION` and a migration.
"""

from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, IntProperty, PointerProperty, StringProperty

from ..fcurves.versions import property_callback
from .records import FaultRow, row_changed


def _activated(record: Any, context: Any) -> None:
    if 0 <= record.active < len(record.faults):
        row = record.faults[record.active]
        record.id_data.frame_set((row.first + row.last) // 2)
        # The selection stays, as it says which markers the next search or fit is of.
        if (empty := row.markers[0].empty) is not None and empty.name in context.view_layer.objects:
            context.view_layer.objects.active = empty


class BonesetterMarker(bpy.types.PropertyGroup):
    empty: PointerProperty(type=bpy.types.Object)
    action: PointerProperty(type=bpy.types.Action)  # the one that was repaired
    originals: StringProperty()  # in version 1, the keys that the row's repair replaced
    fingerprint: StringProperty()  # of the keys as the search or the repair left them


class BonesetterMarkerFault(FaultRow, bpy.types.PropertyGroup):
    markers: CollectionProperty(type=BonesetterMarker)
    first: IntProperty(name="Start", description="The first bad frame", update=property_callback(row_changed))
    last: IntProperty(name="End", description="The last bad frame", update=property_callback(row_changed))


class BonesetterMarkers(bpy.types.PropertyGroup):
    version: IntProperty()
    revision: IntProperty(options={"HIDDEN"})
    faults: CollectionProperty(type=BonesetterMarkerFault)
    active: IntProperty(name="Fault", description="Go to this fault", default=-1, update=property_callback(_activated))
    stabilize: BoolProperty(
        name="Stabilize", description="Solve the motion over time, for the points of a camera or depth tracker"
    )


CLASSES = (BonesetterMarker, BonesetterMarkerFault, BonesetterMarkers)

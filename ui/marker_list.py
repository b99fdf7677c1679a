"""The faults of marker empties, as a list in the Keypoints panel."""

from __future__ import annotations

from collections import Counter
from typing import Any

import bpy

from ..keypoints.repair.mending import NOT_REPAIRED
from ..scene.faults.marker_faults import to_fault
from ..scene.stored.records import MENDED, STATUSES
from .text import paragraph

_ICONS = {status[0]: status[3] for status in STATUSES}
_WORDS = {"REVIEW": "to review"}


class BONESETTER_UL_marker_faults(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any) -> None:
        fault, split = to_fault(item), layout.split(factor=0.42)
        split.active = item.status not in ("IGNORED", "SUGGESTED")
        split.label(text=fault.frames().replace(" to ", "-"), icon=_ICONS[item.status])
        name = fault.bones[0].rpartition(":")[2] + f" +{len(fault.bones) - 1}" * (len(fault.bones) > 1)
        split.label(text=f"{fault.kind.title()}: {name}", translate=False)

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        """In time order. The search is for a kind, a status or a marker's name."""
        rows, search = list(data.faults), self.filter_name.lower()
        texts = (" ".join([row.kind, row.status, *to_fault(row).bones]).lower() if search else "" for row in rows)
        places = {index: place for place, index in enumerate(sorted(range(len(rows)), key=lambda n: rows[n].first))}
        return [self.bitflag_filter_item * (search in text) for text in texts], [places[n] for n in range(len(rows))]


def draw_marker_faults(context: Any, layout: Any) -> None:
    record, buttons = context.scene.bonesetter_markers, layout.row(align=True)
    buttons.operator("bonesetter.find_marker_faults", icon="VIEWZOOM")
    buttons.operator("bonesetter.repair_marker_faults", icon="CON_KINEMATIC")
    if not len(record.faults):
        return
    layout.template_list("BONESETTER_UL_marker_faults", "", record, "faults", record, "active", rows=4)
    tally = Counter(row.status for row in record.faults)
    paragraph(context, layout, ", ".join(f"{n} {_WORDS.get(status, status.lower())}" for status, n in tally.items()))
    if 0 <= record.active < len(record.faults):
        _draw_details(context, layout.box(), record.faults[record.active])


def _draw_details(context: Any, box: Any, row: Any) -> None:
    paragraph(context, box, f"{to_fault(row).subject()}: {row.reason}")
    if row.status == "SUGGESTED":
        paragraph(context, box, "Only a suggestion: Repair All leaves it alone.", "INFO")
    buttons = box.row(align=True)
    if row.status not in MENDED:
        buttons.operator("bonesetter.repair_marker_fault", icon="CON_KINEMATIC")
        buttons.operator("bonesetter.ignore_marker_fault", icon="HIDE_ON", depress=row.status == "IGNORED")
        return
    buttons.operator("bonesetter.revert_marker_fault", icon="LOOP_BACK")
    if row.method != NOT_REPAIRED:
        units = context.scene.unit_settings
        within = bpy.utils.units.to_string(units.system, "LENGTH", row.estimate * units.scale_length, precision=2)
        estimate = f" Likely within {within.strip()}." * bool(row.estimate)
        paragraph(context, box, f"{row.method.capitalize()}.{estimate}", "CHECKMARK")
    if row.review:
        paragraph(context, box, f"Needs review: {row.review}.", "QUESTION")

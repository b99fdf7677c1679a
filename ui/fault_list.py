"""The list of faults, and the details of the chosen one."""

from functools import partial
from typing import Any

import bpy
from bpy.props import EnumProperty

from ..repair.one_fault import NOT_REPAIRED
from ..scene import review
from ..scene.fcurves.animation import Animation
from ..scene.stored import kept_poses
from ..scene.stored.records import MENDED, STATUSES, fingerprint, to_fault
from ..wording import percent
from . import cache
from .text import paragraph, width

_ICONS = {status[0]: status[3] for status in STATUSES}
_ORDERS = {
    "TIME": lambda row: row.first,
    "SEVERITY": lambda row: -row.severity,
    "BONE": lambda row: row.bones[0].name.lower(),
    "KIND": lambda row: row.kind,
}


class BONESETTER_UL_faults(bpy.types.UIList):
    order: EnumProperty(
        name="Sort By",
        description="The order of the list",
        items=[(key, key.title(), f"Sort the faults by {key.lower()}") for key in _ORDERS],
    )
    shown: EnumProperty(
        name="Show",
        description="Which faults the list shows",
        items=[("ALL", "All", "Show every fault"), *(status[:3] for status in STATUSES)],
    )

    def draw_item(self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any) -> None:
        fault, edited = to_fault(item), is_edited(data.id_data, item)
        needed = 44 + 14 * len(str(context.scene.frame_end))  # pixels for the icon and two frame numbers
        split = layout.split(factor=min(needed / max(width(context) - 85, 1), 0.6))
        split.active = item.status not in ("IGNORED", "SUGGESTED")
        split.label(text=fault.frames().replace(" to ", "-"), icon="GREASEPENCIL" if edited else _ICONS[item.status])
        more = f" +{len(fault.bones) - 1}" if len(fault.bones) > 1 else ""
        split.label(text=f"{fault.kind.title()}: {fault.bones[0]}{more}", translate=False)

    def draw_filter(self, context: Any, layout: Any) -> None:
        layout.prop(self, "filter_name", text="", icon="VIEWZOOM")
        row = layout.row(align=True)
        row.prop(self, "shown", text="")
        row.prop(self, "order", text="", icon="SORTSIZE")
        row.prop(self, "use_filter_sort_reverse", text="", icon="SORT_DESC")

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        visible, places = arrange(data.id_data, self.filter_name, self.shown, self.order)
        return [self.bitflag_filter_item * flag for flag in visible], places


def arrange(armature: Any, search: str, shown: str, order: str) -> tuple[list[bool], list[int]]:
    """For each row, whether it shows and where. `search` is looked for in its kind and its bones' names."""
    rows, present, search = list(armature.bonesetter.faults), review.rows(armature), search.lower()

    def matches(row: Any) -> bool:
        return not search or search in row.kind or any(search in bone.name.lower() for bone in row.bones)

    visible = [index in present and shown in ("ALL", row.status) and matches(row) for index, row in enumerate(rows)]
    places = [0] * len(rows)
    for place, index in enumerate(sorted(range(len(rows)), key=lambda index: _ORDERS[order](rows[index]))):
        places[index] = place
    return visible, places


def is_edited(armature: Any, row: Any) -> bool:
    key = ("edited", armature.name, path := row.path_from_id(), row.fingerprint)
    return bool(cache.get(key, partial(_is_edited, armature.name, int(path.rpartition("[")[2][:-1]))))


def _is_edited(name: str, index: int) -> bool:
    armature = bpy.data.objects[name]
    row = armature.bonesetter.faults[index]
    return bool(row.fingerprint != fingerprint(Animation(armature), row))


def draw_details(context: Any, layout: Any, armature: Any, row: Any) -> None:
    box, mended = layout.box(), row.status in MENDED
    sure = "" if row.kind == "manual" else f" Severity {row.severity:.2f}, {percent(row.confidence)} sure."
    paragraph(context, box, f"{to_fault(row).subject()}: {row.reason}{sure}")
    if row.status == "SUGGESTED":
        paragraph(context, box, "Only a suggestion: Repair All leaves it alone.", "INFO")
    if is_edited(armature, row):
        paragraph(context, box, f"The keys were edited after the {'repair' if mended else 'search'}.", "GREASEPENCIL")
    frames = box.row(align=True)
    frames.enabled = not mended
    frames.prop(row, "first")
    frames.prop(row, "last")
    buttons = box.row(align=True)
    if not mended:
        buttons.operator("bonesetter.repair_fault", icon="CON_KINEMATIC")
        buttons.operator("bonesetter.ignore_fault", icon="HIDE_ON", depress=row.status == "IGNORED")
        return
    buttons.operator("bonesetter.revert_fault", icon="LOOP_BACK")
    if any(
        row.first <= mark.frame <= row.last and mark.order >= row.order for mark in kept_poses.rows(armature).values()
    ):
        buttons.operator("bonesetter.repair_again", icon="CON_KINEMATIC")
    if row.guess >= 0:
        box.operator(
            "bonesetter.another_guess", text=f"Another Guess ({row.guess + 1} of {review.GUESSES})", icon="FILE_REFRESH"
        )
    units = context.scene.unit_settings
    within = bpy.utils.units.to_string(units.system, "LENGTH", row.estimate * units.scale_length, precision=2)
    if row.method != NOT_REPAIRED:
        paragraph(
            context, box, f"{row.method[:1].upper()}{row.method[1:]}. Likely within {within.strip()}.", "CHECKMARK"
        )
    if row.review:
        paragraph(context, box, f"Needs review: {row.review}.", "QUESTION")

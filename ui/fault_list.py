"""The list of faults, of an armature's bones or of a scene's markers. `subject` is that armature or scene."""

import os
import re
from typing import Any

import bpy

from ..finding.fault import WHOLE_BODY_KINDS, Fault
from ..operators.filtering import shown_rows
from ..scene.stored.overview import overview_of
from ..scene.stored.records import record_of
from ..scene.stored.rows import STATUSES, to_fault
from .fault_details import draw_details, is_edited, operator_for
from .text import paragraph, width

_ICONS = {status[0]: status[3] for status in STATUSES}
_TALLIED = {
    "OPEN": "open",
    "REPAIRED": "repaired",
    "REVIEW": "to review",
    "SUGGESTED": "suggested",
    "IGNORED": "ignored",
}
_WHOLE_BODY_SHARE = 1 / 3  # of the skeleton's bones, for a shaky row
_FEWEST_FOR_PREFIX = 9  # bones: fewer may share the start of their names by chance
_WIDE = 340  # pixels of sidebar from which a row shows its last frame too


class BONESETTER_UL_faults(bpy.types.UIList):
    def draw_item(
        self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any, index: Any = 0
    ) -> None:
        subject, pixels = data.id_data, width(context)
        overview = overview_of(subject)
        fault, longest = overview.faults.get(index) or to_fault(item), len(f"{overview.last_frame:.0f}")
        if pixels > _WIDE:
            frames, letters = fault.frames().replace(" to ", "-"), 2 * longest + 1
        else:
            frames, letters = f"{item.first:.0f}", longest
        split = layout.split(factor=min((30 + 7 * letters) / max(pixels - 85, 1), 0.6))
        split.active = item.status not in ("IGNORED", "SUGGESTED")
        split.label(text=frames, icon="GREASEPENCIL" if is_edited(subject, index) else _ICONS[item.status])
        if (title := overview.derived.get(index)) is None:
            title = overview.derived[index] = f"{_title(subject, fault)} {fault.kind}"
        split.label(text=title, translate=False)

    def draw_filter(self, context: Any, layout: Any) -> None:
        settings = context.scene.bonesetter
        layout.prop(settings, "filter_text", text="", icon="VIEWZOOM")
        row = layout.row(align=True)
        row.prop(settings, "filter_status", text="")
        row.prop(settings, "order", text="", icon="SORTSIZE")
        row = layout.row(align=True)
        name = "bonesetter.shown_marker_faults" if self.list_id == "markers" else "bonesetter.shown_faults"
        for verb in ("REPAIR", "IGNORE", "REVERT"):
            row.operator(name, text=verb.title()).verb = verb

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        settings, derived = context.scene.bonesetter, overview_of(data.id_data).derived
        key = (settings.filter_text, settings.filter_status, settings.order)
        if derived.get("filter") != key:
            shown, every = dict.fromkeys(shown_rows(data.id_data, settings)), range(len(data.faults))
            order = [*shown, *(index for index in every if index not in shown)]
            flags = [self.bitflag_filter_item if index in shown else 0 for index in every]
            derived["filter"], derived["filtered"] = key, (flags, sorted(every, key=order.__getitem__))
        return derived["filtered"]


def draw_faults(context: Any, layout: Any, subject: Any) -> None:
    """Draw the list, its tally and buttons, and the details of the chosen row."""
    record, overview, of_markers = record_of(subject), overview_of(subject), isinstance(subject, bpy.types.Scene)
    list_id, height = "markers" if of_markers else "", 5 if overview.faults else 2
    layout.template_list("BONESETTER_UL_faults", list_id, record, "faults", record, "active", rows=height)
    counts = [f"{overview.tally[status]} {word}" for status, word in _TALLIED.items() if status in overview.tally]
    if counts:
        paragraph(context, layout, ", ".join(counts))
    footer = layout.row(align=True)
    footer.label(text="" if counts else "No faults listed")
    if not of_markers:
        if counts:
            footer.operator("bonesetter.previous_fault", text="", icon="TRIA_UP")
            footer.operator("bonesetter.next_fault", text="", icon="TRIA_DOWN")
            footer.operator("bonesetter.play_fault", text="", icon="PLAY")
        footer.operator("bonesetter.add_fault", text="", icon="ADD")
    footer.operator(operator_for("remove", subject), text="", icon="REMOVE")
    if record.active in overview.faults:
        draw_details(context, layout.box(), subject, record.faults[record.active])


def draw_marker_faults(context: Any, layout: Any) -> None:
    buttons = layout.row(align=True)
    buttons.operator("bonesetter.find_marker_faults", icon="VIEWZOOM")
    buttons.operator("bonesetter.repair_marker_faults", icon="CON_KINEMATIC")
    if len(context.scene.bonesetter_markers.faults):
        draw_faults(context, layout, context.scene)


def short(armature: Any, name: str) -> str:
    """Return a bone's name without what an exporter puts before every one, such as a namespace."""
    names = armature.data.bones.keys()
    prefix = re.match(r".*[:|_ .-]", os.path.commonprefix([*names[1::5], name]))  # noqa: RUF071
    if prefix and len(names) >= _FEWEST_FOR_PREFIX:
        name = name[prefix.end() :] or name
    return _without_namespace(name)


def _title(subject: Any, fault: Fault) -> str:
    """Return a fault's bones or markers in a word or two."""
    more = f" +{len(fault.bones) - 1}" if len(fault.bones) > 1 else ""
    if isinstance(subject, bpy.types.Scene):
        return _without_namespace(fault.bones[0]) + more
    most_shake = fault.kind == "shaky" and len(fault.bones) > _WHOLE_BODY_SHARE * len(subject.data.bones)
    return "Body" if more and (fault.kind in WHOLE_BODY_KINDS or most_shake) else short(subject, fault.bones[0]) + more


def _without_namespace(name: str) -> str:
    return re.sub(r"^.*[:|](?=.)", "", name)

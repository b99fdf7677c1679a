"""The list of faults, and the details of the chosen one."""

import os
import re
from functools import partial
from typing import Any

import bpy

from ..common.wording import percent, share_of_body
from ..operators.filtering import shown_rows
from ..repair.one_fault import NOT_REPAIRED
from ..scene import review
from ..scene.fcurves.animation import Animation
from ..scene.stored import kept_poses
from ..scene.stored.records import MENDED, STATUSES, fingerprint, to_fault
from . import cache
from .text import paragraph, width

_ICONS = {status[0]: status[3] for status in STATUSES}
_LIFELIKE = (0.3, 3.0)  # metres: a body of another size is taken to be in an unknown unit


class BONESETTER_UL_faults(bpy.types.UIList):
    def draw_item(self, context: Any, layout: Any, data: Any, item: Any, icon: Any, owner: Any, active: Any) -> None:
        edited, wide = is_edited(data.id_data, item), width(context) > 340
        frames = to_fault(item).frames().replace(" to ", "-") if wide else f"{item.first:.0f}"
        needed = (
            30 + 7 * len(str(context.scene.frame_end)) * (1 + wide) + 7 * wide
        )  # pixels for the icon and the frames
        split = layout.split(factor=min(needed / max(width(context) - 85, 1), 0.6))
        split.active = item.status not in ("IGNORED", "SUGGESTED")
        split.label(text=frames, icon="GREASEPENCIL" if edited else _ICONS[item.status])
        more = f" +{len(item.bones) - 1}" if len(item.bones) > 1 else ""
        bones = (
            "Body"
            if item.kind in ("dropout", "shaky", "rest") and len(item.bones) > 8
            else short(data.id_data, item.bones[0].name) + more
        )
        split.label(text=f"{bones} {item.kind}", translate=False)

    def draw_filter(self, context: Any, layout: Any) -> None:
        settings = context.scene.bonesetter
        layout.prop(settings, "filter_text", text="", icon="VIEWZOOM")
        row = layout.row(align=True)
        row.prop(settings, "filter_status", text="")
        row.prop(settings, "order", text="", icon="SORTSIZE")
        row = layout.row(align=True)
        for verb in ("REPAIR", "IGNORE", "REVERT"):
            row.operator("bonesetter.shown_faults", text=verb.title()).verb = verb

    def filter_items(self, context: Any, data: Any, property: Any) -> Any:
        shown = dict.fromkeys(shown_rows(data.id_data, context.scene.bonesetter))
        order = [*shown, *(index for index in range(len(data.faults)) if index not in shown)]
        places = sorted(range(len(order)), key=order.__getitem__)
        return [self.bitflag_filter_item * (index in shown) for index in range(len(order))], places


def short(armature: Any, name: str) -> str:
    """Without what an exporter puts before every bone's name, such as a namespace."""
    shared = re.match(r".*[:|_ .-]|", os.path.commonprefix([*armature.data.bones.keys()[1::5], name]))  # noqa: RUF071
    return re.sub(r"^.*[:|](?=.)", "", name[shared.end() if shared and len(armature.data.bones) > 8 else 0 :] or name)


def likely_within(context: Any, armature: Any, estimate: float) -> str:
    units, size = context.scene.unit_settings, armature.bonesetter.size or max(armature.dimensions) * 0.7
    if units.system == "NONE" or not _LIFELIKE[0] < size * units.scale_length < _LIFELIKE[1]:
        return share_of_body(estimate / (size or 1))
    return str(bpy.utils.units.to_string(units.system, "LENGTH", estimate * units.scale_length, precision=2)).strip()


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
    within = likely_within(context, armature, row.estimate)
    if row.method != NOT_REPAIRED:
        paragraph(context, box, f"{row.method[:1].upper()}{row.method[1:]}. Likely within {within}.", "CHECKMARK")
    if row.status == "REVIEW":
        paragraph(context, box, f"Needs review: {row.review}.", "QUESTION")
        box.operator("bonesetter.approve_fault", icon="CHECKMARK")

"""The box under a fault list, with what there is to say of the chosen row and what can be done to it."""

from __future__ import annotations

from functools import partial
from typing import Any

import bpy

from ..common.wording import percent, share_of_body
from ..repair.one_fault import NOT_REPAIRED
from ..scene import review
from ..scene.faults.switching_sides import has_other_side
from ..scene.stored import kept_poses
from ..scene.stored.records import record_of
from ..scene.stored.rows import MENDED, edited, is_of_markers, to_fault
from . import cache
from .text import paragraph

_LIFELIKE = (0.3, 3.0)  # metres: a body of another size is taken to be in an unknown unit


def draw_details(context: Any, box: Any, subject: Any, row: Any) -> None:
    is_mended = row.status in MENDED
    sure = "" if row.kind == "manual" else f" Severity {row.severity:.2f}, {percent(row.confidence)} sure."
    paragraph(context, box, f"{to_fault(row).subject()}: {row.reason}{sure}")
    if row.status == "SUGGESTED":
        paragraph(context, box, f"Only a suggestion: {row.review or 'Repair All leaves it alone'}.", "INFO")
    elif row.status == "OPEN" and row.review:
        paragraph(context, box, f"Open again: {row.review}.", "INFO")
    if is_edited(subject, record_of(subject).active):
        paragraph(
            context, box, f"The keys were edited after the {'repair' if is_mended else 'search'}.", "GREASEPENCIL"
        )
    frames = box.row(align=True)
    frames.enabled = not is_mended and not is_of_markers(row)
    frames.prop(row, "first")
    frames.prop(row, "last")
    if is_mended:
        _draw_repair(context, box, subject, row)
    else:
        _draw_choices(box, subject, row)
    if not is_of_markers(row) and has_other_side(row):
        text = "Other Side Is the Good One"
        box.operator("bonesetter.other_side", text=text, icon="ARROW_LEFTRIGHT", depress=bool(row.instead_of))


def _draw_choices(box: Any, subject: Any, row: Any) -> None:
    buttons = box.row(align=True)
    buttons.operator(operator_for("repair", subject), icon="CON_KINEMATIC")
    buttons.operator(operator_for("ignore", subject), icon="HIDE_ON", depress=row.status == "IGNORED")
    if not is_of_markers(row):
        buttons.prop(subject.bonesetter, "preview", text="", icon="GHOST_ENABLED")


def operator_for(verb: str, subject: Any) -> str:
    """Return the name of the operator that does this to a row of an armature's list, or of a scene's."""
    return f"bonesetter.{verb}_marker_fault" if isinstance(subject, bpy.types.Scene) else f"bonesetter.{verb}_fault"


def likely_within(context: Any, subject: Any, estimate: float) -> str:
    """Return an estimate in the scene's unit or, where a body would be of no likely size in that, as a share of it."""
    units = context.scene.unit_settings
    if not isinstance(subject, bpy.types.Scene):
        size = subject.bonesetter.size or max(subject.dimensions) * 0.7
        if units.system == "NONE" or not _LIFELIKE[0] < size * units.scale_length < _LIFELIKE[1]:
            return share_of_body(estimate / (size or 1))
    return str(bpy.utils.units.to_string(units.system, "LENGTH", estimate * units.scale_length, precision=2)).strip()


def is_edited(subject: Any, index: int) -> bool:
    """Return whether a row's keys were edited since it was found or repaired, as far as is known yet."""
    collection = "scenes" if isinstance(subject, bpy.types.Scene) else "objects"
    key = ("edited", collection, subject.name, index, record_of(subject).revision)
    return bool(cache.get(key, partial(_is_edited, collection, subject.name, index)))


def _is_edited(collection: str, name: str, index: int) -> bool:
    return bool(edited({index: record_of(getattr(bpy.data, collection)[name]).faults[index]}))


def _draw_repair(context: Any, box: Any, subject: Any, row: Any) -> None:
    buttons = box.row(align=True)
    buttons.operator(operator_for("revert", subject), icon="LOOP_BACK")
    if not is_of_markers(row):
        _draw_other_repairs(box, buttons, subject, row)
    if row.method != NOT_REPAIRED:
        within = f" Likely within {likely_within(context, subject, row.estimate)}." if row.estimate else ""
        paragraph(context, box, f"{row.method[:1].upper()}{row.method[1:]}.{within}", "CHECKMARK")
    if row.status == "REVIEW":
        paragraph(context, box, f"Needs review: {row.review}.", "QUESTION")
        box.operator(operator_for("approve", subject), icon="CHECKMARK")


def _draw_other_repairs(box: Any, buttons: Any, armature: Any, row: Any) -> None:
    buttons.operator_menu_enum("bonesetter.revert_part", "part", text="In Part")
    marks = kept_poses.rows(armature).values() if len(armature.bonesetter.kept) else []
    if any(row.first <= mark.frame <= row.last and mark.order >= row.order for mark in marks):
        box.operator("bonesetter.repair_again", icon="CON_KINEMATIC")
    if row.guess >= 0:
        text = f"Another Guess ({row.guess + 1} of {review.GUESSES})"
        box.operator("bonesetter.another_guess", text=text, icon="FILE_REFRESH")

"""The notes that the panel shows on an armature's take. They are worked out again when a tool may have mended one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...analysis.way_up import Z_UP
from ...finding.notes import take_notes
from ...motion import Take
from ..armature.reading import Rig
from ..rigs.reading import open_rig
from ..stored import journal
from ..stored.records import VERSION, of_action, record_of


def take_in_scene(rig: Rig) -> Take:
    """Return the rig's take, with the scene's way up."""
    return replace(rig.take, up=Z_UP)


def list_notes(rig: Rig) -> None:
    """Replace the listed notes with those on the rig's take."""
    record = record_of(rig.armature)
    for index in reversed(of_action(rig.armature, record.notes)):
        record.notes.remove(index)
    for note in take_notes(take_in_scene(rig)):
        record.version = VERSION
        listed = record.notes.add()
        listed.action, listed.text, listed.tool = rig.animation.action, note.text, note.tool


def update_notes(armature: Any) -> None:
    """Bring the notes up to date after a change. If none is listed, the take is not read again."""
    if journal.is_kept(armature) and of_action(armature, armature.bonesetter.notes):
        list_notes(open_rig(armature, drivable=False))

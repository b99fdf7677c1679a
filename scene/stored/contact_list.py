"""The foot contacts that are saved with the .blend file, for the user to edit."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...analysis.contacts import Contact
from ..fcurves.animation import Animation
from .records import VERSION, of_action, record_of
from .renames import follow_renames
from .rows import remove_items


def rows(armature: Any) -> dict[int, Any]:
    return of_action(armature, record_of(armature).contacts)


def listed(armature: Any, only_edited: bool = False) -> list[Contact]:
    """Return the listed contacts. Repairs trust `only_edited` ones, as a frozen foot is found to be down too."""
    return [Contact(row.bone, row.first, row.last) for row in rows(armature).values() if row.edited or not only_edited]


def add(armature: Any, contacts: Iterable[Contact], edited: bool = False) -> None:
    record, action = record_of(armature), Animation(armature).action
    record.version = VERSION
    for contact in contacts:
        row = record.contacts.add()
        row.action, row.bone, row.first, row.last = action, contact.bone, contact.first, contact.last
        row.edited = edited
    follow_renames(armature)


def remove(armature: Any, indices: Iterable[int]) -> None:
    remove_items(armature.bonesetter.contacts, set(indices) & set(rows(armature)))

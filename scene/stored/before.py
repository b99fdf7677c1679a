"""Showing a take as it was, when there is no layer to mute: a rewound copy of its action plays in its place."""

from __future__ import annotations

from typing import Any

import bpy

from ...errors import BonesetterError
from ..fcurves import layering, versions
from ..fcurves.animation import Animation
from ..fcurves.edits import Edit, Original, all_keys
from ..fcurves.stack import BEFORE_OF, is_before_copy
from . import journal
from .rewinding import Rewind


def enter_before(armature: Any, originals: list[Original]) -> None:
    """Play a copy of the take, with these keys put back into it."""
    animation = Animation(armature)
    copy = animation.action.copy()
    copy.name, copy.use_fake_user = f"{animation.action.name} Before", False
    try:
        with Edit(shown := _animation_of_copy(animation, copy)) as edit:
            edit.restore(originals)
    except BaseException:
        bpy.data.actions.remove(copy)
        raise
    copy[BEFORE_OF] = animation.action
    journal.add_baseline(animation, all_keys(shown.curves), journal.BEFORE_BASELINE).entry.copy = copy
    layering.swap_action(animation.stack.take, copy)


def leave_before(armature: Any) -> str:
    """Play the take itself again, with whatever the user has keyed in the copy meanwhile.

    Where that cannot be carried over, the copy stays in the file as an action of its own. Returns a warning if so.
    """
    animation = Animation(armature)
    take = animation.stack.take
    is_playing = take is not None and is_before_copy(take.action)
    # The user may have chosen the take's own action again by hand, which leaves the copy aside.
    if not is_playing and (take is None or not _may_have_copy(armature)):
        return ""
    steps = journal.steps(animation, (journal.BEFORE_BASELINE,))
    copy = take.action if is_playing else next((step.entry.copy for step in steps), None)
    baselines = journal.baselines(animation, journal.BEFORE_BASELINE)
    journal.remove(armature, steps)
    if copy is None:
        return ""
    if is_playing:
        layering.swap_action(take, animation.action)
    try:
        if not steps:
            raise BonesetterError("It was saved with no note of its keys.")
        rewind = Rewind(Animation(armature))
        rewind.carry_over(all_keys(_animation_of_copy(animation, copy).curves), baselines)
        if originals := rewind.originals():
            with Edit(rewind.animation) as edit:
                edit.restore(originals)
    except BonesetterError:
        kept = copy.copy()
        kept.name, kept.use_fake_user = f"{copy.name}, edited", True
        del kept[BEFORE_OF]
        return f"What you changed in Before could not be carried over to the take. It is in the action {kept.name!r}."
    finally:
        if not copy.users:  # a duplicate of the armature may still be playing it
            bpy.data.actions.remove(copy)
    return ""


def _may_have_copy(armature: Any) -> bool:
    """Return whether the armature could have a Before copy. It is quick, as every reading of a rig asks."""
    return journal.is_kept(armature) and any(map(is_before_copy, bpy.data.actions))


def _animation_of_copy(animation: Animation, copy: Any) -> Animation:
    return Animation(animation.owner, (copy, copy.slots[animation.slot.identifier] if versions.SLOTS else None))

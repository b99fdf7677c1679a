"""Work on an NLA layer above the untouched take, and see or get back the take as it was."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import BonesetterError
from ..motion.arrays import Array
from .faults.reverting import prepare
from .fcurves import layering
from .fcurves.animation import Animation, check_armature, check_local
from .fcurves.changes import Change, CurveId, signatures
from .fcurves.edits import Edit, all_keys, check_editable
from .fcurves.keys import FIELDS, chained
from .fcurves.stack import BEFORE_OF, track_of
from .stored import journal
from .stored.before import enter_before, leave_before
from .stored.records import listed_rows
from .stored.rewinding import Rewind, rewind_all

__all__ = ["add", "merge", "show_before", "shows_before"]


def add(armature: Any) -> Any:
    """Return the layer's NLA strip, which is made if need be. Every tool writes to it from then on."""
    if (animation := _open(armature)).stack.layer is None:
        check_editable(animation)
        layering.add_layer(armature)
    return Animation(armature).stack.layer


def merge(armature: Any) -> None:
    """Put what the layer shows into the take itself, at its present or keyed influence, and remove the layer.

    Keys that the user has set in the take since, beneath the layer, stay.
    """
    if (animation := _open(armature)).stack.layer is None:
        raise BonesetterError("There is no layer to merge.")
    if shows_before(armature):
        raise BonesetterError("The layer is muted: switch to After, or press Revert All to drop it.")
    take = Animation(armature, (animation.action, animation.slot))
    baselines = journal.baselines(animation, journal.LAYER_BASELINE)
    unrecorded = _unrecorded_changes(animation, take, [key for key in animation.on_layer if key not in baselines])
    merged = Rewind(animation)
    merged.carry_over(all_keys({key: take.curves[key] for key in baselines if key in take.curves}), baselines)
    in_full = {key: merged.keys_of(key) for key in animation.on_layer}
    faded = {key: _faded(animation, take, key, keys) for key, keys in in_full.items()}
    with Edit(take) as edit:
        for key, keys in in_full.items():
            edit.replace_curve(*key, animation.curves[key].group.name if animation.curves[key].group else "", keys)
        # So far the take is as the layer's steps left it. Only the fading is a new step.
        edit.changes.clear()
        edit.replaces_curves = False
        for key, blend in faded.items():
            if blend is not None:
                edit.replace_keys(key, "", -np.inf, np.inf, blend)
    layering.remove_layer(armature)
    if journal.is_kept(armature):
        _move_steps_to_take(take, unrecorded)
        journal.record(edit)


def shows_before(armature: Any) -> bool:
    """Return whether the take plays as it was before Bonesetter's changes."""
    stack = Animation(armature).stack
    if stack.layer is not None:
        return bool(stack.layer.mute or track_of(armature.animation_data, stack.layer).mute)
    return stack.take is not None and BEFORE_OF in stack.take.action


def show_before(armature: Any, before: bool = True) -> None:
    """Play the take as it was, or as it is. With no layer, a copy stands in for its action until the next change."""
    stack = (animation := _open(armature)).stack
    if before and journal.is_kept(armature) and armature.bonesetter.ik.bone:
        raise BonesetterError("Edit with IK would hide the take as it was: apply or cancel that first.")
    if stack.layer is not None:
        stack.layer.mute, track_of(armature.animation_data, stack.layer).mute = False, before
        armature.update_tag(refresh={"TIME"})
    elif before:
        if journal.is_kept(armature):
            prepare(armature, None)
        if not journal.steps(animation):
            raise BonesetterError("Nothing has been changed in this take.")
        enter_before(armature, rewind_all(animation).originals())


def _open(armature: Any) -> Animation:
    check_armature(armature)
    check_local(armature)
    if journal.is_kept(armature):
        prepare(armature)
    else:
        leave_before(armature)
    return Animation(armature)


def _faded(animation: Animation, take: Animation, channel: CurveId, keys: Array) -> Array | None:
    """Return a layer curve's keys blended with what lies beneath, or None if the layer has full influence."""
    layer = animation.stack.layer
    if not layer.use_animated_influence:
        return None
    shares, fading = np.array(layer.influence), layer.fcurves.find("influence")
    if fading is not None and not fading.is_empty:
        shares = np.clip([fading.evaluate(frame) for frame in animation.to_scene(keys["co"][:, 0])], 0, 1)
    beneath = take.curves.get(channel) or layering.rest_curve(layer, *channel)
    if (shares >= 1).all() or beneath is None:
        return None
    old = np.array([beneath.evaluate(time) for time in keys["co"][:, 0].tolist()], np.float32)
    back = np.where(np.abs(old - keys["co"][:, 1]) > 1e-6, old - keys["co"][:, 1], 0) * (1 - shares)
    keys = chained(keys)
    for name in FIELDS[:3]:
        keys[name][:, 1] += back.astype(np.float32)
    return keys


def _unrecorded_changes(animation: Animation, take: Animation, channels: list[CurveId]) -> list[Change]:
    """Return what tools did to these curves of the layer before there was a journal."""
    if not channels:
        return []
    layer, beneath = Rewind(animation), Rewind(take)
    layer.undo_steps([step for step in journal.steps(animation) if step.on_layer])
    changes = []
    for key in channels:
        held = layering.rest_curve(animation.stack.layer, *key)
        if key in take.curves or held is not None:  # any other curve is the user's
            rest = None if held is None else held.evaluate(0)
            change = Change(*key, beneath.keys_of(key), signatures(layer.keys_of(key)), rest)
            changes.append(change.with_landmarks(layer.keys_of(key)["co"]))
    return changes


def _move_steps_to_take(take: Animation, unrecorded: list[Change]) -> None:
    journal.remove(take.owner, journal.steps(take, (journal.LAYER_BASELINE,)))
    on_layer = [step for step in journal.steps(take) if step.on_layer]
    for step in on_layer:
        step.entry.on_layer = False
    if unrecorded:
        journal.add_step(take, unrecorded, place=on_layer[0].index if on_layer else None)
    for row in listed_rows(take.owner).values():
        row.on_layer = False

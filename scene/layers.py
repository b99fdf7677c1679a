"""Work on an NLA layer above the untouched take, and see or get back the take as it was."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import BonesetterError
from .fcurves import layering, versions
from .fcurves.animation import Animation, check_armature, check_local
from .fcurves.edits import Edit, Original
from .fcurves.keys import FIELDS, read_keys
from .fcurves.stack import BEFORE_OF, track_of
from .stored import history
from .stored.records import of_action, record_of

__all__ = ["add", "merge", "show_before", "shows_before"]


def add(armature: Any) -> Any:
    """The layer's NLA strip, which is made if need be. Every tool writes to it from then on."""
    if (animation := _open(armature)).stack.layer is None:
        Edit(animation)  # refuses a take that may not be changed
        layering.add_layer(armature)
    return Animation(armature).stack.layer


def merge(armature: Any) -> None:
    """Put what the layer shows into the take itself, at its present or keyed influence, and remove the layer."""
    if (layer := (animation := _open(armature)).stack.layer) is None:
        raise BonesetterError("There is no layer to merge.")
    if shows_before(armature):
        raise BonesetterError("The layer is muted: switch to After, or press Revert All to drop it.")
    take, fading = Animation(armature, (animation.action, animation.slot)), layer.fcurves.find("influence")
    with Edit(take) as edit:
        for key, curve in animation.on_layer.items():
            keys, shares = read_keys(curve), np.array(layer.influence if layer.use_animated_influence else 1.0)
            if layer.use_animated_influence and fading is not None and not fading.is_empty:
                shares = np.clip([fading.evaluate(frame) for frame in animation.to_scene(keys["co"][:, 0])], 0, 1)
            if (shares < 1).any():
                beneath = take.curves.get(key) or layering.rest_curve(layer, *key)
                old = np.array([beneath.evaluate(time) for time in keys["co"][:, 0].tolist()], np.float32)
                back = np.where(np.abs(old - keys["co"][:, 1]) > 1e-6, old - keys["co"][:, 1], 0) * (1 - shares)
                for name in FIELDS[:3]:
                    keys[name][:, 1] += back.astype(np.float32)
            edit.restore(Original(*key, -1e9, 1e9, keys, None), create=True)
    layering.remove_layer(armature)
    for row in of_action(armature, record_of(armature).faults).values() if hasattr(armature, "bonesetter") else ():
        row.on_layer = False


def shows_before(armature: Any) -> bool:
    stack = Animation(armature).stack
    if stack.layer is not None:
        return bool(stack.layer.mute or track_of(armature.animation_data, stack.layer).mute)
    return stack.take is not None and BEFORE_OF in stack.take.action


def show_before(armature: Any, before: bool = True) -> None:
    """Play the take as it was, or as it is. With no layer, a copy stands in for its action until the next change."""
    stack = (animation := _open(armature)).stack
    if stack.layer is not None:
        stack.layer.mute, track_of(armature.animation_data, stack.layer).mute = False, before
        armature.update_tag(refresh={"TIME"})
    elif before:
        if not (originals := history.every_original(armature)):
            raise BonesetterError("Nothing has been changed in this take.")
        copy = animation.action.copy()
        copy.name, copy.use_fake_user = f"{animation.action.name} Before", False
        slot = copy.slots[animation.slot.identifier] if versions.SLOTS else None
        with Edit(Animation(armature, (copy, slot))) as edit:
            edit.restore_all(originals)
        copy[BEFORE_OF] = animation.action
        layering.swap_action(stack.take, copy)


def _open(armature: Any) -> Animation:
    check_armature(armature)
    check_local(armature)
    layering.leave_before(armature)
    return Animation(armature)

"""Bonesetter's NLA layer. It holds a copy of each curve that a tool changed, and replaces the take's with it."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np

from ...errors import BonesetterError
from . import versions
from .keys import make_keys, read_keys, write_keys
from .sampling import key_times
from .stack import LAYER_OF, UNDER_LAYER, Stack, marked_strip, track_of

NAME = "Bonesetter"
_PUSHED = "bonesetter_pushed_down"  # on the layer's action: the take was the active action


def add_layer(owner: Any) -> None:
    """Add the layer above the take. An active action plays above every strip, so it is first pushed down."""
    data, stack = owner.animation_data, Stack.of(owner.animation_data)
    if data.use_tweak_mode or not data.use_nla or any(track.is_solo for track in data.nla_tracks):
        raise BonesetterError("A layer would not play: leave NLA tweak mode and solo, and switch the NLA on.")
    take, action = stack.take, stack.take.action
    pushed = take == data
    if (left_over := _rest_strip(data, action)) is not None:  # from a layer that the user deleted
        pushed |= bool(left_over.action.get(_PUSHED))
        _remove_strip(owner, left_over)
    if take == data:
        take = _strip(data.nla_tracks.new(), action.name, action, versions.slot_of(data))
        start, end = action.frame_range
        take.action_frame_start, take.action_frame_end, take.frame_start_ui = start, end, start
        take.blend_type, take.extrapolation = data.action_blend_type, data.action_extrapolation
        data.action, data.action_blend_type = None, "REPLACE"
    track = track_of(data, take)
    for name, mark in ((f"{NAME} Rest", UNDER_LAYER), (NAME, LAYER_OF)):
        own: Any = bpy.data.actions.new(f"{action.name} {name}")
        own[mark], own[_PUSHED] = action, pushed
        track = data.nla_tracks.new(prev=track)
        strip = _strip(track, name, own, own.slots.new(owner.id_type, owner.name) if versions.SLOTS else None)
        for field in ("action_frame_end", "action_frame_start", "action_frame_end", "scale", "repeat", "use_reverse"):
            setattr(strip, field, getattr(take, field))
        strip.frame_start_ui, strip.extrapolation = take.frame_start, take.extrapolation
    # With a curve that has no keys, the influence can be both dragged and keyed.
    strip.use_animated_influence = True
    strip.fcurves[0].keyframe_points.clear()
    strip.influence = 1.0


def remove_layer(owner: Any) -> None:
    """Remove the layer and, if adding it pushed the take down, make that the active action again."""
    data, stack = owner.animation_data, Stack.of(owner.animation_data)
    take, action, pushed = stack.take, stack.take.action, stack.layer.action.get(_PUSHED)
    for strip in filter(None, (_rest_strip(data, action), stack.layer)):
        _remove_strip(owner, strip)
    if pushed and not stack.above and take != data and take.scale == 1 and take.frame_start == take.action_frame_start:
        slot, blend = versions.slot_of(take), take.blend_type
        data.nla_tracks.remove(track_of(data, take))
        versions.assign_action(owner, action, slot)
        data.action_blend_type = blend
    owner.update_tag(refresh={"TIME"})


def copy_onto(layer: Any, curve: Any, group: str) -> Any:
    """Copy one of the take's curves onto the layer, and return the copy."""
    copy = versions.new_curve(layer.action, versions.slot_of(layer), curve.data_path, curve.array_index, group)
    keys = read_keys(curve)
    if len(curve.sampled_points):
        keys = make_keys(times := key_times(curve), np.array([curve.evaluate(time) for time in times]))
    copy.extrapolation, copy.auto_smoothing = curve.extrapolation, curve.auto_smoothing
    for modifier in curve.modifiers:
        twin = copy.modifiers.new(modifier.type)
        for field in (each.identifier for each in modifier.bl_rna.properties if not each.is_readonly):
            setattr(twin, field, getattr(modifier, field))
    write_keys(copy, keys)  # last, as each of those settings makes Blender recalculate the handles
    return copy


def rest_curve(layer: Any, path: str, index: int) -> Any:
    """Return the curve beneath the layer that holds a channel which the take does not animate, or None."""
    strip = _rest_strip(layer.id_data.animation_data, layer.action[LAYER_OF])
    curves = [] if strip is None else versions.curves_of(strip.action, versions.slot_of(strip))
    return curves.find(path, index=index) if len(curves) else None


def hold_beneath(layer: Any, path: str, index: int, group: str, value: float) -> None:
    """Hold a channel that only the layer animates at a value beneath it, for when the layer is muted or faded."""
    strip = _rest_strip(layer.id_data.animation_data, layer.action[LAYER_OF])
    if strip is not None and rest_curve(layer, path, index) is None:
        curve = versions.new_curve(strip.action, versions.slot_of(strip), path, index, group)
        write_keys(curve, make_keys(np.array([strip.action_frame_start]), np.array([value])))


def swap_action(source: Any, action: Any) -> None:
    """Put a copy of its action, or the original of one, in a strip or as the active action."""
    slot = versions.slot_of(source)
    name, source.action = slot and slot.identifier, action
    if name:
        source.action_slot = action.slots[name]
    source.id_data.update_tag(refresh={"TIME"})


def has_layer(owner: Any, action: Any) -> bool:
    """Return whether the NLA has a layer for this take, playing or not."""
    return marked_strip(owner.animation_data, LAYER_OF, action) is not None


def _strip(track: Any, name: str, action: Any, slot: Any) -> Any:
    track.name, strip = name, track.strips.new(name, int(action.frame_range[0]), action)
    strip.name, strip.use_sync_length = name, False
    if slot is not None:
        strip.action_slot = slot
    return strip


def _rest_strip(data: Any, action: Any) -> Any:
    return marked_strip(data, UNDER_LAYER, action)


def _remove_strip(owner: Any, strip: Any) -> None:
    """Remove one of the layer's two strips, with its track and its action if nothing else needs them."""
    data, action = owner.animation_data, strip.action
    if UNDER_LAYER in action:  # what nothing animates any more is left at its value from before
        for curve in versions.curves_of(action, versions.slot_of(strip)):
            owner.path_resolve(curve.data_path)[curve.array_index] = curve.evaluate(0)
    track = track_of(data, strip)
    track.strips.remove(strip)
    if not len(track.strips):
        data.nla_tracks.remove(track)
    if not action.users:
        bpy.data.actions.remove(action)

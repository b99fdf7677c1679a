"""Hooks for Blender's glTF exporter, so that a take with a layer is written as one clip that has the layer's changes.

The exporter makes each action in turn the active one, with the NLA off, and samples it. That would give the raw take,
and the layer's few curves as a clip of their own. The FBX exporter has no hooks.
"""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from ..fcurves import versions
from ..fcurves.stack import LAYER_OF, UNDER_LAYER, hold, marked_strip

_SAME_FRAME = 1e-3


class LayeredTakes:
    """The exporter makes one for each export, and calls its methods by their names, with its settings last."""

    def __init__(self) -> None:
        self._undo: ExitStack | None = None  # while a take plays through the NLA

    def gather_actions_hook(self, owner: Any, gathered: Any, settings: dict[str, Any]) -> None:
        """Leave out the actions of each layer that will be in its take's clip."""

        def is_clip(action: Any) -> bool:
            take = action.get(LAYER_OF) or action.get(UNDER_LAYER)
            return take is None or not _tracks_of(owner, take, settings)

        versions.filter_gltf_actions(gathered, is_clip)

    def pre_animation_switch_hook(self, owner: Any, *_: Any) -> None:
        if self._undo is not None:
            self._stop()
            owner.animation_data.use_nla = False

    def post_animation_switch_hook(self, owner: Any, action: Any, *others: Any) -> None:
        """Play the take's strip and its layer alone, in place of the action. That stays active, to name the clip."""
        if not (own := _tracks_of(owner, action, others[-1])):
            return
        data, self._undo = owner.animation_data, ExitStack()
        data.use_nla = True
        hold(self._undo, data, "action_influence", 0.0)
        hold(self._undo, own[0], "mute", False)
        for track in (track for track in data.nla_tracks if track not in own):
            hold(self._undo, track, "mute", True)

    def animation_switch_loop_hook(self, *_: Any) -> None:
        self._stop()  # the exporter has put the NLA's own switch back by now

    def _stop(self) -> None:
        if self._undo is not None:
            self._undo.close()
            self._undo = None


def _tracks_of(owner: Any, take: Any, settings: dict[str, Any]) -> list[Any]:
    """Return the tracks of a take and of its layer, bottom first, or none if they cannot stand in for its action."""
    data = getattr(owner, "animation_data", None)
    if not settings["gltf_force_sampling"] or marked_strip(data, LAYER_OF, take) is None:
        return []
    strips = [
        (track, strip)
        for track in data.nla_tracks
        for strip in track.strips
        if strip.action and take in (strip.action, strip.action.get(LAYER_OF), strip.action.get(UNDER_LAYER))
    ]
    in_time = all(
        strip.scale == 1 and not strip.use_reverse and abs(strip.frame_start - strip.action_frame_start) < _SAME_FRAME
        for _, strip in strips
    )
    return [track for track, _ in strips] if in_time and strips[0][1].action == take else []

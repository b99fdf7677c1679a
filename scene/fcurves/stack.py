"""What lies in an object's NLA stack: the take, Bonesetter's own layer on it, and the user's layers above."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from . import versions

# Custom properties of actions. They are part of what is stored in a .blend file.
LAYER_OF = "bonesetter_layer_of"  # on the layer's action: the take's
UNDER_LAYER = "bonesetter_under_layer"  # on the action that holds still what only the layer animates
BEFORE_OF = "bonesetter_before_of"  # on the copy that shows a take as it was: the take's


@dataclass
class Stack:
    """`take` is the animation data itself, for the active action, or a strip; None if no one action is the take."""

    take: Any = None
    below: bool = False  # whether anything plays beneath it, or beside it on its track
    above: list[Any] = field(default_factory=list)  # the user's strips, and the animation data for an active action
    layer: Any = None  # Bonesetter's strip

    @classmethod
    def of(cls, data: Any) -> Stack:
        if data is None:
            return cls()
        strips = [strip for strip in live_strips(data) if not is_ours(strip.action)]
        sources = [strip for strip in strips if strip.action is not None] + [data] * (data.action is not None)
        place = len(sources) - 1
        if len(sources) > 1 and not data.use_tweak_mode:
            sizes = [len(versions.curves_of(source.action, versions.slot_of(source))) for source in sources]
            whole = [
                index for index, source in enumerate(sources) if 2 * sizes[index] > max(sizes) and _replaces(source)
            ]
            place = whole[-1] if whole else place
        if place < 0:
            return cls(below=bool(strips))
        take = sources[place]
        if take != data and len(track_of(data, take).strips) > 1:  # a sequence of clips
            return cls(data if data.action is not None else None, True)
        action = take.action.get(BEFORE_OF) or take.action
        ours = (strip for track in data.nla_tracks for strip in track.strips if strip.action is not None)
        layer = None if data.use_tweak_mode else next((s for s in ours if s.action.get(LAYER_OF) == action), None)
        return cls(
            take, place > 0 or len(strips) + (data.action is not None) > len(sources), sources[place + 1 :], layer
        )

    @property
    def is_plain(self) -> bool:
        """Whether the take's keys give its pose, once the layers above are left out."""
        take = self.take
        if take is None or self.below:
            return not self.below
        if hasattr(take, "nla_tracks"):
            return _replaces(take)
        bent = take.use_reverse or take.use_animated_time or take.repeat != 1 or take.blend_in or take.blend_out
        return _replaces(take) and not bent

    @contextmanager
    def working(self, beneath: bool, in_full: bool) -> Iterator[None]:
        """Meanwhile Bonesetter's layer plays `in_full` and, if `beneath`, the user's do not play."""
        with ExitStack() as undo:

            def hold(owner: Any, name: str, value: Any) -> None:
                if (before := getattr(owner, name)) != value:
                    setattr(owner, name, value)
                    undo.callback(setattr, owner, name, before)

            for source in self.above * beneath:
                hold(source, *(("action_influence", 0.0) if hasattr(source, "nla_tracks") else ("mute", True)))
            if in_full and (layer := self.layer) is not None:
                undo.callback(setattr, layer, "influence", layer.influence)
                hold(track_of(layer.id_data.animation_data, layer), "mute", False)
                hold(layer, "mute", False)
                hold(layer, "use_animated_influence", False)
            yield


def live_strips(data: Any) -> list[Any]:
    if data is None or not data.use_nla:
        return []
    tracks = [track for track in data.nla_tracks if track.is_solo] or [t for t in data.nla_tracks if not t.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def track_of(data: Any, strip: Any) -> Any:
    return next(track for track in data.nla_tracks if any(each == strip for each in track.strips))


def is_ours(action: Any) -> bool:
    """Whether an action is only there for a layer."""
    return action is not None and (LAYER_OF in action or UNDER_LAYER in action)


def _replaces(source: Any) -> bool:
    if hasattr(source, "nla_tracks"):
        return bool(source.action_blend_type == "REPLACE" and source.action_influence == 1)
    return bool(source.blend_type == "REPLACE" and not source.use_animated_influence)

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
        active = [] if data.action is None else [data]
        if not len(data.nla_tracks):
            return cls(*active)
        strips = [strip for strip in live_strips(data) if not is_ours(strip.action)]
        sources = [strip for strip in strips if strip.action is not None] + active
        if not sources:
            return cls(below=bool(strips))
        place = len(sources) - 1 if data.use_tweak_mode else _place_of_take(sources)
        take = sources[place]
        if take != data and len(track_of(data, take).strips) > 1:  # a sequence of clips
            return cls(data if active else None, True)
        action = take.action.get(BEFORE_OF) or take.action
        layer = None if data.use_tweak_mode else marked_strip(data, LAYER_OF, action)
        has_strips_without_actions = len(strips) + len(active) > len(sources)
        return cls(take, place > 0 or has_strips_without_actions, sources[place + 1 :], layer)

    @property
    def is_plain(self) -> bool:
        """Whether the take's keys give its pose, once the layers above are left out."""
        take = self.take
        if take is None or self.below:
            return not self.below
        if hasattr(take, "nla_tracks"):
            return replaces(take)
        bent = take.use_reverse or take.use_animated_time or take.repeat != 1 or take.blend_in or take.blend_out
        return replaces(take) and not bent

    @contextmanager
    def working(self, beneath: bool, in_full: bool) -> Iterator[None]:
        """For a while, mute the user's layers if `beneath`, and play Bonesetter's at full influence if `in_full`."""
        with ExitStack() as undo:
            for source in self.above if beneath else ():
                hold(undo, source, *(("action_influence", 0.0) if hasattr(source, "nla_tracks") else ("mute", True)))
            if in_full and (layer := self.layer) is not None:
                undo.callback(setattr, layer, "influence", layer.influence)
                hold(undo, track_of(layer.id_data.animation_data, layer), "mute", False)
                hold(undo, layer, "mute", False)
                hold(undo, layer, "use_animated_influence", False)
            yield


def hold(undo: ExitStack, owner: Any, name: str, value: Any) -> None:
    """Give a property a value until `undo` is closed."""
    if (before := getattr(owner, name)) != value:
        setattr(owner, name, value)
        undo.callback(setattr, owner, name, before)


def live_strips(data: Any) -> list[Any]:
    """Return the NLA strips that play, from the bottom up."""
    if data is None or not data.use_nla:
        return []
    tracks = [track for track in data.nla_tracks if track.is_solo] or [t for t in data.nla_tracks if not t.mute]
    return [strip for track in tracks for strip in track.strips if not strip.mute]


def track_of(data: Any, strip: Any) -> Any:
    return next(track for track in data.nla_tracks if any(each == strip for each in track.strips))


def is_ours(action: Any) -> bool:
    """Return whether an action is only there for a layer."""
    return action is not None and (LAYER_OF in action or UNDER_LAYER in action)


def is_before_copy(action: Any) -> bool:
    return BEFORE_OF in action


def marked_strip(data: Any, mark: str, action: Any) -> Any:
    """Return the strip, playing or not, whose action has this mark for a take's action, or None."""
    tracks = [] if data is None else data.nla_tracks
    strips = (strip for track in tracks for strip in track.strips if strip.action is not None)
    return next((strip for strip in strips if strip.action.get(mark) == action), None)


def _place_of_take(sources: list[Any]) -> int:
    """Return the index of the topmost source that replaces most of the channels, or else of the topmost."""
    sizes = [len(versions.curves_of(source.action, versions.slot_of(source))) for source in sources]
    whole = [index for index, source in enumerate(sources) if 2 * sizes[index] > max(sizes) and replaces(source)]
    return whole[-1] if whole else len(sources) - 1


def replaces(source: Any) -> bool:
    """Return whether a strip, or the active action, hides all that lies beneath it."""
    if hasattr(source, "nla_tracks"):
        return bool(source.action_blend_type == "REPLACE" and source.action_influence == 1)
    return bool(source.blend_type == "REPLACE" and not source.use_animated_influence)

"""Changes to an action's curves that happen whole or not at all, and can be taken back later."""

from __future__ import annotations

from dataclasses import dataclass
from types import TracebackType
from typing import Any

import numpy as np

from ..errors import BonesetterError
from ..motion.arrays import Array
from ..motion.take import FRAME_TOLERANCE
from . import versions
from .animation import Animation, NeedsBaking, is_muted
from .keys import KEY, KEYFRAME, Steps, make_keys, read_keys, splice, write_keys


@dataclass(frozen=True, eq=False)
class Original:
    """What one curve held between two times of its action, before a change."""

    path: str
    index: int
    first: float
    last: float
    keys: Array
    rest: float | None  # the property's value, if the change had to create the curve
    order: int = 0  # among the changes to the action

    def builds_on(self, other: Original) -> bool:
        same_curve = (self.path, self.index) == (other.path, other.index)
        return same_curve and self.order > other.order and self.first <= other.last and self.last >= other.first


class Edit:
    """A context manager: if its block raises, every curve is put back."""

    def __init__(self, animation: Animation) -> None:
        action = animation.action
        if action is None:
            raise NeedsBaking(f"{animation.owner.name!r} has no action of its own")
        if action.library is not None or action.override_library is not None:
            raise BonesetterError(f"The action {action.name!r} is linked from another file: make it local first.")
        self.animation = animation
        self.undo: dict[tuple[str, int], tuple[Array, float | None, tuple[int, int] | None]] = {}
        self.present: dict[tuple[str, int], Array] = {}

    def __enter__(self) -> Edit:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if kind is not None:
            for key, (keys, rest, sampled) in self.undo.items():
                self._put(key, keys, rest)
                if sampled:
                    self.animation.curves[key].convert_to_samples(*sampled)
        self.refresh()

    def refresh(self) -> None:
        self.animation.action.update_tag()
        self.animation.owner.update_tag(refresh={"TIME"})

    def write(
        self, path: str, index: int, group: str, times: Array, values: Array, steps: Steps, cut: bool
    ) -> Original:
        """Key one channel at the given action times."""
        key = (path, index)
        rest = float(self.animation.owner.path_resolve(path)[index])
        created = key not in self.animation.curves
        curve, old = self._open(key, group, rest)
        new = splice(curve, old, times, values, steps, rest, cut)
        self._put(key, new, None)
        if len(curve.modifiers):
            # A modifier that adds to the keys, such as noise, can be allowed for; one that replaces them cannot.
            added = np.array([curve.evaluate(time) for time in times.tolist()]) - values
            if np.abs(added).max() > 1e-6:
                self._put(key, new := splice(curve, new, times, values - added, steps, rest, cut), None)
            if not np.allclose([curve.evaluate(time) for time in times.tolist()], values, atol=1e-4):
                raise NeedsBaking(f"A modifier overrides the keys of {group!r}")
        return _difference(key, old, new, rest if created else None)

    def write_all(self, path: str, group: str, times: Array, values: Array) -> None:
        """Give a property that has no curves yet ordinary keys, from values (times, channels)."""
        for index, column in enumerate(values.T):
            self._open((path, index), group, float(self.animation.owner.path_resolve(path)[index]))
            keys = make_keys(times, column)
            keys["type"] = KEYFRAME
            self._put((path, index), keys, None)

    def restore(self, original: Original) -> None:
        key = (original.path, original.index)
        if key not in self.animation.curves:
            raise BonesetterError(f"The curve {key[0]} is gone, or its bone was renamed, so it cannot be reverted.")
        _, keys = self._open(key, key[0].partition('["')[2].rpartition('"]')[0], 0.0)
        start, stop = window(keys["co"][:, 0], original.first, original.last)
        keys = np.concatenate([keys[:start], original.keys, keys[stop:]])
        self._put(key, keys, None if len(keys) else original.rest)

    def _open(self, key: tuple[str, int], group: str, rest: float) -> tuple[Any, Array]:
        curves = self.animation.curves
        if key not in curves:
            curves[key] = versions.new_curve(self.animation.action, self.animation.slot, *key, group)
            self.undo.setdefault(key, (np.empty(0, KEY), rest, None))
        curve = curves[key]
        if curve.lock or (curve.group is not None and curve.group.lock) or is_muted(curve):
            state, cure = ("muted", "unmute") if is_muted(curve) else ("locked", "unlock")
            raise BonesetterError(
                f"The {key[0].rpartition('.')[2]} curves of {group!r} are {state}: {cure} them first."
            )
        if key not in self.present:
            sampled = None
            if len(curve.sampled_points):
                sampled = round(curve.range()[0]), round(curve.range()[1])
                curve.convert_to_keyframes(sampled[0], sampled[1] + 1)
            self.present[key] = read_keys(curve)
            self.undo.setdefault(key, (self.present[key], None, sampled))
        return curve, self.present[key]

    def _put(self, key: tuple[str, int], keys: Array, rest: float | None) -> None:
        """With a `rest` value, the curve is removed and the property set to that."""
        if rest is None:
            write_keys(self.animation.curves[key], keys, self.present.get(key))
            self.present[key] = keys
        elif key in self.animation.curves:
            self.animation.collection().remove(self.animation.curves.pop(key))
            self.present.pop(key, None)
            self.animation.owner.path_resolve(key[0])[key[1]] = rest


def window(times: Array, first: float, last: float) -> tuple[int, int]:
    start, stop = np.searchsorted(times, [first - FRAME_TOLERANCE, last + FRAME_TOLERANCE])
    return int(start), int(stop)


def _difference(key: tuple[str, int], old: Array, new: Array, rest: float | None) -> Original:
    shared = min(len(old), len(new))
    before, after = (keys.view(np.uint8).reshape(len(keys), KEY.itemsize) for keys in (old, new))
    head = int(np.argmax(np.r_[(before[:shared] != after[:shared]).any(1), True]))
    tail = int(np.argmax(np.r_[(before[::-1][: shared - head] != after[::-1][: shared - head]).any(1), True]))
    times = np.r_[old["co"][head : len(old) - tail, 0], new["co"][head : len(new) - tail, 0]]
    first, last = (float(times.min()), float(times.max())) if len(times) else (1.0, 0.0)
    return Original(*key, first, last, old[head : len(old) - tail], rest)

"""Changes to an action's curves that happen whole or not at all, and can be taken back later."""

from __future__ import annotations

from dataclasses import dataclass
from types import TracebackType
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.input_limits import without_nonsense
from . import layering, versions
from .animation import Animation, NeedsBaking, is_muted
from .key_buffer import KeyBuffer
from .keys import KEY, KEYFRAME, make_keys
from .splicing import Steps, splice

Channel = tuple[str, int]  # a data path and an index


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

    witness: Any = None  # makes what is told of each edit's curves: see `stored.history`

    def __init__(self, animation: Animation) -> None:
        action = animation.action
        if action is None:
            raise NeedsBaking(f"{animation.owner.name!r} has no action of its own")
        if action.library is not None or action.override_library is not None:
            raise BonesetterError(f"The action {action.name!r} is linked from another file: make it local first.")
        if animation.stack.take is not None:
            layering.leave_before(animation.owner)
        self.animation, self._witness = animation, Edit.witness and Edit.witness(animation)
        self.copied: dict[Channel, Any] = {}  # onto the layer, with the take's own curve
        self.buffers: dict[Channel, KeyBuffer] = {}
        self.created: dict[Channel, float] = {}  # with the property's value before
        self.sampled: dict[Channel, tuple[int, int]] = {}  # with the range of the samples that became keys
        self.emptied: dict[Channel, float] = {}  # to be removed at the end, with the value to leave

    def __enter__(self) -> Edit:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        animation = self.animation
        if kind is not None:
            for key, buffer in self.buffers.items():
                buffer.undo()
                if key in self.sampled:
                    buffer.curve.convert_to_samples(*self.sampled[key])
        else:
            for key in self.emptied.keys() & self.copied.keys():  # the take's own curve has to stay covered
                still = make_keys(np.zeros(1), np.array([self.emptied.pop(key)]))
                self.buffers[key].replace(0, still[:0], still)
        for key, rest in (self.emptied if kind is None else self.created).items():
            self.buffers.pop(key, None)
            animation.points.pop(key, None)
            animation.on_layer.pop(key, None)
            animation.collection().remove(animation.curves.pop(key))
            animation.owner.path_resolve(key[0])[key[1]] = rest
        for key, curve in self.copied.items() if kind is not None else ():
            del self.buffers[key], animation.points[key]
            animation.collection().remove(animation.on_layer.pop(key))
            animation.curves[key] = curve
        self.refresh()
        if kind is None and self._witness:
            self._witness.succeeded()

    def refresh(self) -> None:
        """Make the changes so far show."""
        for key, buffer in self.buffers.items():
            buffer.store()
            self.animation.points[key] = buffer.points
        self.animation.edited()[0].update_tag()
        self.animation.owner.update_tag(refresh={"TIME"})

    def write(
        self, path: str, index: int, group: str, times: Array, values: Array, steps: Steps, cut: bool
    ) -> Original:
        """Key one channel at the given action times."""
        key = (path, index)
        rest = float(self.animation.owner.path_resolve(path)[index])
        created = key not in self.animation.curves
        buffer = self._open(key, group)
        start, stop = buffer.window(times[0] - steps[0], times[-1] + steps[1])
        start, stop = (max(start - 1, 0), stop + 1) if buffer.sound else (0, len(buffer))
        old = buffer.read(start, stop)
        buffer.replace(start, old, new := splice(buffer, old, times, values, steps, rest, cut))
        buffer.sound = True
        if len(buffer.curve.modifiers):
            # A modifier that adds to the keys, such as noise, can be allowed for; one that replaces them cannot.
            added = np.array([buffer.evaluate(time) for time in times.tolist()]) - values
            if np.abs(added).max() > 1e-6:
                buffer.replace(start, new, new := splice(buffer, new, times, values - added, steps, rest, cut))
            if not np.allclose([buffer.evaluate(time) for time in times.tolist()], values, atol=1e-4):
                raise NeedsBaking(f"A modifier overrides the keys of {group!r}")
        return _difference(key, old, new, rest if created else None)

    def read(self, path: str, group: str, time: float) -> Array:
        """A property that is about to be keyed, with the changes so far. NaN for nonsense."""
        values = np.array(self.animation.owner.path_resolve(path), float)
        for index in range(len(values)):
            if (path, index) in self.buffers or self.animation.playing(path, index):
                values[index] = self._open((path, index), group).evaluate(time)
        return without_nonsense(values)

    def write_all(self, path: str, group: str, times: Array, values: Array) -> None:
        """Give a property that has no curves yet ordinary keys, from values (times, channels)."""
        for index, column in enumerate(values.T):
            keys = make_keys(times, column)
            keys["type"] = KEYFRAME
            self._open((path, index), group).replace(0, keys[:0], keys)

    def restore_all(self, originals: list[Original]) -> None:
        """In the order given. A curve that has been deleted since stays so."""
        for original in originals:
            if (original.path, original.index) in self.animation.curves:
                self.restore(original)

    def restore(self, original: Original, create: bool = False) -> None:
        key = (original.path, original.index)
        if key not in self.animation.curves and not create:
            raise BonesetterError(f"The curve {key[0]} is gone, so it cannot be reverted.")
        buffer = self._open(key, key[0].partition('["')[2].rpartition('"]')[0])
        start, stop = buffer.window(original.first, original.last)
        buffer.replace(start, buffer.read(start, max(start, stop)), original.keys)
        if len(buffer):
            self.emptied.pop(key, None)
        elif original.rest is not None:
            self.emptied[key] = original.rest

    def _open(self, key: Channel, group: str) -> KeyBuffer:
        animation, layer = self.animation, self.animation.stack.layer
        if key in self.buffers:
            return self.buffers[key]
        if key not in animation.curves:
            self.created[key] = float(animation.owner.path_resolve(key[0])[key[1]])
            animation.curves[key] = versions.new_curve(*animation.edited(), *key, group)
            if layer is not None:
                animation.on_layer[key] = animation.curves[key]
                layering.hold_beneath(layer, *key, group, self.created[key])
        curve = animation.curves[key]
        if cause := refusal(curve, group):
            raise BonesetterError(f"{cause[:1].upper()}{cause[1:]}.")
        if layer is not None and key not in animation.on_layer:
            self.copied[key], curve = curve, layering.copy_onto(layer, curve, group)
            animation.curves[key] = animation.on_layer[key] = curve
            animation.points.pop(key, None)
        if len(curve.sampled_points):
            self.sampled[key] = round(curve.range()[0]), round(curve.range()[1]) + 1
            curve.convert_to_keyframes(*self.sampled[key])
            animation.points.pop(key, None)
        if self._witness:
            self._witness.opened(key, self.created.get(key))
        self.buffers[key] = KeyBuffer(curve, animation.points_of(*key))
        return self.buffers[key]


def refusal(curve: Any, bone: str) -> str:
    """Why a curve may not be keyed; empty if it may."""
    if not (curve.lock or (curve.group is not None and curve.group.lock) or is_muted(curve)):
        return ""
    state, cure = ("muted", "unmute") if is_muted(curve) else ("locked", "unlock")
    return f"the {curve.data_path.rpartition('.')[2]} curves of {bone!r} are {state}: {cure} them first"


def _difference(key: Channel, old: Array, new: Array, rest: float | None) -> Original:
    shared = min(len(old), len(new))
    head = _alike(old[:shared], new[:shared])
    tail = _alike(old[len(old) - shared + head :], new[len(new) - shared + head :], backwards=True)
    times = np.r_[old["co"][head : len(old) - tail, 0], new["co"][head : len(new) - tail, 0]]
    first, last = (float(times.min()), float(times.max())) if len(times) else (1.0, 0.0)
    return Original(*key, first, last, old[head : len(old) - tail], rest)


def _alike(a: Array, b: Array, backwards: bool = False) -> int:
    """How many keys at one end of two runs are the same, bit for bit."""
    differ = (a.view(np.uint8) != b.view(np.uint8)).tobytes()
    byte = len(differ) - 1 - differ.rfind(1) if backwards else differ.find(1)
    return byte // KEY.itemsize if 1 in differ else len(a)

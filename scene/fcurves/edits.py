"""Changes to an action's curves that happen whole or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.input_limits import without_nonsense
from . import layering, versions
from .animation import Animation, NeedsBaking, is_muted
from .changes import NO_KEYS, Change, CurveId, signatures
from .key_buffer import KeyBuffer
from .keys import KEY, KEYFRAME, make_keys, read_keys, window
from .splicing import Steps, splice


@dataclass(frozen=True, eq=False)
class Original:
    """The keys to put back into one curve, in place of all that it has between two times of its action."""

    path: str
    index: int
    first: float
    last: float
    keys: Array
    rest: float | None  # the value to leave in the property, if the curve ends up with no keys

    @classmethod
    def between(cls, channel: CurveId, present: Array, wanted: Array, rest: float | None = None) -> Original:
        """Return the shortest stretch that turns the present keys into the wanted ones."""
        head, tail = _common_ends(present, wanted)
        present, wanted = present[head : len(present) - tail], wanted[head : len(wanted) - tail]
        times = np.r_[present["co"][:, 0], wanted["co"][:, 0]]
        first, last = (float(times.min()), float(times.max())) if len(times) else (1.0, 0.0)
        return cls(*channel, first, last, wanted, rest)


class Edit:
    """A context manager: if its block raises, every curve is put back.

    It notes what it changes, for `stored.journal`. Tools get theirs from `armature.writing.editing`.
    """

    def __init__(self, animation: Animation) -> None:
        check_editable(animation)
        self.animation = animation
        self.row = ""  # the `uid` of the listed fault that the next changes belong to, if any
        self.changes: dict[str, list[Change]] = {}  # by that row, in the order in which they were made
        self.replaces_curves = False  # whether whole curves were replaced or removed
        self.displaces = False  # whether a tool left bones far from where they were
        self.copied: dict[CurveId, Any] = {}  # onto the layer, with the take's own curve
        self.created: dict[CurveId, float] = {}  # with the property's value before
        self._buffers: dict[CurveId, KeyBuffer] = {}
        self._sampled: dict[CurveId, tuple[int, int]] = {}  # with the range of the samples that became keys
        self._emptied: dict[CurveId, float] = {}  # to be removed at the end, with the value to leave

    def __enter__(self) -> Edit:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if kind is None:
            self._remove_curves(self._emptied)
        else:
            self._roll_back()
        self.refresh()

    def refresh(self) -> None:
        """Make the changes so far show."""
        for key, buffer in self._buffers.items():
            buffer.store()
            self.animation.points[key] = buffer.points
        self.animation.edited()[0].update_tag()
        self.animation.owner.update_tag(refresh={"TIME"})

    def write(self, path: str, index: int, group: str, times: Array, values: Array, steps: Steps, cut: bool) -> Change:
        """Key one channel at the given action times, and keep its motion outside them. See `splice`."""
        key = (path, index)
        rest = float(self.animation.owner.path_resolve(path)[index])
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
        # The keys beside the new ones were read too, and count only if they changed.
        head, tail = _common_ends(old, new)
        start, stop = window(new["co"][:, 0], times[0], times[-1])
        head, tail = min(head, start), min(tail, len(new) - stop)
        return self._note(key, old[head : len(old) - tail], new[head : len(new) - tail])

    def read(self, path: str, group: str, time: float) -> Array:
        """Return the values of a property that is about to be keyed, with the changes so far. NaN for nonsense."""
        values = np.array(self.animation.owner.path_resolve(path), float)
        for index in range(len(values)):
            if (path, index) in self._buffers or self.animation.playing(path, index):
                values[index] = self._open((path, index), group).evaluate(time)
        return without_nonsense(values)

    def write_all(self, path: str, group: str, times: Array, values: Array) -> None:
        """Give a property ordinary keys in place of any that it has, from values (times, channels)."""
        for index, column in enumerate(values.T):
            keys = make_keys(times, column)
            keys["type"] = KEYFRAME
            self.replace_curve(path, index, group, keys)

    def replace_curve(self, path: str, index: int, group: str, keys: Array) -> None:
        """Give a channel these `KEY` records in place of all of its own. Its curve is made if need be."""
        self.replaces_curves = True
        self.replace_keys((path, index), group, -np.inf, np.inf, keys)

    def replace_keys(self, key: CurveId, group: str, first: float, last: float, keys: Array) -> None:
        """Put `KEY` records in place of a channel's keys between two action times. A curve left with none goes."""
        buffer = self._open(key, group)
        start, stop = buffer.window(first, last)
        old = buffer.read(start, max(start, stop))
        buffer.replace(start, old, keys)
        self._note(key, old, keys)
        if len(buffer):
            self._emptied.pop(key, None)
        else:
            self._emptied[key] = _value_of(self.animation.owner, key)

    def restore(self, originals: list[Original]) -> None:
        """Put original keys back, in the order given."""
        for original in originals:
            key = (original.path, original.index)
            self.replace_keys(key, _group_of(original.path), original.first, original.last, original.keys)
            if key in self._emptied and original.rest is not None:
                self._emptied[key] = original.rest

    def _note(self, key: CurveId, old: Array, new: Array) -> Change:
        change = Change(*key, old, signatures(new), self.created.get(key))
        self.changes.setdefault(self.row, []).append(change)
        return change

    def _open(self, key: CurveId, group: str) -> KeyBuffer:
        """Return a channel's keys for changing. Its curve is first made, or copied onto the layer, if need be."""
        animation, layer = self.animation, self.animation.stack.layer
        if key in self._buffers:
            return self._buffers[key]
        if key not in animation.curves:
            self.created[key] = _value_of(animation.owner, key)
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
            self._sampled[key] = round(curve.range()[0]), round(curve.range()[1]) + 1
            curve.convert_to_keyframes(*self._sampled[key])
            animation.points.pop(key, None)
        self._buffers[key] = KeyBuffer(curve, animation.points_of(*key))
        return self._buffers[key]

    def _roll_back(self) -> None:
        animation = self.animation
        for key, buffer in self._buffers.items():
            buffer.undo()
            if key in self._sampled:
                buffer.curve.convert_to_samples(*self._sampled[key])
        self._remove_curves(self.created)
        for key, curve in self.copied.items():
            del self._buffers[key], animation.points[key]
            animation.collection().remove(animation.on_layer.pop(key))
            animation.curves[key] = curve

    def _remove_curves(self, values_to_leave: dict[CurveId, float]) -> None:
        animation = self.animation
        for key, value in values_to_leave.items():
            if key in self.copied:  # the take's own curve has to stay covered
                self._buffers[key].replace(0, NO_KEYS, make_keys(np.zeros(1), np.array([value])))
                continue
            self._buffers.pop(key, None)
            animation.points.pop(key, None)
            animation.on_layer.pop(key, None)
            animation.collection().remove(animation.curves.pop(key))
            if hasattr(values := _resolved(animation.owner, key[0]), "__setitem__"):
                values[key[1]] = value


class _Discard(Exception):
    """Rolls a trial back."""


@contextmanager
def trial(animation: Animation) -> Iterator[Edit]:
    """Yield an edit that is always rolled back."""
    with suppress(_Discard), Edit(animation) as edit:
        yield edit
        raise _Discard


def check_editable(animation: Animation) -> None:
    """Refuse a take that has no action, or whose action belongs to another file."""
    action = animation.action
    if action is None:
        raise NeedsBaking(f"{animation.owner.name!r} has no action of its own")
    if action.library is not None or action.override_library is not None:
        raise BonesetterError(f"The action {action.name!r} is linked from another file: make it local first.")


def refusal(curve: Any, bone: str) -> str:
    """Return why a curve may not be keyed, or "" if it may."""
    if not (curve.lock or (curve.group is not None and curve.group.lock) or is_muted(curve)):
        return ""
    state, cure = ("muted", "unmute") if is_muted(curve) else ("locked", "unlock")
    return f"the {curve.data_path.rpartition('.')[2]} curves of {bone!r} are {state}: {cure} them first"


def all_keys(curves: dict[CurveId, Any]) -> dict[CurveId, Array]:
    return {channel: read_keys(curve) for channel, curve in curves.items()}


def _group_of(path: str) -> str:
    """Return the name of the bone that a data path belongs to, or the usual group of an object's own channels."""
    return path.partition('["')[2].partition('"]')[0] or "Object Transforms"


def _resolved(owner: Any, path: str) -> Any:
    """Return a property's value, or None if its bone has gone."""
    try:
        return owner.path_resolve(path)
    except ValueError:
        return None


def _value_of(owner: Any, key: CurveId) -> float:
    value = _resolved(owner, key[0])
    if value is None or isinstance(value, str):
        return 0.0
    return float(value[key[1]] if hasattr(value, "__getitem__") else value)


def _common_ends(a: Array, b: Array) -> tuple[int, int]:
    """Return how many keys two runs share, bit for bit, at their start and then at their end."""
    shared = min(len(a), len(b))
    first_byte = _differing_bytes(a[:shared], b[:shared]).find(1)
    head = shared if first_byte < 0 else first_byte // KEY.itemsize
    rest = shared - head
    last_byte = _differing_bytes(a[len(a) - rest :], b[len(b) - rest :]).rfind(1)
    return head, rest - 1 - last_byte // KEY.itemsize


def _differing_bytes(a: Array, b: Array) -> bytes:
    return bytes((a.view(np.uint8) != b.view(np.uint8)).tobytes())

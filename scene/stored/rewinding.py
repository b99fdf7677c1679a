"""Taking the journal's steps back on a copy of the keys, around whatever the user has keyed since.

A rotation's or a location's channels go together: where the user set one, all of them stay as they are on that frame.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE
from ..fcurves.animation import Animation
from ..fcurves.changes import (
    NO_KEYS,
    Change,
    CurveId,
    displacement,
    edited_times,
    in_time_order,
    is_among,
    is_at,
    undone,
)
from ..fcurves.edits import Original
from ..fcurves.key_buffer import KeyBuffer
from ..fcurves.keys import GENERATED, chained, window
from . import journal
from .journal import JournalStep

Spans = Mapping[str, tuple[float, float]]  # a first and a last action time, by data path
_ALL_TIME = (-np.inf, np.inf)


class KeysMoved(BonesetterError):
    """Old keys cannot go back: they would land on other frames, or among values of another size."""

    def __init__(self, path: str, way: str, owner: str) -> None:
        name = path.partition('["')[2].partition('"]')[0] or owner
        super().__init__(
            f"The keys of {name!r} were moved or scaled in {way} after Bonesetter changed them: put them back first."
        )


class Rewind:
    """A copy of an animation's keys, read as they are needed. Nothing in the scene changes."""

    def __init__(self, animation: Animation, spans: Spans | None = None) -> None:
        """With `spans`, only those stretches are read, and no change outside them may be undone."""
        self.animation, self._spans = animation, spans
        self.keys: dict[CurveId, Array] = {}
        self.rests: dict[CurveId, float] = {}  # for the curves that the undone changes created
        self.kept: set[tuple[str, float]] = set()  # the data path and time of each key that is the user's
        self.rows_undone: set[str] = set()  # the `uid`s of the rows whose steps were undone
        self.rows_found: set[str] = set()  # those of them that had a key that was still ours, or was back already
        self._present: dict[CurveId, Array] = {}

    def keys_of(self, channel: CurveId) -> Array:
        if channel not in self.keys:
            self._present[channel] = NO_KEYS
            if channel in self.animation.curves:
                buffer = KeyBuffer(self.animation.curves[channel], self.animation.points_of(*channel))
                self._present[channel] = buffer.read(*buffer.window(*self._span_of(channel)))
            self.keys[channel] = chained(self._present[channel])
        return self.keys[channel]

    def undo_steps(self, steps: list[JournalStep]) -> None:
        """Take back whole steps, which are given oldest first."""
        for step in reversed(steps):
            self.undo(step.changes())

    def undo(self, changes: Iterable[Change], row: str = "") -> None:
        """Take back the changes of one step, which may be a row's."""
        self.rows_undone.add(row)
        by_path: dict[str, list[Change]] = {}
        for change in changes:
            was_deleted = change.channel not in self.animation.curves and not len(self.keys_of(change.channel))
            if was_deleted and len(change.written):
                self.kept.add((change.path, change.span[0]))
            else:
                by_path.setdefault(change.path, []).append(change)
        for path, together in by_path.items():
            spared = np.unique(np.concatenate([self._edited_times(change, row) for change in together]))
            self.kept.update((path, time) for time in spared.tolist())
            for change in together:
                self._undo(change, spared)

    def carry_over(self, edited: Mapping[CurveId, Array], baselines: Mapping[CurveId, Change]) -> None:
        """Repeat here what the user keyed in another copy of the curves: where `edited` differs from its baseline."""
        times: dict[str, Array] = {}
        for channel, keys in edited.items():
            baseline = baselines.get(channel) or Change(*channel, NO_KEYS, NO_KEYS)
            intact = is_among(baseline.written, keys)
            if way := displacement(baseline, intact, keys["co"]):
                raise KeysMoved(channel[0], way, self.animation.owner.name)
            differing = np.r_[baseline.written["co"][~intact, 0], keys["co"][~is_among(keys, baseline.written), 0]]
            times[channel[0]] = np.union1d(times.get(channel[0], differing), differing)
        for channel, keys in edited.items():
            if len(chosen := times[channel[0]]):
                own = self.keys_of(channel)
                self.keys[channel] = in_time_order(own[~is_at(own, chosen)], keys[is_at(keys, chosen)])
                self.kept.update((channel[0], time) for time in chosen.tolist())

    def originals(self) -> list[Original]:
        """Return what to write for the animation to have these keys."""
        found = (
            Original.between(key, self._present[key], keys, self.rests.get(key)) for key, keys in self.keys.items()
        )
        return [original for original in found if original.first <= original.last]

    def _span_of(self, channel: CurveId) -> tuple[float, float]:
        return _ALL_TIME if self._spans is None else self._spans[channel[0]]

    def _window(self, change: Change) -> slice:
        start, stop = window(self.keys_of(change.channel)["co"][:, 0], *change.span)
        return slice(start, max(start, stop))

    def _edited_times(self, change: Change, row: str) -> Array:
        """Return the times on which the user has edited a change's keys. Refuse if they were moved as a whole."""
        keys = self.keys_of(change.channel)[self._window(change)]
        intact = is_among(change.written, keys)
        if intact.all() and len(keys) == len(intact):
            self.rows_found.add(row)
            return np.empty(0, np.float32)
        times = edited_times(change, keys)
        if way := displacement(change, intact, self._points(change.channel)):
            raise KeysMoved(change.path, way, self.animation.owner.name)
        if intact.any() or not len(times):
            self.rows_found.add(row)
        return times

    def _undo(self, change: Change, spared: Array) -> None:
        keys, inside = self.keys[change.channel], self._window(change)
        old = undone(change, keys[inside], spared)
        if len(old) == inside.stop - inside.start:
            keys[inside] = old
        else:
            self.keys[change.channel] = chained(keys[: inside.start], old, keys[inside.stop :])
        if change.rest is not None:
            self.rests[change.channel] = change.rest

    def _points(self, channel: CurveId) -> Array:
        """Return the whole curve's times and values (keys, 2), as far as it has been rewound."""
        if channel not in self.animation.curves:
            return self.keys[channel]["co"]
        points = self.animation.points_of(*channel)
        start, stop = window(points[:, 0], *self._span_of(channel))
        return np.vstack([points[:start], self.keys[channel]["co"], points[stop:]])


def overlaps(a: Spans, b: Spans) -> bool:
    """Return whether two steps touched the same property on the same times."""
    return any(
        a[path][0] < b[path][1] + FRAME_TOLERANCE and b[path][0] < a[path][1] + FRAME_TOLERANCE
        for path in a.keys() & b.keys()
    )


def rewind_rows(animation: Animation, rows: set[str]) -> tuple[Rewind, list[JournalStep]]:
    """Return the keys as they were before the repairs of the rows with these `uid`s.

    Other steps that came later are taken back too, on the same keys alone. They are the second result.
    """
    steps = journal.steps(animation)
    own = [step for step in steps if step.row in rows]
    if any(step.entry.skipped for step in own):
        raise BonesetterError("This change was too large to keep for Revert.")
    rewind = Rewind(animation, journal.joined_spans(span for step in own for span in step.spans.items()))
    others = [step for step in steps if own and step.index > own[0].index and step.row not in rows]
    crossed: dict[int, JournalStep] = {}
    for step in sorted([*own, *others], key=lambda step: -step.index):
        if step.row in rows:
            rewind.undo(step.changes(), step.row)
            continue
        for spans in _disjoint([earlier.spans for earlier in own if earlier.index < step.index], step.spans):
            if step.role == journal.WHOLE_CURVES:
                raise BonesetterError("A later tool made the whole clip anew, so only Revert All can take this back.")
            rewind.undo(step.change(key).within(*spans[key[0]]) for key in step.facts if key[0] in spans)
            crossed[step.index] = step
    return rewind, list(crossed.values())


def check_seamless(later: list[JournalStep]) -> None:
    """Refuse to take these later steps back on a repair's keys alone, if the motion would then jump there."""
    if any(step.role == journal.DISPLACING for step in later):
        raise BonesetterError(
            "A later tool, such as Ground, moved these bones, so their old keys would jump: "
            "take that back first, or use Revert All."
        )


def _disjoint(many: list[Spans], wanted: Spans) -> list[Spans]:
    """Return the stretches of `many` that meet the wanted ones, each alone, with those that overlap joined."""
    stretches = sorted(
        (path, *span)
        for spans in many
        for path, span in spans.items()
        if path in wanted and overlaps({path: span}, wanted)
    )
    joined: list[tuple[str, float, float]] = []
    for path, first, last in stretches:
        if joined and joined[-1][0] == path and first < joined[-1][2] + 2 * FRAME_TOLERANCE:
            joined[-1] = path, joined[-1][1], max(last, joined[-1][2])
        else:
            joined.append((path, first, last))
    return [{path: (first, last)} for path, first, last in joined]


def rewind_all(animation: Animation) -> Rewind:
    """Return the take's own keys as they were before every step, with what the user keyed on the layer carried over."""
    steps = journal.steps(animation)
    take = Rewind(Animation(animation.owner, (animation.action, animation.slot)))
    if animation.stack.layer is not None:
        layer = Rewind(animation)
        layer.undo_steps([step for step in steps if step.on_layer])
        baselines = journal.baselines(animation, journal.LAYER_BASELINE)
        # A layer from before there was a journal has no baselines, so a curve with Generated keys counts as ours.
        known = [key for key in animation.on_layer if key in baselines or GENERATED not in layer.keys_of(key)["type"]]
        if not any(step.entry.skipped for step in steps if step.on_layer):
            take.carry_over({key: layer.keys_of(key) for key in known}, baselines)
    take.undo_steps([step for step in steps if not step.on_layer])
    return take

"""The journal: every change that Bonesetter made to an object's keys, in order, saved with the .blend file.

Revert, Revert All, Before / After and the ghosts all work from it. A step is one run of a tool or one repaired row,
and holds at most one `Change` for each curve. It is an entry of `Object.bonesetter.history`: `channels` is a JSON list
with each change's facts, and `curves` has their keys in the same order, as words that `_packed` makes.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...motion.arrays import Array
from ..fcurves.animation import Animation
from ..fcurves.changes import NO_KEYS, SIGNATURE, Change, CurveId, composed, follows_directly, positions, signatures
from ..fcurves.edits import Edit
from ..fcurves.keys import KEY, read_keys
from .records import VERSION, record_of
from .renames import follow_renames
from .rows import remove_items

MOST_KEYS = 4_000_000  # that the tools' steps hold for one action: each takes some twenty bytes of the file

# A step's role. A baseline changes nothing: its `written` keys are curves as they were when they were copied.
SPLICE = ""  # new keys among the old ones
DISPLACING = "displacing"  # a splice that leaves bones far from where they were, as standing a take up does
WHOLE_CURVES = "whole curves"  # such as a trim or a mirror, after which earlier steps' keys mean something else
LAYER_BASELINE = "layer baseline"
BEFORE_BASELINE = "before baseline"
CHANGES = (SPLICE, DISPLACING, WHOLE_CURVES)


class JournalStep:
    """A view of one entry, which unpacks only what is asked for. Adding or removing entries makes it invalid."""

    def __init__(self, entry: Any, index: int) -> None:
        self.entry, self.index = entry, index
        self.row: str = entry.row
        self.role: str = entry.role
        self.on_layer: bool = entry.on_layer

    @cached_property
    def facts(self) -> dict[CurveId, dict[str, Any]]:
        """For each curve: its `span`, its `rest` value, its `landmarks` and its `size` in keys."""
        return {(each["path"], each["index"]): each for each in json.loads(self.entry.channels)}

    @cached_property
    def spans(self) -> dict[str, tuple[float, float]]:
        """The first and last time that the step touched, by data path."""
        return joined_spans((path, facts["span"]) for (path, _), facts in self.facts.items())

    def change(self, channel: CurveId) -> Change:
        facts, (replaced, written) = self.facts[channel], self._words[channel].split(",")
        keys = _unpacked(replaced, KEY), _unpacked(written, SIGNATURE)
        return Change(*channel, *keys, facts["rest"], facts["landmarks"])

    def changes(self) -> list[Change]:
        return [self.change(channel) for channel in self.facts]

    def store(self, changes: Iterable[Change]) -> None:
        """Save these changes, in place of any that the step has for the same curves."""
        facts, words = self.facts, self._words
        for change in changes:
            facts[change.channel] = {
                "path": change.path,
                "index": change.index,
                "span": change.span,
                "rest": change.rest,
                "landmarks": change.landmarks,
                "size": max(len(change.replaced), len(change.written)),
            }
            words[change.channel] = f"{_packed(change.replaced)},{_packed(change.written)}"
        self.entry.channels, self.entry.curves = json.dumps(list(facts.values())), " ".join(words.values())
        self.entry.keys_held = sum(each["size"] for each in facts.values())

    @cached_property
    def _words(self) -> dict[CurveId, str]:
        return dict(zip(self.facts, self.entry.curves.split(" ")))


def joined_spans(spans: Iterable[tuple[str, tuple[float, float]]]) -> dict[str, tuple[float, float]]:
    """Return, for each data path, the one span that covers all of its spans."""
    joined: dict[str, tuple[float, float]] = {}
    for path, (first, last) in spans:
        if first <= last:
            earliest, latest = joined.get(path, (first, last))
            joined[path] = min(first, earliest), max(last, latest)
    return joined


def is_kept(owner: Any) -> bool:
    """Return whether there is a journal to write to, which there is not unless the add-on is enabled."""
    return hasattr(owner, "bonesetter")


def steps(animation: Animation, roles: tuple[str, ...] = CHANGES) -> list[JournalStep]:
    """Return the steps that were made in the animation's action, oldest first. See `upgrading` for older formats."""
    if not is_kept(animation.owner):
        return []
    follow_renames(animation.owner)
    entries = enumerate(record_of(animation.owner).history)
    own = (JournalStep(entry, index) for index, entry in entries if entry.is_step and entry.action == animation.action)
    return [step for step in own if step.role in roles]


def baselines(animation: Animation, role: str) -> dict[CurveId, Change]:
    return {change.channel: change for step in steps(animation, (role,)) for change in step.changes()}


def record(edit: Edit) -> None:
    """Add a finished edit to the journal: a step for each row that it repaired, or one for the tool."""
    animation = edit.animation
    if not is_kept(animation.owner):
        return
    role = WHOLE_CURVES if edit.replaces_curves else DISPLACING if edit.displaces else SPLICE
    on_layer = animation.stack.layer is not None
    for row, changes in edit.changes.items():
        if _is_of_tool(row) and not _has_room(animation, changes):
            add_step(animation, [], role, row, on_layer).entry.skipped = True
            continue
        by_channel: dict[CurveId, list[Change]] = {}
        for change in changes:
            by_channel.setdefault(change.channel, []).append(change)
        changes = [composed(own) for own in by_channel.values()]
        if role != SPLICE or not _extend_last_step(animation, changes, row):
            add_step(animation, _with_landmarks(animation, changes), role, row, on_layer)


def record_layer_baseline(edit: Edit) -> None:
    """Note the take's curves that a finished edit brought onto the layer, so that later edits of either can be told."""
    if is_kept(edit.animation.owner) and edit.animation.stack.layer is not None and (edit.copied or edit.created):
        keys = dict.fromkeys(edit.created, NO_KEYS) | {key: read_keys(curve) for key, curve in edit.copied.items()}
        add_baseline(edit.animation, keys, LAYER_BASELINE)


def add_baseline(animation: Animation, keys: dict[CurveId, Array], role: str) -> JournalStep:
    changes = [Change(*key, NO_KEYS, signatures(own)).with_landmarks(own["co"]) for key, own in keys.items()]
    return add_step(animation, changes, role, on_layer=role == LAYER_BASELINE)


def add_step(
    animation: Animation,
    changes: list[Change],
    role: str = SPLICE,
    row: str = "",
    on_layer: bool = False,
    place: int | None = None,
) -> JournalStep:
    """Add a step after all others or at an index of the history."""
    follow_renames(animation.owner)
    record = record_of(animation.owner)
    record.version = VERSION
    entry = record.history.add()
    entry.action, entry.is_step, entry.channels = animation.action, True, "[]"
    entry.row, entry.role, entry.on_layer = row, role, on_layer
    index = len(record.history) - 1
    JournalStep(entry, index).store(changes)
    if place is not None:
        record.history.move(index, place)
        index = place
    follow_renames(animation.owner)
    return JournalStep(record.history[index], index)


def remove(owner: Any, unwanted: Iterable[JournalStep]) -> None:
    remove_items(owner.bonesetter.history, (step.index for step in unwanted))


def clear(animation: Animation) -> None:
    """Forget all that was done to the animation's action."""
    history = animation.owner.bonesetter.history
    for index in reversed(range(len(history))):
        if history[index].action == animation.action:
            history.remove(index)


def adopt(animation: Animation, paths: list[str], time: float) -> None:
    """Count these properties' present keys on one time as written by the last step that wrote there."""
    waiting = {channel for channel in animation.curves if channel[0] in paths}
    for step in reversed(steps(animation)):
        adopted = []
        for channel in waiting & step.facts.keys():
            change, points = step.change(channel), animation.points_of(*channel)
            (ours,), (present,) = (positions(co[:, 0], np.array([time])) for co in (change.written["co"], points))
            if ours >= 0 and present >= 0:
                change.written["co"][ours, 1] = points[present, 1]
                adopted.append(change)
        if adopted:
            step.store(adopted)
            waiting -= {change.channel for change in adopted}


def _is_of_tool(row: str) -> bool:
    """Return whether a step's `row` is empty or a tool's own mark, such as "clean up: ground", and not a `uid`."""
    return not row.isalnum()


def _has_room(animation: Animation, changes: list[Change]) -> bool:
    held = sum(step.entry.keys_held for step in steps(animation) if _is_of_tool(step.row))
    return held + sum(len(change.replaced) for change in changes) <= MOST_KEYS


def _extend_last_step(animation: Animation, changes: list[Change], row: str) -> bool:
    """Fold changes into the last step if they rewrite its keys, so that trying again and again takes no more room.

    Returns whether that was done.
    """
    history = animation.owner.bonesetter.history
    if not len(history):
        return False
    last, on_layer = JournalStep(history[-1], len(history) - 1), animation.stack.layer is not None
    if not last.entry.is_step or last.entry.action != animation.action or last.entry.skipped:
        return False
    if (last.row, last.role, last.on_layer) != (row, SPLICE, on_layer):
        return False
    if any(change.channel not in last.facts for change in changes):
        return False
    pairs = [[last.change(change.channel), change] for change in changes]
    if not all(
        len(earlier.within(*later.span).written) and follows_directly(earlier, later) for earlier, later in pairs
    ):
        return False
    last.store(_with_landmarks(animation, [composed(pair) for pair in pairs]))
    return True


def _with_landmarks(animation: Animation, changes: list[Change]) -> list[Change]:
    return [
        change.with_landmarks(animation.points_of(*change.channel))
        if change.channel in animation.curves
        else replace(change, landmarks={})
        for change in changes
    ]


def _packed(keys: Array) -> str:
    """Return records as base64. They are deflated with each byte's column together, as most columns never change."""
    columns = np.ascontiguousarray(keys).view(np.uint8).reshape(len(keys), keys.itemsize).T
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return base64.b64encode(deflater.compress(columns.tobytes()) + deflater.flush()).decode()


def _unpacked(word: str, record_type: Any) -> Array:
    columns = np.frombuffer(zlib.decompress(base64.b64decode(word)), np.uint8).reshape(record_type.itemsize, -1)
    return columns.T.copy().reshape(-1).view(record_type)

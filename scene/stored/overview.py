"""A fault list as plain Python values, for code that runs on every redraw. Reading rows from Blender is far slower."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...finding.fault import Fault
from ...motion.arrays import Array
from ..fcurves.animation import Animation
from .records import listed_rows, record_of
from .rows import to_fault

_MOST_KEPT = 8  # lists


@dataclass(frozen=True, eq=False)
class Overview:
    """The rows of an armature's present action, or of a scene's markers."""

    faults: dict[int, Fault]  # by the row's index
    statuses: dict[int, str]
    tally: Counter[str]  # of the statuses
    spans: dict[str, Array]  # (rows, 3) for each status: the first frame, the last frame and the index
    derived: dict[Any, Any] = field(default_factory=dict)  # for callers to keep what depends on the rows alone

    @cached_property
    def last_frame(self) -> float:
        return max((fault.last for fault in self.faults.values()), default=0)

    def on_frame(self, frame: float) -> list[int]:
        """Return the indices of the rows that cover a frame."""
        covering = (own[(own[:, 0] - 0.5 <= frame) & (frame <= own[:, 1] + 0.5), 2] for own in self.spans.values())
        return [int(index) for indices in covering for index in indices]


_kept: dict[tuple[int, ...], Overview] = {}


def overview_of(subject: Any) -> Overview:
    """Return the list as it is now. It is read again only when its `revision` says that a row has changed."""
    record = record_of(subject)
    action = None if isinstance(subject, bpy.types.Scene) else Animation(subject).action
    key = (subject.session_uid, action.session_uid if action else 0, len(record.faults), record.revision)
    if key not in _kept:
        if len(_kept) >= _MOST_KEPT:
            del _kept[next(iter(_kept))]
        _kept[key] = _read(listed_rows(subject))
    return _kept[key]


def _read(rows: dict[int, Any]) -> Overview:
    faults = {index: to_fault(row) for index, row in rows.items()}
    statuses = {index: row.status for index, row in rows.items()}
    spans: dict[str, list[tuple[float, float, int]]] = {}
    for index, fault in faults.items():
        spans.setdefault(statuses[index], []).append((fault.first, fault.last, index))
    return Overview(faults, statuses, Counter(statuses.values()), {key: np.array(own) for key, own in spans.items()})

"""Keeping rows true to their keys, as repairs are made and taken back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ...finding.fault import Fault
from ..fcurves.animation import Animation
from . import kept_poses, originals
from .records import fingerprint, of_action, record_of, set_extent, to_fault


def reopen(animation: Animation, reverted: list[Any]) -> None:
    armature = animation.owner
    for row in reverted:
        first = min((original.order for original in originals.unpack(row.originals)), default=np.inf)
        # A pose that was kept after the repair has gone with it.
        marks = kept_poses.rows(armature).items()
        kept_poses.remove(
            armature,
            [
                i
                for i, m in marks
                if m.order >= first and row.first <= m.frame <= row.last and {*m.bones.keys()} & {*row.bones.keys()}
            ],
        )
        set_extent(animation, row, as_found(row))
        row.status, row.originals, row.method, row.review, row.estimate, row.guess = "OPEN", "", "", "", 0.0, -1
        row.on_layer = row.approved = False


def as_found(row: Any) -> Fault:
    return replace(to_fault(row), **originals.found_extent(row.originals))


@contextmanager
def keeping_fingerprints(armature: Any, faults: list[Fault]) -> Iterator[None]:
    """Our own changes to keys that other rows cover are not edits to warn about."""
    first, last = min((f.first for f in faults), default=0), max((f.last for f in faults), default=0)
    animation = Animation(armature)
    listed = of_action(armature, record_of(armature).faults).values()
    near = [row for row in listed if row.first <= last + 64 and row.last >= first - 64]
    unedited = [row for row in near if row.fingerprint == fingerprint(animation, row)]
    yield
    animation = Animation(armature)
    for row in unedited:
        row.fingerprint = fingerprint(animation, row)

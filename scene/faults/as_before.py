"""A take with one listed repair taken back, while the keys stay as they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...finding.fault import UNMEASURED_KINDS
from ...motion import Take
from ...motion.arrays import Array
from ...posing.easing import difference, displaced
from ...repair import Fault
from ...repair.guides import Guides
from ..armature.reading import Rig
from ..fcurves.edits import Original, trial
from ..rigs.reading import ControlRig
from ..stored.rewinding import check_seamless, rewind_rows
from ..stored.rows import names_of


def as_before(present: Rig, row: Any, fault: Fault, guides: Guides) -> Take:
    """Return the present take with the row's bones as they were before its repair, but for poses kept since."""
    rewind, later = rewind_rows(present.animation, {row.uid})
    if row.kind not in UNMEASURED_KINDS:  # whose old values are not used
        check_seamless(later)
    take, originals = present.take, rewind.originals()
    rows = take.rows(row.first, row.last)
    own = np.isin(np.arange(len(take.skeleton)), take.skeleton.indices(names_of(row)))
    own = own & ~guides.marked(take, fault, rows)
    before = _read_with(present, originals, rows)
    local, unkeyed = take.local.copy(), take.unkeyed
    for values, old in zip(local, before.local):
        values[rows] = np.where(own[..., None], old, values[rows])
    if unkeyed is not None and before.unkeyed is not None:
        unkeyed = unkeyed.copy()
        unkeyed[rows] |= before.unkeyed & own
    return replace(take, local=local, unkeyed=unkeyed)


def _read_with(present: Rig, originals: list[Original], rows: slice) -> Take:
    """Return some rows of the take as they would be with these keys put back."""
    armature = present.armature
    frames: Array = present.frames[rows]
    if isinstance(present, ControlRig):
        with trial(present.animation) as edit:
            edit.restore(originals)
            edit.refresh()
            return ControlRig(armature, None, as_it_is=True, frames=frames).take
    before = Rig(armature, rate=present.rate, frames=frames, originals=originals).take
    if not present.is_evaluated:
        return before
    # The keys alone do not show what constraints and a moving object add, so only their change is taken.
    now = Rig(armature, rate=present.rate, frames=frames, originals=[]).take
    return replace(before, local=displaced(present.take.local.at(rows), difference(now.local, before.local)))

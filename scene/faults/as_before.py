"""A take with one listed repair taken back, while the keys stay as they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...motion import Take
from ...posing.easing import difference, displaced
from ...repair import Fault
from ...repair.guides import Guides
from ..armature.reading import Rig
from ..fcurves.edits import Edit
from ..rigs.reading import ControlRig
from ..stored.rewinding import rewind_rows


class _Discard(Exception):
    """Raised to roll back an edit that was only made so that the rig could be evaluated with it."""


def as_before(present: Rig, row: Any, fault: Fault, guides: Guides) -> Take:
    """Return the present take with the row's bones as they were before its repair, but for poses kept since."""
    originals = rewind_rows(present.animation, {row.uid})[0].originals()
    armature, span, local = present.armature, present.take.rows(row.first, row.last), present.take.local.copy()
    own = np.isin(np.arange(len(present.take.skeleton)), present.take.skeleton.indices(row.bones.keys()))
    own, unkeyed = own & ~guides.marked(present.take, fault, span), present.take.unkeyed
    if isinstance(present, ControlRig):
        try:
            with Edit(present.animation) as edit:
                edit.restore(originals)
                edit.refresh()
                before = ControlRig(armature, None, as_it_is=True, frames=present.frames[span]).take.local
                raise _Discard
        except _Discard:
            pass
    else:
        # The keys alone do not show what constraints and a moving object add, so only their change is taken.
        then = Rig(armature, rate=present.rate, frames=present.frames[span], originals=originals).take
        now = Rig(armature, rate=present.rate, frames=present.frames[span], originals=[]).take
        before, unkeyed = displaced(local.at(span), difference(now.local, then.local)), present.unkeyed.copy()
        unkeyed[span] |= then.unkeyed & own if then.unkeyed is not None else False
    for values, old in zip(local, before):
        values[span] = np.where(own[..., None], old, values[span])
    return replace(present.take, local=local, unkeyed=unkeyed)

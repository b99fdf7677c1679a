"""Two sharp edges do not say which side of them is wrong. These are the faults if it is the outside."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.flicker import jumps
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..finding.fault import Fault
from ..motion import Take

_EDGE_SHARE = 0.5  # of an edge's jump: a smaller one does not end the stretch beside it


def other_sides(take: Take, fault: Fault) -> list[Fault]:
    """Return the stretches before and after a fault's sharp edges, each as far as the next such jump or the take goes.

    `take` holds the fault's own values, unrepaired.
    """
    analysis, bones, rows = TakeAnalysis(take), take.skeleton.indices(fault.bones), take.rows(fault.first, fault.last)
    sizes = np.r_[0, jumps(analysis, bones, np.arange(1, len(take))), 0]
    is_break = np.r_[analysis.breaks[:, bones].any(1), False]
    start, stop = rows.start, rows.stop
    if fault.kind == "step":  # its range lies across its one edge
        start = stop = start + int(sizes[start : stop + 1].argmax())
    sides = []
    if is_break[start]:
        earlier = np.flatnonzero(is_break[:start] & (sizes[:start] > _EDGE_SHARE * sizes[start]))
        sides.append((earlier.max(initial=0), start - 1))
    if is_break[stop]:
        later = np.flatnonzero(is_break[stop + 1 :] & (sizes[stop + 1 :] > _EDGE_SHARE * sizes[stop]))
        sides.append((stop, stop + later.min(initial=len(take) - stop - 1)))
    if not sides:
        raise BonesetterError("This fault has no sharp edge, so it has no other side.")
    if start == stop:
        sides = [min(sides, key=lambda side: side[1] - side[0])]
    kind = "stray" if fault.kind == "step" else fault.kind
    marked = replace(fault, kind=kind, reason="Marked as the wrong side of a jump.", confidence=1.0, suggested=False)
    return [
        replace(marked, first=float(take.frames[first]), last=float(take.frames[last]), keep=())
        for first, last in sides
    ]

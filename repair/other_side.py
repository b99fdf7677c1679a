"""Two sharp edges do not say which side of them is wrong. These are the faults if it is the outside."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..finding.fault import Fault
from ..motion import Take
from ..motion.series import ranked, runs

_EDGE_SECONDS = 0.1  # from a fault's end, in which its edge lies
_EDGE_RATIO = 2.5  # times the bones' usual speed
_EDGE_SHARE = 0.3  # of an edge's speed: a slower jump does not end the stretch beside it


def other_sides(take: Take, fault: Fault) -> list[Fault]:
    """Return the stretches before and after a fault's sharp edges, each as far as the next such jump or the take goes.

    `take` holds the fault's own values, unrepaired.
    """
    analysis, bones, rows = TakeAnalysis(take), take.skeleton.indices(fault.bones), take.rows(fault.first, fault.last)
    speeds = np.r_[0, np.maximum(analysis.turning.speed, analysis.moving.speed)[:, bones].max(1), 0]  # into each row
    reach, usual = max(round(_EDGE_SECONDS * analysis.rate), 1), ranked(speeds, 0.8)
    start, stop = rows.start, rows.stop
    if fault.kind == "step":  # its range lies across its one edge
        start = stop = start + int(speeds[start : stop + 1].argmax())
    sides = []
    for end, outward in ((start, -1), (stop, 1)):
        near = np.arange(max(end - reach, 0), min(end + reach, len(take)) + 1)
        edge = int(near[speeds[near].argmax()])
        if 0 < end < len(take) and speeds[edge] > _EDGE_RATIO * usual:
            # A real jump may take a few frames, and all of them go with the wrong side.
            jumps = [
                (0, 1),
                *runs(speeds > max(_EDGE_SHARE * speeds[edge], _EDGE_RATIO * usual)),
                (len(take), len(take) + 1),
            ]
            own = next(index for index, jump in enumerate(jumps) if jump[0] <= edge < jump[1] and index)
            earlier, later = sorted((jumps[own], jumps[own + outward]))
            sides.append((earlier[0], later[1] - 2))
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

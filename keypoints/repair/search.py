"""The search of a recording: values that were never measured, then swapped labels, then strays, then gaps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from ...finding.fault import Fault
from ...finding.search import fault_log_odds
from ...motion.arrays import Array, norm
from ...motion.series import runs
from ..recording import Recording
from ..rigid import body_size
from .breaks import Suspect, find_fillers, find_jumps
from .links import Links
from .mean_fills import find_mean_fills
from .strays import at_wrong_lengths, beside_gaps, between_jumps
from .swaps import Swap, undo_swaps

ASSUMED_RATE = 60.0  # for telling long from short, where a recording has no rate
_ROUNDS = 4  # one fault can hide another, and is taken out before the next round
_SPIKE = 3  # frames
_CAUSES = {
    "held": ("freeze", "It repeats its last value while the body moves on."),
    "filler": ("lost", "One made-up value stands in for the missing ones."),
    "jump": ("jump", "It jumps off its path."),
    "spike": ("spike", "It jumps off its path for an instant."),
    "edge": ("jump", "It is off its path beside a gap."),
    "length": ("stray", "It is at an impossible distance from the points that it moves with."),
    "gap": ("lost", "It was not seen."),
}


def find_point_faults(recording: Recording, sensitivity: float = 1.0, *, suggestions: bool = False) -> list[Fault]:
    """Return the wrong and the missing points in time order, by the file's frame numbers. `bones` names points.

    A higher sensitivity takes smaller faults. With `suggestions`, the doubtful are listed too.
    """
    fault_log_odds(sensitivity)  # refuses one that is out of range
    # Each coordinate of each point lies in one run of memory, along which all of the search goes.
    points, size = np.array(recording.points, order="F"), body_size(recording.points)
    swaps, suspects = _search(points, size, recording.rate or ASSUMED_RATE, sensitivity)
    missing = np.isnan(points[..., 0])
    for suspect in suspects:
        missing[suspect.start : suspect.stop, suspect.point] &= not suspect.sure
    for point in np.flatnonzero(missing.any(0) & ~missing.all(0)).tolist():
        suspects += [Suspect(point, start, stop, "gap", 0.0) for start, stop in runs(missing[:, point])]
    faults = _grouped(recording, [suspect for suspect in suspects if suspect.sure or suggestions], size)
    first = recording.first_frame
    for a, b, start, stop in swaps:
        apart = np.fmax.reduce(norm(recording.points[start:stop, a] - recording.points[start:stop, b]), initial=0)
        names, reason = (recording.names[a], recording.names[b]), "The two carry each other's labels."
        faults.append(Fault(names, first + start, first + stop - 1, "swap", min(float(apart) / size, 1.0), reason))
    return sorted(faults, key=lambda fault: (fault.first, fault.bones))


def _search(points: Array, size: float, rate: float, sensitivity: float) -> tuple[list[Swap], list[Suspect]]:
    """Return the swaps and the suspects. In `points`, swaps are undone and what is surely wrong becomes NaN."""
    swaps: list[Swap] = []
    if len(points) < 3:
        return swaps, []
    found = _removed(points, list(find_mean_fills(points, size)))
    links = Links.of(points, size)
    if fillers := _removed(points, list(find_fillers(points, links, size))):
        found += fillers
        links = Links.of(points, size)
    doubtful: list[Suspect] = []
    swapped = np.zeros(points.shape[:2], bool)
    for left in reversed(range(_ROUNDS)):
        jumps = find_jumps(points, size, sensitivity)
        suspects = list(between_jumps(points, jumps, links, rate))
        rest = points.copy("K")
        _removed(rest, suspects)
        suspects += _removed(rest, beside_gaps(rest, links, size, rate, sensitivity))
        suspects += at_wrong_lengths(rest, links, size, rate, sensitivity)
        if left > 1 and (undone := undo_swaps(points, jumps, suspects, links, swapped)):
            swaps += undone
            if max(swap.stop - swap.start for swap in undone) > len(points) / 10:
                links = Links.of(points, size)
            continue
        doubtful = [suspect for suspect in suspects if not suspect.sure]
        if len(doubtful) == len(suspects):
            break
        found += _removed(points, suspects)
    return swaps, found + doubtful


def _removed(points: Array, suspects: Iterable[Suspect]) -> list[Suspect]:
    """Set the sure suspects to NaN in `points`, and return them."""
    sure = [suspect for suspect in suspects if suspect.sure]
    for suspect in sure:
        points[suspect.start : suspect.stop, suspect.point] = np.nan
    return sure


def _grouped(recording: Recording, suspects: list[Suspect], size: float) -> list[Fault]:
    """Return one fault for each set of points that are wrong on the same frames, for the same cause."""
    groups: dict[tuple[int, int, str, bool], list[Suspect]] = defaultdict(list)
    for suspect in sorted(suspects):
        brief = suspect.cause == "jump" and suspect.stop - suspect.start <= _SPIKE
        groups[suspect.start, suspect.stop, "spike" if brief else suspect.cause, suspect.sure].append(suspect)
    return [
        Fault(
            tuple(recording.names[suspect.point] for suspect in group),
            recording.first_frame + start,
            recording.first_frame + stop - 1,
            _CAUSES[cause][0],
            min(max(suspect.off for suspect in group) / size, 1.0),
            _CAUSES[cause][1],
            confidence=1.0 if cause in ("gap", "filler", "held") else 0.9 if sure else 0.5,
            suggested=not sure,
        )
        for (start, stop, cause, sure), group in groups.items()
    ]

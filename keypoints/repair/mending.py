"""Repair a recording's faults: swap labels back, take the wrong points out, and fill the gaps."""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...common.progress import finish
from ...common.wording import listing, rough
from ...errors import BonesetterError
from ...finding.fault import Fault
from ...motion.arrays import Array, norm
from ...motion.series import runs
from ...repair.one_fault import NOT_REPAIRED
from ..recording import Recording
from ..rigid import body_size
from .gaps import Fill, Filler
from .search import ASSUMED_RATE, find_point_faults

FILLED = 0.35  # the confidence in a filled point
_REVIEW_ESTIMATE = 0.04  # body sizes: a fill that may be further off needs review
_MEASURED_KINDS = ("jump", "spike", "stray")  # faults whose values still say something


@dataclass(frozen=True)
class PointRepair:
    """What was done about one fault."""

    fault: Fault
    method: str
    estimate: float  # in the recording's unit: nine such repairs in ten stay closer than this
    review: str  # why a person has to look at it; empty if nobody does


@dataclass(frozen=True, eq=False)
class Mended:
    """A repaired recording, with what was changed in it."""

    recording: Recording
    spikes: Array  # (frames, points): removed as wrong
    filled: Array  # (frames, points): not measured, but worked out
    repairs: list[PointRepair] = field(default_factory=list)  # one for each fault, in their order

    def missing_warnings(self, among: Collection[str] | None = None) -> list[str]:
        """Return warnings that name the points which are still missing. `among` limits them to some points."""
        missing = self.recording.confidence == 0
        never, partly = missing.all(0), missing.any(0) & ~missing.all(0)
        notes = []
        for mask, text in ((never, "never seen"), (partly, "missing for too long to fill on some frames")):
            flagged = (self.recording.names[column] for column in np.flatnonzero(mask))
            if names := [name for name in flagged if among is None or name in among]:
                notes.append(f"{text.capitalize()}: {listing(names)}.")
        return notes


def mend_points(recording: Recording, faults: Sequence[Fault] | None = None) -> Mended:
    """Return the recording with these faults repaired, or else all that are found. Other points keep their values."""
    return finish(mend_steps(recording, find_point_faults(recording) if faults is None else faults))


def mend_steps(recording: Recording, faults: Sequence[Fault]) -> Generator[float, None, Mended]:
    """Do what `mend_points` does, and yield the share that is done."""
    if not faults:
        return Mended(recording, none := np.zeros(recording.confidence.shape, bool), none)
    given, confidence = recording.points.copy(), recording.confidence.copy()
    unsure = None if recording.unsure is None else recording.unsure.copy()
    places = [place_of(recording, fault) for fault in faults]
    wanted, measured, drifted = np.zeros((3, *confidence.shape), bool)
    for fault, (rows, columns) in zip(faults, places):
        if _is_swap(fault):
            for values in (given, confidence, *([] if unsure is None else [unsure])):
                values[rows, columns] = values[rows, columns[::-1]]
        else:
            wanted[rows, columns], measured[rows, columns] = True, fault.kind in _MEASURED_KINDS
            drifted[rows, columns] = fault.kind == "stray"

    trusted = np.where(wanted[..., None], np.nan, given)
    result, size = trusted.copy(), body_size(trusted)
    fills: list[Fill | None] = [None]
    which = np.zeros(wanted.shape, np.int32)  # each point's fill
    for point in np.flatnonzero(wanted.any(0)).tolist():
        filler = Filler(trusted, point, recording.rate or ASSUMED_RATE)
        for start, stop in runs(np.isnan(trusted[:, point, 0])):
            if not (asked := wanted[start:stop, point]).any():
                continue
            fill = (filler.fill_drift if drifted[start:stop, point].all() else filler.fill)(start, stop)
            if measured[start:stop, point].all():
                fill = min(filter(None, (fill, _moved_back(given[:, point], start, stop))), key=_estimate, default=None)
            if fill is not None:
                result[start:stop, point][asked], which[start:stop, point] = fill.points[asked], len(fills)
                fills.append(fill)
            yield (point + stop / len(given)) / wanted.shape[1]
    filled = wanted & np.isfinite(result).all(-1)
    left = measured & ~filled  # a measurement that cannot be bettered stays, and is flagged
    result[left] = given[left]
    confidence = np.where(filled, FILLED, confidence * np.where(left, FILLED, ~wanted))
    repairs = [
        PointRepair(fault, "swapped back", 0.0, "")
        if _is_swap(fault)
        else _outcome(fault, [fills[index] for index in np.unique(which[place])], size, recording.unit)
        for fault, place in zip(faults, places)
    ]
    mended = replace(recording, points=result, confidence=confidence, unsure=unsure)
    return Mended(mended, wanted & ~left & np.isfinite(given[..., 0]), filled, repairs)


def place_of(recording: Recording, fault: Fault) -> tuple[slice, list[int]]:
    """Return a fault's rows and columns in the recording."""
    if unknown := [name for name in fault.bones if name not in recording.names]:
        raise BonesetterError(f"There is no point named {unknown[0]!r}.")
    first, last = recording.first_frame, recording.first_frame + len(recording) - 1
    if fault.last < first or fault.first > last:
        raise BonesetterError(f"Frames {fault.frames()} lie outside the recording, which runs from {first} to {last}.")
    rows = slice(max(round(fault.first) - first, 0), min(round(fault.last), last) - first + 1)
    return rows, [recording.names.index(name) for name in fault.bones]


def _is_swap(fault: Fault) -> bool:
    return fault.kind == "swap" and len(fault.bones) == 2


def _estimate(fill: Fill) -> float:
    return fill.estimate


def _moved_back(track: Array, start: int, stop: int) -> Fill | None:
    """Return a stretch less its offset if it jumps out and back by the same one, since it still holds the motion."""
    if start < 3 or stop > len(track) - 3 or stop - start < 4:
        return None
    velocities = np.array([np.diff(track[row - 2 : row + 2], axis=0) for row in (start, stop)])
    out, back = velocities[:, 1] - velocities[:, [0, 2]].mean(1)
    doubt = norm(out + back) + norm(velocities[:, 0] - velocities[:, 2]).max()
    inside = norm(np.diff(track[start:stop], 2, axis=0)).max()
    if not doubt + inside < 0.25 * norm(out):
        return None
    offsets = np.linspace(out, -back, stop - start)
    return Fill(track[start:stop] - offsets, "moved back onto its path", float(2 * doubt + inside), True)


def _outcome(fault: Fault, fills: list[Fill | None], size: float, unit: str) -> PointRepair:
    """Return a fault's repair from the fills of its gaps, with None for each that could not be filled."""
    made = [fill for fill in fills if fill is not None]
    unfilled = "no rigid neighbours show where it is, and it is too long to fill without them"
    if not made:
        emptied = fault.kind not in _MEASURED_KINDS and fault.severity > 0
        return PointRepair(fault, "emptied" if emptied else NOT_REPAIRED, 0.0, unfilled)
    worst = max(made, key=_estimate)
    review = ""
    if len(made) < len(fills):
        review = f"for some of the points, {unfilled}"
    elif worst.estimate > _REVIEW_ESTIMATE * size:
        review = f"it may be off by {rough(worst.estimate)} {unit}".strip()
    elif not all(fill.tried for fill in made) and fault.last - fault.first >= 3:
        review = "too little of the point is seen to test the fill on"
    return PointRepair(fault, worst.method, worst.estimate, review)

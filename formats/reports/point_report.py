"""A point file's faults and repairs as a report's entry, with the same rows as a take's."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...finding.fault import Fault
from ...keypoints.recording import Recording
from ...keypoints.repair.mending import Mended, place_of
from ...motion.arrays import norm
from .report import Entry, take_entry

_PLOT_POINTS = 120


def describe_points(file: Path, recording: Recording, faults: list[Fault], mended: Mended | None) -> Entry:
    """`mended` is None after a search alone, and else has a repair for each fault that is no suggestion."""
    rows = [asdict(fault) | {"plot": _plot(recording, mended, fault)} for fault in faults if not fault.suggested]
    for row, repair in zip(rows, mended.repairs if mended else []):
        row |= {"method": repair.method, "estimate": repair.estimate, "review": repair.review}
    status = "review" if any(row.get("review") for row in rows) else "faulty" if mended is None else "repaired"
    first = recording.first_frame
    facts: Entry = {"first": first, "last": first + len(recording) - 1, "rate": recording.rate, "faults": rows}
    facts |= {"suggestions": [asdict(fault) for fault in faults if fault.suggested]}
    return take_entry(file, status if rows else "clean") | facts


def _plot(recording: Recording, mended: Mended | None, fault: Fault) -> Entry:
    """The first point's distance from where it was a little before the fault. Missing values are null."""
    rows, (column, *_) = place_of(recording, fault)
    margin = max((rows.stop - rows.start) // 2, 8)
    shown = np.linspace(max(rows.start - margin, 0), min(rows.stop + margin, len(recording)) - 1, _PLOT_POINTS)
    shown = np.unique([*shown.astype(int), rows.start, rows.stop - 1])
    tracks = [each.points[shown, column] for each in (recording, *([mended.recording] if mended else []))]
    origin = tracks[-1][np.isfinite(tracks[-1][:, 0]).argmax()]
    curves = ([float(f"{value:.4g}") if value == value else None for value in norm(track - origin)] for track in tracks)
    plot = {"title": f"{fault.bones[0]}: distance moved", "frames": (shown + recording.first_frame).tolist()}
    return plot | dict(zip(("before", "after"), curves))

"""A point file's faults and repairs as a report's entry, with the same rows as a take's."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from ...finding.fault import Fault
from ...keypoints.recording import Recording
from ...keypoints.repair.mending import Mended, place_of
from .outcome import Entry, status_of_rows
from .report import distances, plot_of, plotted_rows, take_entry


def describe_points(file: Path, recording: Recording, faults: list[Fault], mended: Mended | None) -> Entry:
    """Return the entry. `mended` is None after a search alone, or has a repair for each fault that is no suggestion."""
    rows = [asdict(fault) | {"plot": _plot(recording, mended, fault)} for fault in faults if not fault.suggested]
    for row, repair in zip(rows, mended.repairs if mended else []):
        row |= {"method": repair.method, "estimate": repair.estimate, "review": repair.review}
    entry = take_entry(file, status_of_rows(rows, mended is not None))
    entry |= {
        "first": recording.first_frame,
        "last": recording.first_frame + len(recording) - 1,
        "rate": recording.rate,
    }
    return entry | {"faults": rows, "suggestions": [asdict(fault) for fault in faults if fault.suggested]}


def _plot(recording: Recording, mended: Mended | None, fault: Fault) -> Entry:
    """Return the plot of the fault's first point."""
    rows, columns = place_of(recording, fault)
    shown = plotted_rows(rows, len(recording))
    versions = [recording, mended.recording] if mended else [recording]
    tracks = [version.points[shown, columns[0]] for version in versions]
    return plot_of(f"{fault.bones[0]}: distance moved", shown + recording.first_frame, tracks, distances)

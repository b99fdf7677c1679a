"""What a batch did, as plain data that is written as JSON or drawn as a page."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import Patch
from ...repair import Fault, Repair
from ..files import write_text
from .page import render

FORMAT, VERSION = "bonesetter-report", 1
SUFFIXES = (".json", ".html", ".htm")
_PLOT_POINTS = 120
Entry = dict[str, Any]


def take_entry(file: Path, status: str, message: str = "") -> Entry:
    """`status` is clean, faulty, repaired, review, fitted, skipped or failed."""
    return {"file": str(file), "status": status, "message": message, "warnings": [], "faults": [], "suggestions": []}


def describe(
    file: Path, take: Take, faults: list[Fault], repairs: list[tuple[int, Repair]] | None, names: Entry
) -> Entry:
    """`repairs` is None after a search alone. `names` has the take's armature and action."""
    patches = [repair.patch for _, repair in repairs or []]
    extents = np.array([(patch.rows.start, patch.rows.stop) for patch in patches]).reshape(-1, 2)
    repaired, rows = dict(repairs or []), []
    for index, fault in enumerate(faults):
        if not fault.suggested or index in repaired:
            rows.append(
                asdict(repaired[index].fault if index in repaired else fault)
                | names
                | {"plot": _plot(take, patches, extents, fault)}
            )
        if repair := repaired.get(index):
            rows[-1] |= {"method": repair.method, "estimate": repair.estimate, "review": repair.review}
    doubtful = [
        asdict(fault) | names for index, fault in enumerate(faults) if fault.suggested and index not in repaired
    ]
    status = "review" if any(row.get("review") for row in rows) else "faulty" if repairs is None else "repaired"
    facts: Entry = {"first": float(take.frames[0]), "last": float(take.frames[-1]), "rate": take.rate, "faults": rows}
    facts["searched"] = [names] if names["armature"] else []
    return take_entry(file, status if rows else "clean") | facts | {"suggestions": doubtful}


def merged(entries: list[Entry]) -> Entry:
    """The entries of a file's takes as one, with the worst status."""
    worst = max(entries, key=lambda entry: ("clean", "repaired", "faulty", "review").index(entry["status"]))
    lists = {
        key: [item for entry in entries for item in entry[key]]
        for key in ("faults", "suggestions", "searched", "warnings")
    }
    extent = {"first": min(entry["first"] for entry in entries), "last": max(entry["last"] for entry in entries)}
    return worst | lists | extent | {"message": "; ".join(filter(None, (entry["message"] for entry in entries)))}


def write_report(path: Path, takes: list[Entry]) -> None:
    data = {"format": FORMAT, "version": VERSION, "takes": takes}
    write_text(path, json.dumps(data, indent=1) if path.suffix.lower() == ".json" else render(takes))


def _plot(take: Take, patches: list[Patch], extents: Array, fault: Fault) -> Entry:
    """The first bone's distance or turn from how it stood a little before the fault. Missing values are null."""
    rows, bone = take.rows(fault.first, fault.last), take.skeleton.indices(fault.bones)[0]
    if fault.kind == "dropout":
        bone = max(
            take.skeleton.indices(fault.bones),
            key=lambda index: norm(take.skeleton.tips[index]) * (take.skeleton.parents[index] >= 0),
        )
    margin = max((rows.stop - rows.start) // 2, 8)
    shown = np.linspace(max(rows.start - margin, 0), min(rows.stop + margin, len(take)) - 1, _PLOT_POINTS)
    shown = np.unique([*shown.astype(int), rows.start, rows.stop - 1])
    moving = fault.kind == "teleport"
    tracks = [take.local.at(shown, bone)[moving] for _ in range(2 if patches else 1)]
    for index in np.flatnonzero((extents[:, 0] <= shown[-1]) & (extents[:, 1] > shown[0])):
        patch, (start, stop) = patches[index], extents[index]
        if bone in (patch.moved if moving else patch.turned):
            inside = (shown >= start) & (shown < stop)
            tracks[1][inside] = patch.local[moving][shown[inside] - start, bone]
    finite = np.isfinite(tracks[-1]).all(1)
    origin = tracks[-1][np.argmax(finite)]

    def curve(track: Array) -> list[float | None]:
        values = norm(track - origin) if moving else np.degrees(quat.angle(origin, track))
        return [float(f"{value:.4g}") if np.isfinite(value) else None for value in values]

    title = f"{take.skeleton.names[bone]}: {'distance moved' if moving else 'degrees turned'}"
    return {"title": title, "frames": take.frames[shown].round(3).tolist()} | dict(
        zip(("before", "after"), map(curve, tracks))
    )

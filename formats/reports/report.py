"""What a batch did, as plain data that is written as JSON or drawn as a page."""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...common.wording import count
from ...errors import BonesetterError
from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.input_limits import MAX_FILE_BYTES
from ...motion.take import Patch
from ...repair import Fault, Repair
from ..files import read_text, write_text
from ..text import naming, parse_json, well_formed
from .page import render
from .poses import pose_of

FORMAT, VERSION = "bonesetter-report", 1
SUFFIXES = (".json", ".html", ".htm")
_PLOT_POINTS = 120
_DATA_MARK = "<!--bonesetter-report "
_WRITTEN = ("clean", "repaired", "review", "fitted")
_SHARE_OF_TIME = 0.05  # that a batch may spend on keeping its report up to date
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
    body = TakeAnalysis(take.part(slice(None, None, len(take) // 600 + 1))) if faults else None

    def pose(fault: Fault) -> Entry:
        span = take.rows(fault.first, fault.last)
        near = np.flatnonzero((extents[:, 0] < span.stop) & (extents[:, 1] > span.start))
        return pose_of(take, [patches[index] for index in near], fault, body.ground.up) if body else {}

    for index, fault in enumerate(faults):
        if not fault.suggested or index in repaired:
            rows.append(
                asdict(repaired[index].fault if index in repaired else fault)
                | names
                | {"plot": _plot(take, patches, extents, fault), "pose": pose(fault)}
            )
        if repair := repaired.get(index):
            rows[-1] |= {"method": repair.method, "estimate": repair.estimate, "review": repair.review}
    doubtful = [
        asdict(fault) | names for index, fault in enumerate(faults) if fault.suggested and index not in repaired
    ]
    status = "review" if any(row.get("review") for row in rows) else "faulty" if repairs is None else "repaired"
    facts: Entry = {"first": float(take.frames[0]), "last": float(take.frames[-1]), "rate": take.rate, "faults": rows}
    for row in rows:
        row["size"] = body.size if body else 1.0
    return take_entry(file, status if rows else "clean") | facts | {"suggestions": doubtful}


def merged(entries: list[Entry]) -> Entry:
    """The entries of a file's takes as one, with the worst status."""
    worst = max(entries, key=lambda entry: ("clean", "repaired", "faulty", "review").index(entry["status"]))
    lists = {
        key: [item for entry in entries for item in entry.get(key, [])]
        for key in ("faults", "suggestions", "searched", "notes", "warnings")
    }
    extent = {"first": min(entry["first"] for entry in entries), "last": max(entry["last"] for entry in entries)}
    return worst | lists | extent | {"message": "; ".join(filter(None, (entry["message"] for entry in entries)))}


def write_report(path: Path, takes: list[Entry], unfinished: Sequence[Path] = ()) -> None:
    data = {"format": FORMAT, "version": VERSION, "takes": takes, "unfinished": list(map(str, unfinished))}
    if path.suffix.lower() == ".json":
        write_text(path, json.dumps(data, indent=1))
        return
    note = f'<p class="review">The batch has not reached {count(len(unfinished), "file")}.</p>' * bool(unfinished)
    # The page carries its data, for a batch that is resumed.
    packed = zlib.compress(json.dumps(data).encode()).hex()
    write_text(
        path, render(list(map(_with_names, takes))).replace("</h1>", f"</h1>{note}", 1) + f"{_DATA_MARK}{packed}-->\n"
    )


def _with_names(entry: Entry) -> Entry:
    """For the page, where a take with no faults has no row to name it."""
    names = [f"{take['armature']}, {take['action']}" for take in entry.get("searched", [])]
    return entry | {"warnings": [f"Searched: {'; '.join(names)}."] * (len(names) > 1) + entry["warnings"]}


def read_report(path: Path) -> list[Entry]:
    text = read_text(path, MAX_FILE_BYTES)
    with naming(path), well_formed("report data"):
        if path.suffix.lower() != ".json":
            packed = bytes.fromhex(text.rpartition(_DATA_MARK)[2].partition("-->")[0])
            text = zlib.decompressobj().decompress(packed, MAX_FILE_BYTES).decode()
        if ((data := parse_json(text))["format"], data["version"]) != (FORMAT, VERSION):
            raise ValueError("another format or version")
        return [take_entry(Path(take["file"]), take["status"]) | take for take in data["takes"]]


class RunningReport:
    """A batch's entries. The file is kept nearly up to date, so that even a batch that is killed leaves one."""

    def __init__(self, path: Path | None, files: list[Path]) -> None:
        self.path, self.files, self._due = path, files, 0.0
        self.entries: dict[Path, Entry] = {}

    def resume(self, done: list[Path]) -> None:
        """These files have their output. They keep what the report on disk says of them."""
        earlier: dict[str, Entry] = {}
        with suppress(BonesetterError, OSError):  # with no report to go by, they are only skipped
            takes = read_report(self.path) if self.path else []
            earlier = {os.path.realpath(take["file"]): take for take in takes if take["status"] in _WRITTEN}
        for file in done:
            entry = earlier.get(os.path.realpath(file)) or take_entry(file, "skipped", "The output exists.")
            self.entries[file] = entry | {"file": str(file)}

    def add(self, file: Path, entry: Entry) -> None:
        self.entries[file] = entry
        if len(self.entries) < len(self.files) and (start := time.monotonic()) >= self._due:
            with suppress(BonesetterError):  # the last write will say why, when the work is done
                self.write()
            self._due = start + (time.monotonic() - start) / _SHARE_OF_TIME

    def write(self) -> None:
        if self.path is not None:
            finished = [self.entries[file] for file in self.files if file in self.entries]
            write_report(self.path, finished, [file for file in self.files if file not in self.entries])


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

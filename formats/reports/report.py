"""What a batch did, as plain data that is written as JSON or drawn as a page."""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...errors import BonesetterError
from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.input_limits import MAX_FILE_BYTES
from ...motion.take import Patch
from ...repair import Fault, Repair
from ...repair.one_fault import NOT_REPAIRED
from ..files import read_text, write_text
from ..text import naming, parse_json, well_formed
from .outcome import STATUSES, Entry, status_of_rows, worst_status
from .page import render
from .poses import pose_of

FORMAT, VERSION = "bonesetter-report", 1
SUFFIXES = (".json", ".html", ".htm")
_PLOT_POINTS = 120
_FRAMES_TO_MEASURE = 600  # enough to tell the body's size and which way is up
_DATA_MARK = "<!--bonesetter-report "
_WRITTEN = STATUSES.keys() - {"failed", "faulty", "skipped"}
_SHARE_OF_TIME = 0.05  # that a batch may spend on keeping its report up to date


def take_entry(file: Path, status: str, message: str = "") -> Entry:
    """Return an entry with no faults. `status` is one of `STATUSES`."""
    return {"file": str(file), "status": status, "message": message, "warnings": [], "faults": [], "suggestions": []}


def describe(
    file: Path, take: Take, faults: list[Fault], repairs: list[tuple[int, Repair]] | None, names: Entry
) -> Entry:
    """Return one take's entry. `repairs` is None after a search alone. `names` has the take's armature and action.

    A repair that was rejected comes with its fault marked as suggested, and is listed among the suggestions.
    A cut is certainly there, and only its repair is in doubt, so it is a suggestion that stands among the faults.
    """
    repair_of = dict(repairs or [])
    patches = _Patches([repair.patch for repair in repair_of.values() if not repair.fault.suggested])
    body = TakeAnalysis(take.part(slice(None, None, len(take) // _FRAMES_TO_MEASURE + 1))) if faults else None
    rows, suggestions = [], []
    for index, found in enumerate(faults):
        assert body is not None
        repair = repair_of.get(index)
        fault = repair.fault if repair else found
        row = asdict(fault) | names
        if fault.suggested and fault.kind != "cut":
            suggestions.append(row | ({"rejected": repair.review} if repair else {}))
            continue
        pose = pose_of(take, patches.touching(take.rows(found.first, found.last)), found, body.stance.up)
        row |= {"plot": _plot(take, patches, found), "pose": pose, "size": body.size}
        if repair:
            row |= {"method": repair.method, "estimate": repair.estimate, "review": repair.review}
        elif fault.suggested and repairs is not None:
            row |= {"method": NOT_REPAIRED, "estimate": 0.0, "review": "it may be meant"}
        rows.append(row)
    entry = take_entry(file, status_of_rows(rows, repairs is not None))
    entry |= {"first": float(take.frames[0]), "last": float(take.frames[-1]), "rate": take.rate}
    return entry | {"faults": rows, "suggestions": suggestions}


def merged(entries: list[Entry]) -> Entry:
    """Return the entries of a file's takes as one, with the worst status."""
    status = worst_status(entry["status"] for entry in entries)
    result = dict(next(entry for entry in entries if entry["status"] == status))
    for key in ("faults", "suggestions", "searched", "notes", "steps", "warnings"):
        result[key] = [item for entry in entries for item in entry.get(key, [])]
    return result | {
        "first": min(entry["first"] for entry in entries),
        "last": max(entry["last"] for entry in entries),
        "polished": sum(entry.get("polished", 0) for entry in entries),
        "message": "; ".join(entry["message"] for entry in entries if entry["message"]),
    }


def write_report(path: Path, takes: list[Entry], unfinished: Sequence[Path] = ()) -> None:
    data = {"format": FORMAT, "version": VERSION, "takes": takes, "unfinished": list(map(str, unfinished))}
    if path.suffix.lower() == ".json":
        write_text(path, json.dumps(data, indent=1))
        return
    # The page carries its data, for a batch that is resumed.
    packed = zlib.compress(json.dumps(data).encode()).hex()
    write_text(path, f"{render(takes, len(unfinished))}{_DATA_MARK}{packed}-->\n")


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
        """Enter the files whose output exists, each with its entry from the report on disk if it has one."""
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


class _Patches:
    """A take's patches, indexed so that an hour's thousands are not gone through for each fault."""

    def __init__(self, patches: list[Patch]) -> None:
        self.all = patches
        self._starts = np.array([patch.rows.start for patch in patches])
        self._stops = np.array([patch.rows.stop for patch in patches])

    def touching(self, rows: slice) -> list[Patch]:
        return [self.all[index] for index in np.flatnonzero((self._starts < rows.stop) & (self._stops > rows.start))]


def plotted_rows(rows: slice, length: int) -> Array:
    """Return the rows that a fault's plot shows, in a take of this length: its own and a margin, thinned if many."""
    margin = max((rows.stop - rows.start) // 2, 8)
    even = np.linspace(max(rows.start - margin, 0), min(rows.stop + margin, length) - 1, _PLOT_POINTS)
    return np.unique([*even.astype(int), rows.start, rows.stop - 1])


def plot_of(title: str, frames: Array, tracks: list[Array], measure: Callable[[Array, Array], Array]) -> Entry:
    """Return a plot of how far a track, before and perhaps after its repair, is from its first known value.

    `measure(origin, track)` gives that distance or angle. Missing values are null.
    """
    origin = tracks[-1][np.isfinite(tracks[-1]).all(1).argmax()]
    plot = {"title": title, "frames": frames.round(3).tolist()}
    for when, track in zip(("before", "after"), tracks):
        plot[when] = [float(f"{value:.4g}") if np.isfinite(value) else None for value in measure(origin, track)]
    return plot


def distances(origin: Array, track: Array) -> Array:
    return norm(track - origin)


def _degrees(origin: Array, track: Array) -> Array:
    return np.degrees(quat.angle(origin, track))


def _plot(take: Take, patches: _Patches, fault: Fault) -> Entry:
    """Return the plot of the fault's first bone, or in a dropout of the longest."""
    skeleton, bones = take.skeleton, take.skeleton.indices(fault.bones)
    bone = bones[0]
    if fault.kind == "dropout":
        bone = max(bones, key=lambda index: norm(skeleton.tips[index]) * (skeleton.parents[index] >= 0))
    shown = plotted_rows(take.rows(fault.first, fault.last), len(take))
    moving = fault.kind == "teleport"
    part = int(moving)  # of a pose: its rotations, or its positions
    before = take.local.at(shown, bone)[part]
    after = before.copy()
    for patch in patches.touching(slice(shown[0], shown[-1] + 1)):
        if bone in (patch.moved if moving else patch.turned):
            inside = (shown >= patch.rows.start) & (shown < patch.rows.stop)
            after[inside] = patch.local[part][shown[inside] - patch.rows.start, bone]
    title = f"{skeleton.names[bone]}: {'distance moved' if moving else 'degrees turned'}"
    tracks = [before, after] if patches.all else [before]
    return plot_of(title, take.frames[shown], tracks, distances if moving else _degrees)

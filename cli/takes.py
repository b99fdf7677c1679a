"""Search or repair one file."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

from ..finding.evidence import FEWEST_FRAMES
from ..finding.notes import take_notes
from ..finding.search import find_faults
from ..formats.fault_list import faults_for, read_faults
from ..formats.files import check_readable, check_suffix, identity
from ..formats.points.file import POINTS
from ..formats.reports.report import Entry, describe, merged
from ..formats.smpl import PICKLES
from ..formats.text import naming
from ..motion import Take
from ..motion.input_limits import MAX_FILE_BYTES
from ..motion.take import Patch
from ..prediction.library import Example
from ..repair.one_fault import NOT_REPAIRED
from ..repair.pipeline import as_example, clean
from .documents import BlenderDocument, OpenTake, open_document
from .paths import TAKES, gather
from .points import process_points
from .smpl_files import reads_as_smpl
from .tools import ToolRun, tools_asked


def process_take(source: Path, target: Path | None, options: Namespace) -> Entry:
    """With no target, only search."""
    if not reads_as_smpl(source, target):
        check_suffix(source, TAKES + POINTS + PICKLES)
        if source.suffix.lower() in POINTS:
            return process_points(source, target, options)
        check_suffix(target or source, TAKES)
    listed = None
    if target is not None and options.faults is not None:
        listed = faults_for(read_faults(options.faults), source, options.only_input)
    # Blender holds one file at a time, so the others are read first.
    library = [] if target is None else _library(source, options)
    with naming(source):
        document = open_document(source, target, options)
        entries = [
            _process(source, opened, target is not None, library, options)
            | {"searched": [{"armature": opened.armature, "action": opened.action}] if opened.armature else []}
            for opened in document.takes(listed, target)
        ]
        if target is not None:
            document.save(target)
    entry = merged(entries)
    return entry | {"warnings": list(dict.fromkeys(document.warnings + entry["warnings"]))}


def _process(
    source: Path, opened: OpenTake, repairing: bool, library: list[tuple[Path, Example]], options: Namespace
) -> Entry:
    take, names = opened.take, {key: getattr(opened, key) * opened.one_of_many for key in ("armature", "action")}
    warnings = (
        []
        if len(take) >= FEWEST_FRAMES
        else [f"{opened.action or 'The take'} is too short to search for anything but missing values."]
    )
    if not repairing:
        faults = find_faults(take, options.sensitivity, suggestions=True)
        return describe(source, take, faults, None, names) | {"warnings": warnings, "notes": _notes(take, options)}
    misfits = {example: example.misfit(take.skeleton) for _, example in library}
    warnings += [
        f"{path} is of another rig, so nothing is learned from it: {misfits[e]}." for path, e in library if misfits[e]
    ]
    solver, child = (word.upper().replace("-", "_") for word in (options.solver, options.child))
    how = replace(opened.options, solver=solver, child=child, examples=[e for e, cause in misfits.items() if not cause])
    faults, repairs = clean(take, opened.faults, how, options.sensitivity)
    warnings += [f"{repair.summary()}." for _, repair in repairs if repair.method == NOT_REPAIRED]
    entry, polished = describe(source, take, faults, repairs, names), np.zeros(len(take), bool)

    tools = ToolRun(take if opened.is_spare or not tools_asked(options) else take.patched([]), options)

    def patches() -> Iterator[Patch]:
        """Yield one patch at a time, so that a BVH never holds an hour's at once."""
        yield from (repair.patch for _, repair in repairs)
        if tools_asked(options):
            for _, repair in repairs:
                repair.patch.apply_to(tools.take.local)
            for patch in tools.patches():
                polished[patch.rows] = True
                yield patch

    entry["notes"] = _notes(take, options) if options.report is not None else []
    opened.apply(patches())
    if tools.is_new:
        opened.replace(tools.take)
    message = f"polishing changed {polished.sum()} frames" if polished.any() else ""
    return entry | {"warnings": warnings + tools.warnings, "message": message}


def _notes(take: Take, options: Namespace) -> list[Entry]:
    """Of the take as it came, without those that a tool of this run answers."""
    return [asdict(note) for note in take_notes(take) if not getattr(options, note.tool, False)]


def _library(source: Path, options: Namespace) -> list[tuple[Path, Example]]:
    paths = [path for path in gather(options.learn_from or [], TAKES) if identity(path) != identity(source)]
    for path in paths:
        check_suffix(path, TAKES)
        check_readable(path, MAX_FILE_BYTES)
    in_blender = source.suffix.lower() == ".blend"  # whose bones have axes of their own
    return [
        (path, example)
        for path in paths
        for example in _examples(path, path.stat().st_mtime_ns, options.rate, in_blender)
    ]


@cache
def _examples(path: Path, _changed: int, rate: float | None, in_blender: bool) -> list[Example]:
    """Kept for the other files of a batch."""
    options = Namespace(rate=rate, armature=None, action=None)
    with naming(path):
        document = BlenderDocument(path, options) if in_blender else open_document(path, None, options)
        return [as_example(opened.take) for opened in document.takes(None, None)]

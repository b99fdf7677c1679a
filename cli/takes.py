"""Search or repair one file."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..finding.fault import Fault
from ..finding.features import FEWEST_FRAMES
from ..finding.notes import take_notes
from ..finding.search import find_faults
from ..formats.fault_list import faults_for, read_faults
from ..formats.files import check_readable, check_suffix, file_identity
from ..formats.points.file import POINTS
from ..formats.reports.outcome import UNSEARCHED
from ..formats.reports.report import Entry, describe, merged
from ..formats.smpl import PICKLES
from ..formats.text import naming
from ..motion import Take
from ..motion.input_limits import MAX_FILE_BYTES
from ..motion.take import Patch
from ..polish.recipe import REPAIR
from ..prediction.library import Example
from ..repair.one_fault import NOT_REPAIRED, Options, Repair
from ..repair.pipeline import as_example, clean
from ..toolbox import TOOLS
from . import workers
from .documents import BlenderDocument, OpenTake, open_document
from .open_take import as_played
from .paths import TAKES, input_files
from .points import process_points
from .smpl_files import reads_as_smpl
from .tools import ToolRun, is_skipped, step_phrases
from .up_axis import up_axes


def process_take(source: Path, target: Path | None, options: Namespace) -> Entry:
    """Repair a file into the target or, with none, only search it. Return its entry in the report."""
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
            _process(source, target, document, opened, library, options)
            | {"searched": [{"armature": opened.armature, "action": opened.action}] if opened.armature else []}
            | (UNSEARCHED if is_skipped(REPAIR, options) else {})
            for opened in document.takes(listed, target)
        ]
        if target is not None:
            document.save(target)
    entry, reduction = merged(entries), document.reduction
    entry["message"] = "; ".join(filter(None, [entry["message"], reduction.summary()]))
    if reduction.after != reduction.before:
        entry["polished"] = max(entry["polished"], round(entry["last"] - entry["first"]) + 1)
    return entry | {"warnings": list(dict.fromkeys(document.warnings + entry["warnings"]))}


def _process(
    source: Path,
    target: Path | None,
    document: Any,
    opened: OpenTake,
    library: list[tuple[Path, Example]],
    options: Namespace,
) -> Entry:
    """Search one take or, if there is a target, repair it and run the tools. Return its part of the report."""
    up, warnings = up_axes(document, target, options)
    take = replace(opened.take, up=up.stated)
    names = {key: getattr(opened, key) if opened.one_of_many else "" for key in ("armature", "action")}
    if len(take) < FEWEST_FRAMES:
        warnings.append(f"{opened.action or 'The take'} is too short to search for anything but missing values.")
    if target is None:
        faults = find_faults(take, options.sensitivity, suggestions=True)
        return _described(source, take, faults, None, names) | {"warnings": warnings, "notes": _notes(take)}
    how = _repair_options(opened, library, options, warnings)
    if options.jobs > 1 and how.refusal is None and take.skeleton.controls is None:
        how = replace(how, mapper=workers.mapper(options.jobs))
    faults, repairs = clean(take, [] if is_skipped(REPAIR, options) else opened.faults, how, options.sensitivity)
    if opened.key_repairs:
        keyed = opened.key_repairs([repair for _, repair in repairs], opened.faults is not None)
        repairs = [(index, repair) for (index, _), repair in zip(repairs, keyed)]
    warnings += [
        f"{repair.summary()}." for _, repair in repairs if repair.method == NOT_REPAIRED and not repair.fault.suggested
    ]
    entry = _described(source, take, faults, repairs, names)
    tools = ToolRun(take if opened.is_spare else take.patched([]), options, up.wanted)
    polished = _apply(opened, [repair.patch for _, repair in repairs], tools)
    said = step_phrases(tools.steps)
    if tools.is_new and tools.clip_tools:
        said.append(", ".join(tool.done.lower() for tool in tools.clip_tools) + f" ({polished} frames)")
    elif polished:
        said.append(f"polishing changed {polished} frames")
    # In Place makes the feet slide on purpose.
    unwanted = ("restore_travel", "plant_feet") if TOOLS["in_place"] in tools.clip_tools else ()
    notes = [note for note in _notes(tools.take) if note["tool"] not in unwanted]
    outcome = {"notes": notes, "polished": polished, "steps": tools.steps, "message": "; ".join(said)}
    return entry | outcome | {"warnings": warnings + tools.warnings}


def _described(
    source: Path, take: Take, faults: list[Fault], repairs: list[tuple[int, Repair]] | None, names: Entry
) -> Entry:
    if source.suffix.lower() == ".fbx":  # no other format keeps its capture's samples and its frames apart
        faults = [as_played(take, fault) for fault in faults]
        repairs = repairs and [(index, replace(each, fault=as_played(take, each.fault))) for index, each in repairs]
    return describe(source, take, faults, repairs, names)


def _repair_options(
    opened: OpenTake, library: list[tuple[Path, Example]], options: Namespace, warnings: list[str]
) -> Options:
    """Return how to repair a take, and add a warning for each take of the library that does not fit it."""
    examples = []
    for path, example in library:
        if cause := example.misfit(opened.take.skeleton):
            warnings.append(f"{path} is of another rig, so nothing is learned from it: {cause}.")
        else:
            examples.append(example)
    solver, child = (word.upper().replace("-", "_") for word in (options.solver, options.child))
    return replace(opened.options, solver=solver, child=child, examples=examples)


def _apply(opened: OpenTake, repairs: list[Patch], tools: ToolRun) -> int:
    """Store the repairs and then what the tools make of the take. Return how many frames the tools changed."""
    polished = np.zeros(len(opened.take), bool)

    def patches() -> Iterator[Patch]:
        """Yield one patch at a time, so that a BVH never holds an hour's at once."""
        yield from () if opened.key_repairs else repairs
        for patch in repairs:
            patch.apply_to(tools.take.local)
        for patch in tools.patches():
            polished[patch.rows] = True
            yield patch

    opened.apply(patches())
    if tools.is_new:
        opened.replace(tools.take)
    return len(tools.take) if tools.is_new else int(polished.sum())


def _notes(take: Take) -> list[Entry]:
    return [{"kind": note.kind, "text": note.text, "tool": note.tool} for note in take_notes(take)]


def _library(source: Path, options: Namespace) -> list[tuple[Path, Example]]:
    paths = [
        path for path in input_files(options.learn_from or [], TAKES) if file_identity(path) != file_identity(source)
    ]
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
    """Return a library file's takes. They are cached for the other files of a batch, until the file changes."""
    options = Namespace(rate=rate, armature=None, action=None)
    with naming(path):
        document = BlenderDocument(path, options) if in_blender else open_document(path, None, options)
        return [as_example(opened.take) for opened in document.takes(None, None)]

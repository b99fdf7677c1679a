"""Search or repair one file."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..finding.evidence import FEWEST_FRAMES
from ..finding.search import find_faults
from ..formats.fault_list import faults_for, read_faults
from ..formats.files import check_suffix
from ..formats.points.file import POINTS
from ..formats.reports.report import Entry, describe, merged
from ..formats.text import naming
from ..motion.take import rows_changed
from ..prediction.library import Example
from ..repair import Fault
from ..repair.one_fault import NOT_REPAIRED
from ..repair.pipeline import as_example, clean
from .documents import BlenderDocument, BvhDocument, OpenTake, needs_blender
from .paths import TAKES, gather
from .points import mend_file
from .tools import polish


def process_take(source: Path, target: Path | None, options: Namespace) -> Entry:
    """With no target, only search."""
    if target is not None and source.suffix.lower() in POINTS:
        return mend_file(source, target, options)
    for path in (source, target or source):
        check_suffix(path, TAKES)
    listed = None
    if target is not None and options.faults is not None:
        listed = faults_for(read_faults(options.faults), source, options.only_input)
    through_blender = needs_blender(source, target)
    # Blender holds one file at a time, so the others are read first.
    library = [] if target is None else _library(source, options, through_blender)
    document = (BlenderDocument if through_blender else BvhDocument)(source, options)
    with naming(source, target):
        entries = [
            _process(source, opened, listed, target is not None, library, options)
            for opened in document.takes(listed, target)
        ]
        if target is not None:
            document.save(target)
    entry = merged(entries)
    return entry | {"warnings": list(dict.fromkeys(document.warnings + entry["warnings"]))}


def _process(
    source: Path,
    opened: OpenTake,
    listed: list[Fault] | None,
    repairing: bool,
    library: list[tuple[Path, Example]],
    options: Namespace,
) -> Entry:
    take, names = opened.take, {"armature": opened.armature, "action": opened.action}
    warnings = (
        []
        if len(take) >= FEWEST_FRAMES
        else [f"{opened.action or 'The take'} is too short to search for anything but missing values."]
    )
    if not repairing:
        faults = find_faults(take, options.sensitivity, suggestions=True)
        return describe(source, take, faults, None, names) | {"warnings": warnings}
    if listed is not None and opened.armature:
        listed = [fault for fault in listed if (fault.armature, fault.action) == (opened.armature, opened.action)]
    misfits = {example: example.misfit(take.skeleton) for _, example in library}
    warnings += [
        f"{path} is of another rig, so nothing is learned from it: {misfits[e]}." for path, e in library if misfits[e]
    ]
    solver, child = (word.upper().replace("-", "_") for word in (options.solver, options.child))
    how = replace(opened.options, solver=solver, child=child, examples=[e for e, cause in misfits.items() if not cause])
    faults, repairs = clean(take, listed, how, options.sensitivity)
    warnings += [f"{repair.summary()}." for _, repair in repairs if repair.method == NOT_REPAIRED]
    patches = [repair.patch for _, repair in repairs]
    polished = polish(take, patches, options)
    opened.apply(patches + polished)
    message = f"polishing changed {rows_changed(polished)} frames" if polished else ""
    return describe(source, take, faults, repairs, names) | {"warnings": warnings, "message": message}


def _library(source: Path, options: Namespace, through_blender: bool) -> list[tuple[Path, Example]]:
    paths = [path for path in gather(options.learn_from or [], TAKES) if path.resolve() != source.resolve()]
    for path in paths:
        check_suffix(path, TAKES)
    return [
        (path, example)
        for path in paths
        for example in _examples(path, path.stat().st_mtime_ns, options.rate, through_blender)
    ]


@cache
def _examples(path: Path, _changed: int, rate: float | None, through_blender: bool) -> list[Example]:
    """Kept for the other files of a batch."""
    options = Namespace(rate=rate, armature=None, action=None)
    document = (BlenderDocument if through_blender or needs_blender(path, None) else BvhDocument)(path, options)
    with naming(path):
        return [as_example(opened.take) for opened in document.takes(None, None)]

"""Search or repair one file."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from ..formats.fault_list import faults_for, read_faults
from ..formats.files import check_suffix
from ..formats.points import POINTS
from ..formats.report import Entry, describe
from ..formats.text import naming
from ..motion import Take
from ..motion.take import Patch
from ..polish.contacts import find_contacts
from ..polish.planting import plant_feet
from ..polish.smoothing import smooth
from ..repair.clean import clean
from ..repair.finding import find_faults
from ..repair.study import Study
from .documents import BlenderDocument, BvhDocument, needs_blender
from .paths import TAKES
from .points import mend_file


def process_take(source: Path, target: Path | None, options: Namespace) -> Entry:
    """With no target, only search."""
    if target is not None and source.suffix.lower() in POINTS:
        return mend_file(source, target, options)
    for path in (source, target or source):
        check_suffix(path, TAKES)
    listed = None
    if target is not None and options.faults is not None:
        listed = faults_for(read_faults(options.faults), source, options.only_input)
    document = (BlenderDocument if needs_blender(source, target) else BvhDocument)(source, options, listed or [])
    take = document.take
    with naming(source, target):
        if target is None:
            faults = find_faults(take, options.sensitivity)
            return describe(source, take, faults, None) | {"warnings": document.warnings}
        solver, child = (word.upper().replace("-", "_") for word in (options.solver, options.child))
        faults, repairs = clean(take, listed, solver, child, options.sensitivity)
        patches = [repair.patch for _, repair in repairs]
        polish = _polish(take, patches, options)
        document.save(patches + polish, target)
    frames = len({row for patch in polish for row in range(patch.rows.start, patch.rows.stop)})
    message = f"smoothing or planting changed {frames} frames" if polish else ""
    return describe(source, take, faults, repairs) | {"warnings": document.warnings, "message": message}


def _polish(take: Take, repairs: list[Patch], options: Namespace) -> list[Patch]:
    """Smoothing comes first, since it would loosen planted feet a little."""
    patches: list[Patch] = []
    if options.smooth or options.cutoff:
        patches += smooth(Study(take.patched(repairs)), cutoff=options.cutoff)
    if options.plant_feet:
        study = Study(take.patched(repairs + patches))
        patches += plant_feet(study, find_contacts(study))
    return patches

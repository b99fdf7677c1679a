"""Search or repair one file."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from ..errors import BonesetterError
from ..formats.fault_list import faults_for, read_faults
from ..formats.report import Entry, describe
from ..repair.clean import clean_steps
from ..repair.finding import search_steps
from ..repair.study import Study
from ..steps import finish
from .documents import BlenderDocument, BvhDocument, needs_blender
from .paths import TAKES, check_suffix


def process_take(source: Path, target: Path | None, options: Namespace) -> Entry:
    """With no target, only search."""
    for path in (source, target or source):
        check_suffix(path, TAKES)
    listed = None
    if target is not None and options.faults is not None:
        listed = faults_for(read_faults(options.faults), source, options.only_input)
    document = (BlenderDocument if needs_blender(source, target) else BvhDocument)(source, options, listed or [])
    try:
        study = Study(document.take)
        faults = finish(search_steps(study, options.sensitivity)) if listed is None else listed
        repairs = None
        if target is not None:
            solver, child = (word.upper().replace("-", "_") for word in (options.solver, options.child))
            repairs = finish(clean_steps(study, faults, solver, child, options.sensitivity if listed is None else None))
            document.save([repair for _, repair in repairs], target)
    except BonesetterError as error:
        if str(error).startswith(f"{target}:"):
            raise
        raise BonesetterError(f"{source}: {error}") from error
    return describe(source, document.take, faults, repairs) | {"warnings": document.warnings}

"""Search, repair or fit one point file."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.wording import count, listing
from ..errors import BonesetterError
from ..formats.bvh.export import from_take
from ..formats.fault_list import faults_for, read_faults
from ..formats.files import check_suffix
from ..formats.models import read_model
from ..formats.points.file import POINTS, may_hold_points, open_points, save_points, write_angles
from ..formats.points.source import import_optional
from ..formats.reports.outcome import UNSEARCHED, Entry
from ..formats.reports.plots import PLOTS, write_plot
from ..formats.reports.point_report import describe_points
from ..formats.reports.report import take_entry
from ..formats.text import naming
from ..keypoints import Fitted, Recording, find_point_faults, fit, mend_points
from ..keypoints.fitting.as_take import DEFAULT_RATE, on_scene_frames, to_take
from ..keypoints.repair.search import ASSUMED_RATE
from ..motion import quaternions as quat
from ..motion.take import Y_UP_TO_Z_UP
from ..polish.recipe import REPAIR
from . import interrupts, workers
from .batch import Files
from .blender import require_blender, silenced
from .paths import plot_path
from .smpl_files import reads_as_smpl
from .tools import is_skipped, tools_asked

FIT_OUTPUTS = (".csv", ".npz", ".bvh", ".blend")
_WORTH_PROCESSES = 4000  # frames


def without_unrelated_tables(files: Files, options: Namespace) -> Files:
    """Return the files without those that a folder gave only for their ending.

    These are tables and arrays that hold no points, and point files in a job that is for takes.
    """
    found = [file for file in files if file not in options.inputs and file.suffix.lower() in POINTS]
    found = [file for file in found if not reads_as_smpl(file, files[file])]
    strays = {file for file in found if not may_hold_points(file)}
    if len(found) < len(files) and _for_skeletons(options):
        strays.update(found)
    elif len(found) < len(files) and getattr(options, "faults", None):
        named = {Path(name).name for name in read_faults(options.faults)}
        strays.update(file for file in found if file.name not in named)
    if len(strays) == len(files):  # each will say what it lacks
        return files
    if strays and not options.quiet:
        print(
            f"Leaving out {listing(sorted(map(str, strays)), 4)}: no take, and no points to work on.", file=sys.stderr
        )
    return {file: target for file, target in files.items() if file not in strays}


def process_points(source: Path, target: Path | None, options: Namespace) -> Entry:
    """Repair a point file or, with no target, only search it. Return its entry in the report."""
    check_suffix(target or source, POINTS)
    if asked := _for_skeletons(options):
        raise BonesetterError(f"{source}: {asked[0]} is for skeletons, not for keypoints.")
    opened = open_points(source)
    recording, warnings = _as_stated(opened.recording, options), list(opened.warnings)
    if skipped := is_skipped(REPAIR, options):
        faults = []
    elif getattr(options, "faults", None) is None:
        faults = find_point_faults(recording, options.sensitivity, suggestions=True)
    else:
        faults = faults_for(read_faults(options.faults), source, options.only_input)
    if faults and not recording.rate:
        warnings.append(
            f"The file gives no frame rate, so faults are judged at {ASSUMED_RATE:g}: state it with --rate."
        )
    if target is None:
        never = [name for name, seen in zip(recording.names, recording.confidence.any(0)) if not seen]
        warnings += [f"Never seen: {listing(never)}."] if never else []
        return describe_points(source, recording, faults, None) | {"warnings": warnings}
    with naming(source):
        mended = mend_points(recording, [fault for fault in faults if not fault.suggested])
    entry = describe_points(source, recording, faults, mended) | (UNSEARCHED if skipped else {})
    interrupts.hold()
    warnings += mended.missing_warnings() + save_points(target, mended.recording, opened, source)
    removed, filled = int(mended.spikes.sum()), int(mended.filled.sum())
    message = f"{count(filled, 'point')} filled" if faults else ""
    if removed:
        message = f"{count(removed, 'wrong point')} removed, {message}"
    status = "review" if mended.missing_warnings() else entry["status"]
    return entry | {"status": status, "warnings": warnings, "message": message}


def fit_file(source: Path, target: Path | None, options: Namespace) -> Entry:
    """Fit the model to a point file and write the result. Return its entry in the report."""
    assert target is not None
    check_suffix(target, FIT_OUTPUTS)
    plot = _plot_path(target, options)
    if target.suffix.lower() == ".blend":
        require_blender(target)
    model, opened = read_model(options.model), open_points(source)
    recording = _as_stated(opened.recording, options)
    recording = replace(recording, rate=recording.rate or model.rate or options.fps)
    with naming(source):
        mapper: Any = workers.mapper(options.jobs) if options.jobs > 1 and len(recording) > _WORTH_PROCESSES else map
        how = {name: getattr(options, name) for name in ("method", "subject", "stabilize")}
        result = fit(recording, model, align_first=not options.no_align, mapper=mapper, **how)
        result = result.resampled(options.fps) if options.fps else result
    warnings, armature = opened.warnings + result.notes, target.suffix.lower() in (".bvh", ".blend")
    if armature and result.rate is None:
        warnings.append(f"The file gives no frame rate, so {DEFAULT_RATE:g} is assumed: state it with --rate.")
    if armature and model.resizes and not result.unit:
        warnings.append("The file gives no unit, so the armature has its numbers as they are: state it with --unit.")
    if result.first_frame > 1 and target.suffix.lower() == ".bvh":
        warnings.append(f"BVH has no frame numbers: its first row is frame {result.first_frame}.")
    elif target.suffix.lower() == ".blend":
        result, moved = on_scene_frames(result, len(result.points))
        warnings += moved
    if plot is not None:  # first, since a resumed batch takes the output to mean that the file is done
        write_plot(plot, result)
    interrupts.hold()
    _save(result, target, source.stem)
    distance = f"{np.nanmean(result.residuals):.3g} {result.unit}".strip()
    message = f"{len(result.points)} frames fitted, at a mean distance of {distance} from the keypoints"
    return take_entry(source, "fitted", message) | {"warnings": warnings}


def _as_stated(recording: Recording, options: Namespace) -> Recording:
    """Return the recording with the rate and the unit that the flags give."""
    return replace(recording, rate=options.rate or recording.rate, unit=options.unit or recording.unit)


def _for_skeletons(options: Namespace) -> list[str]:
    """Return the given flags that mean nothing for points."""
    if options.command != "repair":
        return []
    others = {"--learn-from": options.learn_from, "--reduce": options.reduce}
    return tools_asked(options) + [flag for flag, value in others.items() if value]


def _plot_path(target: Path, options: Namespace) -> Path | None:
    if (path := plot_path(target, options)) is None:
        return None
    check_suffix(path, PLOTS)
    import_optional("matplotlib", "plot")
    return path


def _save(result: Fitted, target: Path, name: str) -> None:
    if target.suffix.lower() == ".bvh":
        from_take(to_take(result).transformed(quat.inverse(Y_UP_TO_Z_UP), 1.0)).write(target)
    elif target.suffix.lower() == ".blend":
        with silenced():
            from ..scene.armature import building
            from ..scene.files import loading as files

            files.clear()
            building.build_armature(to_take(result), name)
            files.save_blend(target)
    else:
        write_angles(target, result)

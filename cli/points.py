"""Mend or fit one keypoint file."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import BonesetterError
from ..formats.bvh.export import from_take
from ..formats.files import check_suffix
from ..formats.models import read_model
from ..formats.points import read_points, write_points
from ..formats.points.file import POINTS, extra, write_angles
from ..formats.reports.plots import PLOTS, write_plot
from ..formats.reports.report import Entry, take_entry
from ..formats.text import naming
from ..keypoints import Fitted, fit, mend_points
from ..keypoints.posing import DEFAULT_RATE, to_take
from ..motion import quaternions as quat
from ..motion.take import Y_UP_TO_Z_UP
from . import interrupts, workers
from .blender import require_blender, silenced
from .paths import plot_path
from .tools import tools_asked

FITS = (".csv", ".npz", ".bvh", ".blend")
_WORTH_PROCESSES = 4000  # frames


def mend_file(source: Path, target: Path, options: Namespace) -> Entry:
    check_suffix(target, POINTS)
    if (
        asked := tools_asked(options)
        + ["--faults"] * bool(options.faults)
        + ["--learn-from"] * bool(options.learn_from)
    ):
        raise BonesetterError(f"{source}: {asked[0]} is for skeletons, not for keypoints.")
    recording = read_points(source)
    mended = mend_points(replace(recording, rate=options.rate or recording.rate))
    interrupts.hold()
    write_points(target, mended.recording)
    status = "review" if mended.account() else "repaired" if mended.filled.any() else "clean"
    message = f"{mended.spikes.sum()} spikes removed, {mended.filled.sum()} points filled"
    return take_entry(source, status, message) | {"warnings": mended.account()}


def fit_file(source: Path, target: Path | None, options: Namespace) -> Entry:
    assert target is not None
    check_suffix(target, FITS)
    plot = _plot_path(target, options)
    if target.suffix.lower() == ".blend":
        require_blender(target)
    model, recording = read_model(options.model), read_points(source)
    recording = replace(recording, rate=options.rate or recording.rate or model.rate or options.fps)
    with naming(source):
        mapper: Any = workers.mapper(options.jobs) if options.jobs > 1 and len(recording) > _WORTH_PROCESSES else map
        result = fit(recording, model, method=options.method, align_first=not options.no_align, mapper=mapper)
        result = result.resampled(options.fps) if options.fps else result
    warnings = list(result.notes)
    if result.rate is None and target.suffix.lower() in (".bvh", ".blend"):
        warnings.append(f"The file gives no frame rate, so {DEFAULT_RATE:g} is assumed: state it with --rate.")
    if plot is not None:  # first, since a resumed batch takes the output to mean that the file is done
        write_plot(plot, result)
    interrupts.hold()
    _save(result, target, source.stem)
    distance = f"{np.nanmean(result.residuals):.3g} {result.unit}".strip()
    message = f"{len(result.points)} frames fitted, at a mean distance of {distance} from the keypoints"
    return take_entry(source, "fitted", message) | {"warnings": warnings}


def _plot_path(target: Path, options: Namespace) -> Path | None:
    if (path := plot_path(target, options)) is None:
        return None
    check_suffix(path, PLOTS)
    extra("matplotlib", "plot")
    return path


def _save(result: Fitted, target: Path, name: str) -> None:
    if target.suffix.lower() == ".bvh":
        from_take(to_take(result).transformed(quat.inverse(Y_UP_TO_Z_UP), 1.0)).write(target)
    elif target.suffix.lower() == ".blend":
        with silenced():
            from ..scene import files
            from ..scene.armature import building

            files.clear()
            building.build_armature(to_take(result), name)
            files.save_blend(target)
    else:
        write_angles(target, result)

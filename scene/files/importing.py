"""A take from a file that Blender imports badly or not at all: BVH, SMPL parameters, or joint positions."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis.units import METRES_PER_UNIT, guess_unit
from ...analysis.way_up import is_z_up
from ...errors import BonesetterError, check_choice
from ...formats.bvh import Bvh
from ...formats.files import check_suffix
from ...formats.smpl import SMPL_FILES
from ...formats.smpl.body_model import BodyModel
from ...formats.smpl.file import SmplFile
from ...formats.smpl.tracks import AXES, Overrides, turn_to_y_up
from ...motion.input_limits import LAST_FRAME
from ...motion.take import Y_UP_TO_Z_UP, Take
from ..armature.building import fit_scene
from .bvh import add_take, rate_warnings

IMPORTED = (".bvh", *SMPL_FILES)


def import_take(
    path: str | Path,
    *,
    rate: float | None = None,
    unit: str | None = None,
    up: str | None = None,
    body_model: str | Path | None = None,
) -> tuple[list[Any], list[str]]:
    """Add an upright armature, in metres, for each person in a file. Return the armatures and any warnings.

    `rate`, `unit` ("m", "cm", "mm" or "in") and `up` (such as "+Z") replace what the file states or what is guessed.
    `body_model` is your own SMPL model file, for exact joints. Gaps are listed as faults if the add-on is enabled.
    """
    path = Path(path)
    check_suffix(path, IMPORTED)
    check_choice("unit", unit or "m", list(METRES_PER_UNIT))
    check_choice("up", up or "+Y", AXES)
    if rate is not None and not 0.01 <= rate <= 1e5:
        raise BonesetterError(f"The rate must be from 0.01 to 100,000, not {rate:g}.")
    model = BodyModel.read(Path(body_model)) if body_model else None
    told = Overrides(rate, METRES_PER_UNIT[unit] if unit else None, up, model)
    takes, warnings = _read_bvh(path, told) if path.suffix.lower() == ".bvh" else _read_smpl(path, told)

    frames = np.concatenate([take.frames for take in takes.values()])
    shift = 0.0 if frames.min() >= 0 and frames.max() <= LAST_FRAME else 1 - frames.min()
    if shift:
        warnings.append(f"It starts on frame {frames.min():.0f}, where a scene cannot hold it, and now starts on 1.")
    rate = next(iter(takes.values())).rate
    warnings += rate_warnings(rate)
    armatures = [
        add_take(replace(take, frames=take.frames + shift).transformed(Y_UP_TO_Z_UP, 1.0), name)
        for name, take in takes.items()
    ]
    fit_scene(rate, np.sort(frames + shift))
    return armatures, warnings


def _read_bvh(path: Path, told: Overrides) -> tuple[dict[str, Take], list[str]]:
    """Return the take by its name, in metres with Y up, and any warnings."""
    file = Bvh.read(path)
    take, warnings, metres = file.take(), list(file.motion.warnings), told.metres
    if metres is None:
        guess = guess_unit(take)
        metres = guess.metres
        if metres != 1:
            warnings.append(guess.sentence)
    up = told.up or ("+Z" if is_z_up(take) else "+Y")
    if up == "+Z" and told.up is None:
        warnings.append("The body stands along Z, so that is taken to be up.")
    take = replace(take, rate=told.rate or take.rate).transformed(turn_to_y_up(up), metres)
    return {path.stem: take}, warnings


def _read_smpl(path: Path, told: Overrides) -> tuple[dict[str, Take], list[str]]:
    """Return each person's take by name, in metres with Y up, and any warnings."""
    file = SmplFile.read(path, told)
    return dict(zip(file.object_names(path), (track.take for track in file.tracks))), file.warnings

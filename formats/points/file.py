"""Keypoint files of every format. Nothing is ever unpickled."""

from __future__ import annotations

import importlib
import zipfile
import zlib
from pathlib import Path
from types import ModuleType

import numpy as np

from ...errors import BonesetterError
from ...keypoints.fitting import Fitted
from ...keypoints.recording import Recording
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import check_readable, check_suffix, read_text, replacing, write_text
from ..text import naming, unique_names
from .tables import dump_csv, dump_trc, parse_csv, parse_trc, table

POINTS = (".csv", ".trc", ".npy", ".npz", ".c3d")


def read_points(path: str | Path) -> Recording:
    path = Path(path)
    check_suffix(path, POINTS)
    check_readable(path, MAX_FILE_BYTES)
    with naming(path):
        match path.suffix.lower():
            case ".csv":
                return parse_csv(read_text(path, MAX_FILE_BYTES))
            case ".trc":
                return parse_trc(read_text(path, MAX_FILE_BYTES))
            case ".c3d":
                return _read_c3d(path)
        return _read_arrays(path)


def write_points(path: Path, recording: Recording) -> None:
    """Only the points are written: no scores, and no other channels."""
    check_suffix(path, POINTS)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".trc"):
        write_text(path, dump_csv(recording) if suffix == ".csv" else dump_trc(recording, path.name))
        return
    with replacing(path) as draft:
        if suffix == ".c3d":
            _write_c3d(draft, recording)
            return
        with draft.open("wb") as file:
            if suffix == ".npy":
                np.save(file, recording.points)
            else:
                np.savez(file, points=recording.points, names=np.array(recording.names), fps=recording.rate or np.nan)


def write_angles(path: Path, fit: Fitted) -> None:
    """A .csv of the angles, or an .npz that adds the points."""
    angles = {f"Angle_{name}": values for name, values in fit.angles.items()}
    if path.suffix.lower() == ".csv":
        write_text(path, table([*angles, "fnum"], np.column_stack([*angles.values(), np.arange(len(fit.points))])))
        return
    arrays = {
        "names": np.array(fit.model.names),
        "points": fit.points,
        "fitted": fit.fitted,
        "residuals": fit.residuals,
    }
    if fit.root is not None:
        arrays |= {"root_rotation": fit.root.rotations, "root_position": fit.root.positions}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, version=1, fps=fit.rate or np.nan, **angles, **arrays)


def extra(module: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BonesetterError(f"This needs the {name} extra: pip install {module.partition('.')[0]}") from error


def _read_arrays(path: Path) -> Recording:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return Recording.from_arrays(loaded)
        with loaded:
            if sum(member.file_size for member in loaded.zip.infolist()) > MAX_FILE_BYTES:
                raise BonesetterError("The arrays unpack to more than the limit on file size.")
            arrays = dict(loaded)
        rate = float(arrays.get("fps", np.nan))
        return Recording.from_arrays(arrays, rate if 0 < rate < 1e6 else None)
    except BonesetterError:
        raise
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise BonesetterError("This is not a file of plain numeric arrays; pickled objects are never read.") from error


def _read_c3d(path: Path) -> Recording:
    library = extra("ezc3d", "c3d")
    try:
        file = library.c3d(str(path))
    except (OSError, ValueError, RuntimeError, IndexError) as error:
        raise BonesetterError(f"This is not a readable C3D file ({error}).") from error
    facts, points = file["parameters"]["POINT"], file["data"]["points"][:3].T
    labels = [label for key in sorted(facts) if key.startswith("LABELS") for label in facts[key]["value"]]
    names = unique_names([label.strip() for label in labels[: points.shape[1]]])
    unit = next(iter(facts["UNITS"]["value"]), "").strip().lower()
    return Recording.of(names, points, rate=float(file["header"]["points"]["frame_rate"]) or None, unit=unit)


def _write_c3d(path: Path, recording: Recording) -> None:
    file = extra("ezc3d", "c3d").c3d()
    for key, value in (
        ("RATE", [recording.rate or 30.0]),
        ("LABELS", recording.names),
        ("UNITS", [recording.unit or "mm"]),
    ):
        file["parameters"]["POINT"][key]["value"] = value
    file["data"]["points"] = np.concatenate([recording.points, np.ones((*recording.points.shape[:2], 1))], -1).T
    file.write(str(path))

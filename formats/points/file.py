"""Keypoint files of every format."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np

from ...errors import BonesetterError
from ...keypoints.fitting.as_take import DEFAULT_RATE
from ...keypoints.fitting.pipeline import Fitted
from ...keypoints.recording import Recording
from ...keypoints.rigid import body_size
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import check_readable, check_suffix, read_lines, write_text
from ..text import LineError, naming
from .arrays import facts_of, read_point_arrays, write_arrays
from .layouts import recognise, trc
from .new_tables import dump_csv, dump_trc, table
from .source import PointFile
from .tables import Table

POINTS = (".csv", ".tsv", ".trc", ".npy", ".npz", ".c3d")


def open_points(path: Path) -> PointFile:
    """Return a file as it was read: its recording, its warnings, and a way to save it with changed points."""
    check_suffix(path, POINTS)
    check_readable(path, MAX_FILE_BYTES)
    with naming(path):
        match path.suffix.lower():
            case ".c3d":
                return _c3d().read_c3d(path)
            case ".npy" | ".npz":
                return read_point_arrays(path)
        lines, encoding = read_lines(path, MAX_FILE_BYTES)
        return Table(*(trc if path.suffix.lower() == ".trc" else recognise)(lines), encoding).source()


def may_hold_points(path: Path) -> bool:
    """Return False for a table or an array of something else. A broken point file may, so that it gets its error."""
    suffix = path.suffix.lower()
    if suffix in (".trc", ".c3d") or not path.is_file():
        return True
    try:
        read_point_arrays(path) if suffix in (".npy", ".npz") else recognise(read_lines(path, MAX_FILE_BYTES)[0])
    except (LineError, OSError):
        return True
    except BonesetterError:
        return False
    return True


def read_points(path: str | Path) -> Recording:
    return open_points(Path(path)).recording


def save_points(path: Path, recording: Recording, source: PointFile, source_path: Path) -> list[str]:
    """Write a repaired recording, and return the warnings. In its own format, only the changed points are written."""
    if path.suffix.lower() != source_path.suffix.lower():
        return write_points(path, recording, source.extras)
    old = source.recording
    changed = ((recording.points != old.points) & ~(np.isnan(recording.points) & np.isnan(old.points))).any(-1)
    source.save(path, recording.points, changed)
    stated = (("rate", old.rate, recording.rate), ("unit", old.unit, recording.unit))
    warnings = [f"The output keeps the file's own {what}, {own}." for what, own, used in stated if own and own != used]
    if old.unsure is not None and (low := (changed & np.isfinite(old.unsure[..., 3])).sum()):
        warnings.append(f"Scores stay as they were, so {low} of the filled points still score as gaps.")
    return warnings


def write_points(path: Path, recording: Recording, extras: list[str] | None = None) -> list[str]:
    """Write a new file of the points and their clock. Return warnings of what was guessed, and of `extras` left out."""
    check_suffix(path, POINTS)
    suffix, warnings = path.suffix.lower(), list[str]()
    if suffix in (".trc", ".c3d"):
        recording, warnings = _with_rate_and_unit(recording)
    if suffix == ".c3d":
        recording, moved = _on_the_c3d_clock(recording)
        warnings += moved
        _c3d().write_c3d(path, recording)
    elif suffix == ".trc":
        write_text(path, dump_trc(recording, path.name))
    elif suffix in (".csv", ".tsv"):
        write_text(path, dump_csv(recording, "," if suffix == ".csv" else "\t"))
    else:
        write_arrays(path, {"points": recording.points, "names": np.array(recording.names)} | facts_of(recording))
    bare, text = suffix == ".npy", suffix in (".csv", ".tsv")
    lost = {
        "the names": bare and not recording.names[0].startswith("point_"),
        "the frame numbers and times": bare and (recording.first_frame != 1 or recording.start),
        "the rate": recording.rate and (bare or (text and recording.start is None)),
        "the unit": recording.unit and (bare or text),
        "the up axis": recording.up and suffix not in (".c3d", ".npz") and (suffix, recording.up) != (".trc", "+Y"),
    }
    if dropped := [*(extras or []), *(what for what, gone in lost.items() if gone)]:
        warnings.append(f"The {suffix} file leaves out {'; '.join(dropped)}.")
    return warnings


def write_angles(path: Path, fitted: Fitted) -> None:
    """Write a .csv of the angles, or an .npz that adds the points."""
    angles = {f"Angle_{name}": values for name, values in fitted.angles.items()}
    if path.suffix.lower() == ".csv":
        write_text(path, table(list(angles), np.column_stack(list(angles.values())), fitted))
        return
    arrays = {
        "names": np.array(fitted.model.names),
        "points": fitted.points,
        "fitted": fitted.fitted,
        "residuals": fitted.residuals,
    }
    if fitted.root is not None:
        arrays |= {"root_rotation": fitted.root.rotations, "root_position": fitted.root.positions}
    write_arrays(path, {"version": 1} | facts_of(fitted) | angles | arrays)


def _c3d() -> ModuleType:
    """Import the C3D code on first use, so that a checkout which Blender loads without the wheel reads all else."""
    from . import c3d_file

    return c3d_file


def _with_rate_and_unit(recording: Recording) -> tuple[Recording, list[str]]:
    """Return the recording with the rate and the unit that TRC and C3D need, and warnings of those guessed."""
    warnings = []
    if not recording.rate:
        recording = replace(recording, rate=DEFAULT_RATE)
        warnings.append(f"The file gives no frame rate, so the output says {DEFAULT_RATE:g}: state it with --rate.")
    if not recording.unit:
        size = body_size(recording.points)
        recording = replace(recording, unit="m" if size < 10 else "cm" if size < 300 else "mm")
        warnings.append(
            f"The file gives no unit, so the output says {recording.unit}, as a person's would: state it with --unit."
        )
    return recording, warnings


def _on_the_c3d_clock(recording: Recording) -> tuple[Recording, list[str]]:
    """Return the recording numbered so that frame 1 is at time zero, as C3D has it, and a warning if it moved."""
    assert recording.rate
    own, start = recording.first_frame, recording.start
    first = max(own if start is None else round(start * recording.rate) + 1, 1)
    first = first if first + len(recording) < 2**31 else max(own, 1)
    begins = (first - 1) / recording.rate
    same = first == own and (start is None or abs(begins - start) < 0.05 / recording.rate)
    warning = f"C3D ties times to frame numbers, so the output starts on frame {first}, at {begins:g} s."
    return replace(recording, first_frame=first), [] if same else [warning]

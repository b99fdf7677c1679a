"""Keypoints as .npy and .npz. Nothing is ever unpickled."""

from __future__ import annotations

import zipfile
import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...common.wording import listing
from ...errors import BonesetterError
from ...keypoints.fitting.pipeline import Fitted
from ...keypoints.recording import SMPL, Recording, named_tracks, stack_key
from ...motion.arrays import Array
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import replacing
from .source import PointFile, rate_or_none, unit_named

_FACTS = ("names", "fps", "unit", "first_frame", "start", "up")


def read_point_arrays(path: Path) -> PointFile:
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            arrays = {"points": np.array(loaded)}
        else:
            with loaded:
                if sum(member.file_size for member in loaded.zip.infolist()) > MAX_FILE_BYTES:
                    raise BonesetterError("The arrays unpack to more than the limit on file size.")
                arrays = dict(loaded)
        start, up = float(arrays.get("start", np.nan)), str(arrays.get("up", ""))
        recording = replace(
            Recording.from_arrays(arrays, rate_or_none(float(arrays.get("fps", np.nan)))),
            unit=unit_named(str(arrays.get("unit", ""))),
            first_frame=int(arrays.get("first_frame", 1)),
            start=start if np.isfinite(start) else None,
            up=up if up in {sign + axis for sign in "+-" for axis in "XYZ"} else "",
        )
    except BonesetterError:
        raise
    except (ValueError, TypeError, OverflowError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise BonesetterError("This is not a file of plain numeric arrays; pickled objects are never read.") from error
    if key := stack_key(arrays):
        others = [name for name in arrays if name not in (key, *_FACTS)]
    else:
        others = [n for n in arrays if n not in _FACTS and arrays[n].ndim < 2 and n[-2:] not in ("_x", "_y", "_z")]
    guessed = "names" not in arrays and recording.names[:22] == SMPL[:22]
    return PointFile(
        recording,
        partial(_save, arrays, recording.names),
        [f"the arrays {listing(others, 4)}"] if others else [],
        ["The points have no names, and are taken for SMPL's joints."] if guessed else [],
    )


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Write the arrays to an .npz, or only the entry `points` to an .npy."""
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, arrays["points"])
        else:
            np.savez(file, **arrays)


def facts_of(timed: Recording | Fitted) -> dict[str, Any]:
    """Return the entries of an .npz that give its clock, unit and up axis."""
    start = np.nan if timed.start is None else timed.start
    facts = {"fps": timed.rate or np.nan, "first_frame": timed.first_frame, "start": start}
    return facts | {"unit": timed.unit, "up": timed.up}


def _save(arrays: dict[str, Array], names: tuple[str, ...], path: Path, points: Array, changed: Array) -> None:
    """Write the file's own arrays again, with the `changed` (frames, points) points replaced."""
    arrays = {name: array.copy() for name, array in arrays.items()}
    key = stack_key(arrays)
    tracks = dict(zip(names, arrays[key].swapaxes(0, 1))) if key else named_tracks(arrays)
    for column in np.flatnonzero(changed.any(0)):
        name, rows = names[column], changed[:, column]
        apart = not key and f"{name}_x" in arrays
        for axis, values in enumerate([arrays[f"{name}_{letter}"] for letter in "xyz"] if apart else tracks[name].T):
            if len(values) == len(rows):  # a point that is given once stands for every frame
                new = points[rows, column, axis]
                values[rows] = new if values.dtype.kind == "f" else np.nan_to_num(new).round()  # zero is a gap too
    write_arrays(path, arrays)

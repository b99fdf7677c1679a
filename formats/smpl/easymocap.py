"""EasyMocap's results: a folder with one numbered .json for each frame, which lists the people in it."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from ...errors import BonesetterError
from ...motion.input_limits import MAX_FRAMES
from ..files import MEGABYTE, read_text
from ..text import naming, parse_json, well_formed
from .containers import Arrays

_KEYS = ("Rh", "Th", "poses", "shapes", "expression")
_MAX_FRAME_BYTES = 16 * MEGABYTE


def is_frame(path: Path) -> bool:
    """Return whether a file is named as EasyMocap names its frames, such as 000012.json."""
    return path.suffix.lower() == ".json" and path.stem.isascii() and path.stem.isdigit()


def take_name(path: Path) -> str:
    """Return what any file's take is called: the file's name, or for a frame its folder's."""
    return path.absolute().parent.name if is_frame(path) else path.stem


def frames_beside(path: Path) -> list[Path]:
    """Return the files of all the frames in one frame's folder, in order."""
    return sorted(filter(is_frame, path.parent.iterdir()), key=lambda file: int(file.stem))


def read_frames(path: Path) -> Arrays:
    """Return each person's parameters over all frames, given any one frame's file. Keys are such as "0/poses"."""
    if not is_frame(path):
        raise BonesetterError("A .json is read as one of EasyMocap's frames, whose names are numbers: 000000.json.")
    files = frames_beside(path)
    if len(files) > MAX_FRAMES:
        raise BonesetterError(f"The folder has over {MAX_FRAMES:,} frames, which is the limit.")
    rows = defaultdict(list)
    for file in files:
        with naming(file), well_formed("EasyMocap output"):
            listed = parse_json(read_text(file, _MAX_FRAME_BYTES))
            for index, person in enumerate(listed.get("annots", []) if isinstance(listed, dict) else listed):
                if not isinstance(person, dict) or "poses" not in person:
                    continue
                name = int(person.get("id", index))
                rows[f"{name}/frame_ids"].append(np.array(int(file.stem), np.int64))
                for key in (key for key in _KEYS if key in person):
                    rows[f"{name}/{key}"].append(np.array(person[key], float).ravel())
    with well_formed("EasyMocap output"):
        return {key: np.stack(values) for key, values in rows.items()}

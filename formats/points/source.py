"""A point file as it was read, which can be saved again with nothing changed but some points."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from ...errors import BonesetterError
from ...keypoints.recording import METRES, Recording
from ...motion.arrays import Array

_UNIT_WORDS = {"meter": "m", "centimeter": "cm", "millimeter": "mm", "inch": "in", "inche": "in"}


@dataclass(frozen=True, eq=False)
class Source:
    recording: Recording
    # Takes a path, new points (frames, points, 3), and a mask (frames, points) of those that differ.
    save: Callable[[Path, Array, Array], None]
    extras: list[str] = field(default_factory=list)  # what the file holds and the recording does not
    warnings: list[str] = field(default_factory=list)


def unit_named(word: str) -> str:
    """One of `METRES`, or nothing."""
    word = word.strip(" \0()[]").lower()
    return word if word in METRES else _UNIT_WORDS.get(word.removesuffix("s").replace("metre", "meter"), "")


def believable_rate(rate: float) -> float | None:
    return float(rate) if 0 < rate < 1e6 else None


def extra(module: str, name: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BonesetterError(f"This needs the {name} extra: pip install {module.partition('.')[0]}") from error

"""A point file as it was read, which can be saved again with nothing changed but some points."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from ...analysis.units import METRES_PER_UNIT
from ...errors import BonesetterError
from ...keypoints.recording import Recording
from ...motion.arrays import Array

_UNIT_WORDS = {"meter": "m", "centimeter": "cm", "millimeter": "mm", "inch": "in", "inche": "in"}


@dataclass(frozen=True, eq=False)
class PointFile:
    recording: Recording
    # Takes a path, new points (frames, points, 3), and a mask (frames, points) of those that differ.
    save: Callable[[Path, Array, Array], None]
    extras: list[str] = field(default_factory=list)  # what the file holds and the recording does not
    warnings: list[str] = field(default_factory=list)


def unit_named(word: str) -> str:
    """Return the short name of the unit that a word spells, or empty text."""
    word = word.strip(" \0()[]").lower()
    return word if word in METRES_PER_UNIT else _UNIT_WORDS.get(word.removesuffix("s").replace("metre", "meter"), "")


def rate_or_none(rate: float) -> float | None:
    """Return the rate, or None if no capture can have it."""
    return float(rate) if 0 < rate < 1e6 else None


def import_optional(module: str, name: str) -> ModuleType:
    """Import and return an optional module, or say how to install the extra `name` that has it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BonesetterError(f"This needs the {name} extra: pip install {module.partition('.')[0]}") from error

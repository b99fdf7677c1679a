"""Any exception as the one sentence that a user reads."""

from __future__ import annotations

import traceback
from pathlib import Path

from ..errors import BonesetterError


def sentence(error: Exception) -> str:
    if isinstance(error, BonesetterError):
        return str(error)
    if isinstance(error, MemoryError):
        return "there is not enough memory."
    if isinstance(error, OSError):
        return f"{error.filename}: " * bool(error.filename) + f"{error.strerror or error}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"an internal error stopped the work ({cause}, at {Path(place.filename).name}:{place.lineno})."

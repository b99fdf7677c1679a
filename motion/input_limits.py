"""The largest input that is accepted. An hour of 120 fps capture on 65 bones is well inside all of these."""

from __future__ import annotations

import numpy as np

from ..errors import BonesetterError
from .arrays import Array

MAX_FILE_BYTES = 2 * 2**30
MAX_BONES = 2_000
MAX_DEPTH = 250
MAX_FRAMES = 2_000_000
MAX_POSES = 60_000_000  # frames times bones
LAST_FRAME = 1_048_574  # that a Blender scene can have
LATEST_START = 100_000  # frames: well before the last, Blender's frames lose their fractions
HUGE = 1e9  # no real angle or distance is this large; exporters write such values for "unknown"


def check_size(frames: int, bones: int) -> None:
    for count, limit, what in (
        (bones, MAX_BONES, "bones"),
        (frames, MAX_FRAMES, "frames"),
        (frames * bones, MAX_POSES, "bone poses (frames times bones)"),
    ):
        if count > limit:
            raise BonesetterError(f"The take has {count:,} {what}, and the limit is {limit:,}.")


def without_nonsense(values: Array) -> Array:
    """Return channel values with NaN in place of the infinite and the huge."""
    sizes = np.abs(values)
    return values if sizes.max(initial=0) < HUGE else np.where(sizes < HUGE, values, np.nan)

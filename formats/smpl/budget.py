"""A cap on what reading one file may cost, since a few bytes of a pickle or an archive can ask for any amount."""

from __future__ import annotations

from ...errors import BonesetterError
from ...motion.input_limits import MAX_FILE_BYTES
from ..files import MEGABYTE

_LEAST_BYTES = 64 * MEGABYTE  # that any file may unpack to
_GROWTH = 200  # times its own size that a larger one may
_MAX_STEPS = 3_000_000


class Budget:
    def __init__(self, file_size: int) -> None:
        self._limit = min(_LEAST_BYTES + _GROWTH * file_size, 2 * MAX_FILE_BYTES)
        self.bytes_left, self._steps_left = self._limit, _MAX_STEPS

    def allocate(self, size: int) -> None:
        """Account for this many bytes before they are allocated."""
        self.bytes_left -= max(size, 0)
        if self.bytes_left < 0:
            raise BonesetterError(
                f"It unpacks to over {self._limit // MEGABYTE:,} MB, the limit for a file of its size."
            )

    def step(self, count: int = 1) -> None:
        """Account for items that are handled one by one."""
        self._steps_left -= count
        if self._steps_left < 0:
            raise BonesetterError(f"It holds over {_MAX_STEPS:,} items outside arrays, which is the limit.")

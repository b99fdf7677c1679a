"""The lines of a very large text file, kept on disk: an hour of capture is nearly a gigabyte of text."""

from __future__ import annotations

import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from typing import Any


class SpooledLines:
    """Reads and sets lines by index, as a list does. They lie in a temporary file that goes when this does."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115, as it has to outlive this call
        weakref.finalize(self, self._file.close)
        self._starts, self._sizes, end = array("q"), array("q"), 0
        for line in lines:
            self._starts.append(end)
            self._sizes.append(self._file.write(_to_bytes(line)))
            end += self._sizes[-1]

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[str]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(*index.indices(len(self)))]
        self._file.seek(self._starts[index])
        return self._file.read(self._sizes[index]).decode("utf_8", "surrogatepass")

    def __setitem__(self, index: int, line: str) -> None:
        self._starts[index] = self._file.seek(0, 2)
        self._sizes[index] = self._file.write(_to_bytes(line))


def _to_bytes(line: str) -> bytes:
    return line.encode("utf_8", "surrogatepass")

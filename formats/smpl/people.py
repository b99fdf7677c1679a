"""Several people along the first axis of a file's arrays, as SLAHMR and GVHMR's forks for crowds write them."""

from __future__ import annotations

import numpy as np

from ...errors import BonesetterError
from .containers import Arrays
from .layouts import people_in

_MAX_PARTS = 100_000


class People:
    """`arrays` has each person's part of an array under a key of its own, such as "0/trans"."""

    def __init__(self, stored: Arrays) -> None:
        self._stored = stored
        self._count = next(filter(None, (people_in(key, array) for key, array in stored.items())), 0)
        self._split = [key for key, array in stored.items() if array.ndim > 1 and len(array) == self._count > 0]
        if self._count * len(self._split) > _MAX_PARTS:
            raise BonesetterError(f"Its {self._count:,} people have over {_MAX_PARTS:,} arrays, which is the limit.")
        self.arrays = dict(stored)
        for key in self._split:
            self.arrays |= {f"{person}/{key}": part for person, part in enumerate(self.arrays.pop(key))}

    def joined(self, arrays: Arrays) -> Arrays:
        """Return a changed copy of `arrays` with the file's own keys. People who now differ in length stay apart."""
        whole = dict(arrays)
        for key in self._split:
            own = [f"{person}/{key}" for person in range(self._count)]
            parts = [whole.pop(each) for each in own if each in whole]
            if len({part.shape for part in parts}) > 1 or 0 < len(parts) < self._count:
                return arrays
            if parts:
                is_same = all(part is self.arrays[each] for part, each in zip(parts, own))
                whole[key] = self._stored[key] if is_same else np.stack(parts)
        return whole

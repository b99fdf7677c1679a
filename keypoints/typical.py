"""A value's typical level over a recording."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array


def typical(values: Array) -> Array:
    """Return the mean of the 45% and 55% quantiles over the first axis, as SeqIKPy does. NaN is left out.

    `np.nanquantile` gives the same, but loops in Python, which makes a whole sequential fit half as slow again.
    """
    ordered, last = np.sort(values, 0), np.maximum(np.isfinite(values).sum(0) - 1, 0)
    total = np.zeros(values.shape[1:])
    for share in (0.45, 0.55):
        below, above = (
            np.take_along_axis(ordered, np.asarray(step(share * last), int)[None], 0)[0] for step in (np.floor, np.ceil)
        )
        total = total + below + (above - below) * (share * last % 1)
    return total / 2

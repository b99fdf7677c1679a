"""A check on the frame rate, which an import often loses: a 120 fps take in a 24 fps scene seems five times slower."""

from __future__ import annotations

import numpy as np

from ..motion.anatomy import Anatomy
from ..motion.arrays import Array, norm
from ..motion.series import ranked

_SLOWEST_TEMPO = 0.3  # seconds; slower motion is treated as a faster capture of ordinary motion
_TURNED = 0.8  # how far a path bends, for how far it goes, once it has changed course
_RISEN = 1.5  # times the least bend so far: no chance of the sample
_GREATEST_ERROR = 10.0  # times the stated rate


def believable_rate(rate: float, positions: Array, anatomy: Anatomy) -> float:
    return float(np.clip(tempo(positions, anatomy) / _SLOWEST_TEMPO, rate, _GREATEST_ERROR * rate))


def tempo(positions: Array, anatomy: Anatomy) -> float:
    """Return the frames that it takes the joints (frames, bones, 3) to change course; 0 if that does not show."""
    spans = np.unique(np.round(np.geomspace(1, max(min(len(positions) // 4, 256), 1), 17)).astype(int))
    rows = np.unique(np.linspace(0, len(positions) - 2 * spans[-1] - 1, 96).astype(int))
    if len(positions) < 16:
        return 0.0

    def body(at: Array) -> Array:
        joints = positions.swapaxes(0, 1).take(at, 1).astype(np.float32)
        return joints - joints[anatomy.hubs]

    first, ratios = body(rows), np.empty(len(spans))
    for index, span in enumerate(spans):
        middle, last = body(rows + span), body(rows + 2 * span)
        bend, travel = (ranked(norm(part).sum(0), 0.5) for part in (last - 2 * middle + first, last - first))
        ratios[index] = bend / max(travel, 1e-9 * anatomy.size)
        if index >= len(spans) * 2 // 3 and ratios[index] > _TURNED:
            ratios = ratios[: index + 1]
            break
    # Noise bends the shortest spans too, so the search starts from the first that is fairly straight. It looks no
    # further than the first turn, since a span of one whole stride is straight again.
    early = ratios[: max(len(spans) * 2 // 3, 1)]
    early = early[~np.logical_or.accumulate(early > _RISEN * np.minimum.accumulate(early))]
    start = int(np.argmax(ratios <= max(early.min(), _TURNED * 0.75)))
    turned = np.flatnonzero(ratios[start:] > _TURNED)
    if not len(turned) or turned[0] == 0:
        return 0.0
    pair = slice(start + turned[0] - 1, start + turned[0] + 1)
    return float(np.interp(_TURNED, ratios[pair], spans[pair]))

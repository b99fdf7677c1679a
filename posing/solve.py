"""The poses that best meet some terms, over a stretch of frames.

The steps are Gauss-Newton's, and none is refused: the terms differ greatly in weight, and a step along a stiff, curved
constraint raises the cost for a moment, so a cautious descent would crawl. The start has to be near.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..motion.arrays import Array
from ..solvers.descent import safe_share
from ..solvers.linkage import Linkage, Posture
from ..solvers.terms import Term
from .banded import Normal

_SETTLED = 3e-3  # radians or body sizes; the step after one this short is far shorter still
_DAMPING = 1e-2


def solve(linkage: Linkage, terms: Sequence[Term], iterations: int, pinned: Array | None = None) -> Array:
    """Return the linkage's state (frames, joints, 6) that best meets the terms, within its limits.

    A joint keeps its starting state on the frames where `pinned` (frames, joints) is True.
    """
    state, rows = linkage.clamp(linkage.start), np.arange(len(linkage.start))
    for _ in range(iterations if len(linkage.owner) and terms else 0):
        posture = Posture(linkage, state, rows)
        for term in terms:
            term.reweigh(posture)
        normal = Normal([part for term in terms for part in term.parts(posture)], len(rows), len(linkage.owner))
        if pinned is not None:
            normal.pin(pinned[:, linkage.owner])
        if linkage.bounded:
            normal.avoid(linkage.walls(state, normal.downhill))
        step = normal.step(_DAMPING * linkage.effort)
        sizes = np.abs(step).max(1)
        sizes[: normal.linked] = sizes[: normal.linked].max(initial=0)  # so that a shortened step is still smooth
        state[:, linkage.free] += step * safe_share(sizes)[:, None]
        state = linkage.clamp(state)
        if sizes.max() < _SETTLED:
            break
    return state

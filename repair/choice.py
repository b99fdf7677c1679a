"""How much each candidate is expected to improve the take, and how far it is likely to be from the truth.

A few small networks, averaged, turn a candidate's measures into both. `training/choice.py` fits them on damaged takes
whose truth is known. Leaving the take alone gains nothing, so a candidate has to gain something to be written.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.weights import load_weights
from .candidates import Candidate
from .extents import Extent
from .job import Method
from .measures import Measures, measure

_POP_SECONDS = 0.25  # a pop is as bad as a noticeable error that lasts this long
_DISCARD_COST = 0.3  # of a noticeable error, for each frame of capture that a refill throws away
LEAST_ERROR = 1e-3  # body sizes: no repair is promised to be closer


@dataclass(frozen=True, eq=False)
class Judged:
    candidate: Candidate
    measures: Measures
    gain: float  # the error and the pops that it is expected to remove, less its harm, as `Measures.change` counts
    estimate: float  # of its error, in the take's units: nine repairs in ten are closer


def judge(candidates: list[Candidate], found: Extent, log_odds: float | None) -> list[Judged]:
    """Return the candidates, best first. `log_odds` is the search's, or None if a person gave the range."""
    weights, judged = load_weights(__package__, "choice.npz"), []
    has_performance = any(candidate.method is Method.OFFSET for candidate in candidates)
    for candidate in candidates:
        measures = measure(candidate, candidates, found, log_odds)
        state = measures.features[None, None]
        for layer in ("first", "middle"):
            state = np.tanh(state @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"])
        share, log_factor = (state @ weights["last.weight"] + weights["last.bias"]).mean((0, 1))
        estimate = (candidate.draft.estimate + LEAST_ERROR * candidate.job.analysis.size) * np.exp(log_factor)
        gain = min(share, 1) * measures.change + measures.pops_removed * _POP_SECONDS * candidate.job.analysis.rate
        if candidate.method is Method.REFILL and has_performance:
            gain -= _DISCARD_COST * len(candidate.extent)
        judged.append(Judged(candidate, measures, float(gain), float(estimate)))
    return sorted(judged, key=lambda one: -one.gain)

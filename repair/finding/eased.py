"""Faults that ease in and out, no faster than a kick does.

Speed cannot tell them from real motion. Two other things can: the joint ends up in a pose that it takes nowhere else,
and the bone below it carries on undisturbed in the world, because the tracker still had that one right.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...motion.arrays import Array, norm, widen
from ..study import Study
from .edges import Edges, measure, peaks, step_sizes
from .novelty import Novelty
from .span import Span

_RAMPS = (0.085, 0.2)  # seconds
_LONGEST = 2.0  # seconds
_ODD = 9.0
_LEAST_TURN = 0.2  # radians
_LEAST_MOVE = 0.11  # body sizes
_ENOUGH = 8.0  # seconds of take, below which any pose is likely to be new


def find_eased(study: Study, known: Array, strictness: float) -> Iterator[Span]:
    taken = known.copy()
    for ramp in _RAMPS:
        lag = max(round(ramp * study.rate), 2)
        if len(study) < 8 * lag:
            return
        near = widen(taken, lag // 2)
        explained = near[lag:] | near[:-lag]
        threshold = strictness**0.5 * _ODD * ramp / _RAMPS[0] * max(_ENOUGH * study.rate / len(study), 1) ** 0.5
        found = list(_odd_turns(study, lag, explained, threshold))
        found += _lurches(study, lag, explained, strictness) if ramp == _RAMPS[0] else []
        for _, span in sorted(found, key=lambda pair: -pair[0]):
            (bone,) = span.bones
            if not taken[span.rows, bone].any():
                taken[span.rows, bone] = True
                yield span


def _odd_turns(study: Study, lag: int, explained: Array, threshold: float) -> Iterator[tuple[float, Span]]:
    bones = np.flatnonzero(study.anatomy.turns & (study.skeleton.parents >= 0))
    if not len(bones):
        return
    edges = measure(study.local.rotations[:, bones], lag, study.rate, 0.01)
    carried = step_sizes(study.world.rotations[:, bones], lag) / np.maximum(edges.size, 1e-9) + 0.03
    explained = explained[:, bones] | _sudden(study.turn_steps[:, bones], edges)
    candidates = edges.surprise * ((edges.surprise > 1.3) & (edges.size > _LEAST_TURN) & ~explained)
    for column, bone in enumerate(bones.tolist()):
        first, last = _pairs(candidates[:, column], edges, study.rate)
        if not len(first):
            continue
        size = np.minimum(edges.size[first, column], edges.size[last, column])
        moved = np.maximum(carried[first, column], carried[last, column])
        within, outside = Novelty(study, bone).of(first + 1, last + lag, lag)
        oddness = within * (size / moved) ** 0.6 / outside ** (1 / 3)
        for index in np.flatnonzero(oddness > threshold * (4 if study.extremities[bone] else 1)):
            # Of two stretches about as odd, the longer holds the whole fault.
            rank = oddness[index] * (last[index] - first[index]) ** 0.25
            yield rank, _span(study, bone, first[index], last[index], lag, size[index])


def _lurches(study: Study, lag: int, explained: Array, strictness: float) -> Iterator[tuple[float, Span]]:
    """A body cannot start and stop again within a tenth of a second, by a good part of its size."""
    hubs = np.flatnonzero(study.anatomy.moves & study.skeleton.lineage[:, study.anatomy.hubs].any(1))
    if not len(hubs):
        return
    edges = measure(study.local.positions[:, hubs] / study.size, lag, study.rate, 0.003)
    explained = explained[:, hubs] | _sudden(study.move_steps[:, hubs], edges)
    for column, bone in enumerate(hubs.tolist()):
        size = edges.size[:, column]
        candidates = size * ((size > _LEAST_MOVE * strictness) & ~explained[:, column])
        for first, last in zip(*_pairs(candidates, edges, 0.7 * study.rate)):
            strongest = max(edges.surprise[[first, last], column])
            if strongest > 2.5 * strictness and max(size[[first, last]]) > 1.5 * _LEAST_MOVE * strictness:
                yield float(last - first), _span(study, bone, first, last, lag, min(size[[first, last]]))


def _sudden(changes: Array, edges: Edges) -> Array:
    """Where one frame makes most of the change, or is next to a stretch in which it does."""
    jumps = np.pad(norm(changes), ((edges.lag // 2, edges.lag // 2), (0, 0)))
    largest = np.lib.stride_tricks.sliding_window_view(jumps, edges.lag + edges.lag // 2 * 2, axis=0).max(-1)
    return largest > 0.85 * norm(edges.change)


def _pairs(candidates: Array, edges: Edges, rate: float) -> tuple[Array, Array]:
    """Every two peaks that are close enough to be one fault's edges."""
    rows = peaks(candidates, edges.lag * 2 // 3)
    counts = np.searchsorted(rows, rows + _LONGEST * rate) - np.arange(len(rows)) - 1
    first = np.repeat(np.arange(len(rows)), counts)
    last = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts, counts)
    apart = rows[last] - rows[first] > edges.lag * (0.6 if edges.lag < 0.15 * rate else 1.5)
    return rows[first[apart]], rows[last[apart]]


def _span(study: Study, bone: int, first: int, last: int, lag: int, size: float) -> Span:
    tail = max(round(lag * 0.35), 1)  # a ramp's slow start and end lie outside its steepest part
    return Span(max(int(first) + 1 - tail, 0), min(int(last) + lag + tail, len(study)), {bone}, float(size))

"""Faults that ease in and out, no faster than a kick does.

Speed cannot tell them from real motion. Two other things can: the joint ends up in a pose that it takes nowhere else,
and the bone below it carries on undisturbed in the world, because the tracker still had that one right.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from ...motion.arrays import Array, norm
from ...motion.series import widen
from ..study import Study
from .edges import Edges, measure, peaks, step_sizes
from .novelty import LEAST, Novelty
from .span import Span

_RAMPS = (0.085, 0.2)  # seconds
_LONGEST = 2.0  # seconds
_ODD = 9.0
_LEAST_TURN = 0.2  # radians
_LEAST_MOVE = 0.11  # body sizes
_ENOUGH = 8.0  # seconds of take, below which any pose is likely to be new


def find_eased(study: Study, known: Array, strictness: float) -> Iterator[Span]:
    taken, novelties = known.copy("K"), cache(partial(Novelty, study))
    for ramp in _RAMPS:
        lag = max(round(ramp * study.rate), 2)
        if len(study) < 8 * lag:
            return
        near = widen(taken, lag // 2)
        explained = near[lag:] | near[:-lag]
        threshold = strictness**0.5 * _ODD * ramp / _RAMPS[0] * max(_ENOUGH * study.rate / len(study), 1) ** 0.5
        found = list(_odd_turns(study, novelties, lag, explained, threshold))
        found += _lurches(study, lag, explained, strictness) if ramp == _RAMPS[0] else []
        for _, span in sorted(found, key=lambda pair: -pair[0]):
            (bone,) = span.bones
            if not taken[span.rows, bone].any():
                taken[span.rows, bone] = True
                yield span


def _odd_turns(
    study: Study, novelties: Callable[[int], Novelty], lag: int, explained: Array, threshold: float
) -> Iterator[tuple[float, Span]]:
    bones = np.flatnonzero(study.anatomy.turns & (study.skeleton.parents >= 0))
    if not len(bones):
        return
    edges = measure(study.local.rotations[:, bones], lag, study.rate, 0.01)
    candidates = edges.surprise * ((edges.surprise > 1.3) & (edges.size > _LEAST_TURN) & ~explained[:, bones])
    for column, bone in enumerate(bones.tolist()):
        first, last = _pairs(candidates[:, column], study.turning.speed[:, bone], edges, column, study.rate)
        if not len(first):
            continue
        sizes = edges.size[[first, last], column]
        carried = (step_sizes(study.world.rotations[:, bone], lag, np.array([first, last])) / sizes).max(0) + 0.03
        size, needed = sizes.min(0), threshold * (4 if study.extremities[bone] else 1)
        weight, novelty = (size / carried) ** 0.6, novelties(bone)
        hopeful = novelty.within(first + 1, last + lag, lag, stride=4) * weight / LEAST ** (1 / 3) > needed
        if not hopeful.any():
            continue
        first, last, size, weight = (part[hopeful] for part in (first, last, size, weight))
        stretches = first + 1, last + lag, lag
        oddness = novelty.within(*stretches) * weight / novelty.outside(*stretches) ** (1 / 3)
        for index in np.flatnonzero(oddness > needed):
            # Of two stretches about as odd, the longer holds the whole fault.
            rank = oddness[index] * (last[index] - first[index]) ** 0.25
            yield rank, _span(study, bone, first[index], last[index], lag, size[index])


def _lurches(study: Study, lag: int, explained: Array, strictness: float) -> Iterator[tuple[float, Span]]:
    """A body cannot start and stop again within a tenth of a second, by a good part of its size."""
    hubs = np.flatnonzero(study.anatomy.moves & study.skeleton.lineage[:, study.anatomy.hubs].any(1))
    if not len(hubs):
        return
    edges = measure(study.local.positions[:, hubs] / study.size, lag, study.rate, 0.003)
    for column, bone in enumerate(hubs.tolist()):
        size = edges.size[:, column]
        candidates = size * ((size > _LEAST_MOVE * strictness) & ~explained[:, bone])
        for first, last in zip(*_pairs(candidates, study.moving.speed[:, bone], edges, column, 0.7 * study.rate)):
            strongest = max(edges.surprise[[first, last], column])
            if strongest > 2.5 * strictness and max(size[[first, last]]) > 1.5 * _LEAST_MOVE * strictness:
                yield float(last - first), _span(study, bone, first, last, lag, min(size[[first, last]]))


def _pairs(candidates: Array, speed: Array, edges: Edges, column: int, rate: float) -> tuple[Array, Array]:
    """Every two peaks that are close enough to be one fault's edges. `speed` is the track's, frame by frame."""
    rows, half = np.flatnonzero(candidates), edges.lag // 2
    if len(rows) < 2:
        return rows[:0], rows[:0]
    # Where one frame makes most of the change, or is next to a stretch in which it does, the step is a sudden one.
    largest = speed[np.clip(rows[:, None] + np.arange(-half, edges.lag + half), 0, len(speed) - 1)].max(1)
    candidates[rows[largest > 0.85 * norm(edges.change[rows, column])]] = 0
    rows = peaks(candidates, edges.lag * 2 // 3)
    counts = np.searchsorted(rows, rows + _LONGEST * rate) - np.arange(len(rows)) - 1
    first = np.repeat(np.arange(len(rows)), counts)
    last = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts, counts)
    apart = rows[last] - rows[first] > edges.lag * (0.6 if edges.lag < 0.15 * rate else 1.5)
    return rows[first[apart]], rows[last[apart]]


def _span(study: Study, bone: int, first: int, last: int, lag: int, size: float) -> Span:
    tail = max(round(lag * 0.35), 1)  # a ramp's slow start and end lie outside its steepest part
    return Span(max(int(first) + 1 - tail, 0), min(int(last) + lag + tail, len(study)), {bone}, float(size))

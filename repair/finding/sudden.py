"""Faults that start and end within one frame. Each plain step is paired with the step that undoes it, or bridged."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from ...motion.arrays import Array, dot, norm, unit
from ...motion.series import ranked
from ..study import Study
from .edges import Edges, measure
from .novelty import Novelty
from .span import Span

_SURPRISING, _ASTONISHING = 5.0, 25.0
_PLAIN_TURN, _PLAIN_MOVE = 0.36, 0.1  # radians, body sizes: no body steps aside by this much in a frame
_IMPOSSIBLE_TURN = 0.95  # radians in a frame, at 24 frames a second or more
_SMALL = 0.16  # of the body's size
_SNAPPY = 3.0
_LONGEST = 5.0  # seconds
_BRIEF = 0.3  # seconds
_ENCLOSED = 1.2  # seconds
_MOST_INSIDE = 60  # steps within one fault
_BRIDGE = 0.05  # seconds on each side of a lone step, per radian


def find_sudden(study: Study, known: Array, strictness: float) -> Iterator[Span]:
    """`known` (frames, bones) marks faults that are found already, whose edges explain themselves."""
    explained = known[1:] | known[:-1]
    for track, length, speed, plain in (
        (study.local.rotations, 1.0, study.turning.speed, _PLAIN_TURN * strictness),
        (study.local.positions, study.size, study.moving.speed, _PLAIN_MOVE * strictness),
    ):
        bones = np.flatnonzero((speed * ~explained).max(0) > plain / 3)
        if not len(bones):
            continue
        turning = track.shape[-1] == 4
        edges = measure(track[:, bones] / length, 1, study.rate, plain / strictness / 36)
        surprise, size = edges.surprise / strictness, edges.size
        least = np.full(len(bones), plain)
        if turning:  # a small bone that often snaps about must do worse than it often does
            often = np.clip(_SNAPPY * ranked(size * ~explained[:, bones], 0.985), plain, 2.3 * plain)
            least = np.where(study.anatomy.reach[bones] < _SMALL * study.size, often, plain)
            least = np.where(study.extremities[bones], 2.3 * plain, least)
        sure = ((surprise > _SURPRISING) & (size > least)) | ((surprise > _ASTONISHING) & (size > least - plain / 2))
        sure |= (surprise > 1.5) & (size > 2.5 * least)
        limit = _IMPOSSIBLE_TURN * strictness * max(1, 24 / study.rate)
        too_fast = turning & (norm(edges.change) > limit)
        weighty = (sure | (too_fast & (size > plain))) & ~explained[:, bones]
        sure |= too_fast & (size > plain / 4)
        if turning:
            sure |= _impossible_in_world(study, bones, edges, limit, known)
        sure &= ~explained[:, bones]
        likely = sure | ((surprise > 2) & (size > plain / 3) & ~explained[:, bones])
        grades = likely.astype(np.int8) + sure + weighty
        for column in np.flatnonzero(sure.any(0)):
            novelty = Novelty(study, bones[column]) if turning else None
            yield from _pair(study, int(bones[column]), edges, column, grades[:, column], novelty)


def _impossible_in_world(study: Study, bones: Array, edges: Edges, limit: float, known: Array) -> Array:
    """Several joints can each turn a little too fast and fling a hand round: blame those that turn most."""
    world = study.world.rotations[:, bones]
    flung = np.abs(dot(world[1:], world[:-1])) < np.cos(limit / 2)
    blamed = np.zeros_like(flung)
    rows, columns = np.nonzero(flung)
    new = ~((known[rows] | known[rows + 1]) & study.skeleton.lineage.T[bones[columns]]).any(1)
    rows, columns = rows[new], columns[new]
    shares = edges.size[rows] * study.skeleton.lineage[np.ix_(bones, bones)].T[columns]
    guilty = (shares >= 0.6 * shares.max(1, keepdims=True, initial=0)) & (shares > limit / 3)
    np.logical_or.at(blamed, rows, guilty)
    return blamed


def _pair(study: Study, bone: int, edges: Edges, column: int, grades: Array, novelty: Novelty | None) -> Iterator[Span]:
    """Choose the stretches that explain the most steps for the least doubt, by dynamic programming.

    `grades` (frames - 1,) is 1 for a likely step, 2 for a sure one, and 3 if it is also sharp and this joint's own.
    """
    likely, sure = grades > 0, grades > 1
    at = _outermost(np.flatnonzero(likely), edges.size[:, column], round(_ENCLOSED * study.rate) + 1)
    lesser = np.setdiff1d(np.flatnonzero(sure), at)
    # The ends of the take can stand in for a missing edge.
    rows, certain = np.r_[0, at + 1, len(study)], np.r_[False, sure[at], False]
    sizes = np.r_[1.0, edges.size[at, column], 1.0]
    directions = np.pad(unit(edges.change[at, column]), ((1, 1), (0, 0)))
    i, j = np.nonzero(np.ones((len(rows), _MOST_INSIDE), bool))
    j = i + j + 1
    i, j = i[j < len(rows)], j[j < len(rows)]
    usable = (rows[j] - rows[i] < min(_LONGEST * study.rate, 0.7 * len(study))) & (certain[i] | certain[j])
    weighty = np.r_[False, grades[at] > 2, False]
    proven = weighty[i] & weighty[j] if study.extremities[bone] else weighty[i] | weighty[j]
    usable &= proven | (rows[j] - rows[i] < _BRIEF * study.rate)
    i, j = i[usable], j[usable]

    seconds, at_end = (rows[j] - rows[i]) / study.rate, (i == 0) | (j == len(rows) - 1)
    inside = np.cumsum(certain)[j - 1] - np.cumsum(certain)[i]
    gain = np.where(certain[i], 1, 0.45) + np.where(certain[j], 1, 0.45) + 0.7 * inside - 0.6
    gain -= 0.7 * seconds + np.where(at_end, 0.2 + 2 * seconds, 0.5 * np.abs(np.log(sizes[i] / sizes[j])))
    half_turn = np.minimum(sizes[i], sizes[j]) > 2.3  # which way such a step goes means nothing
    gain -= 0.3 * np.where(half_turn, -1, dot(directions[i], directions[j]))
    if novelty is None:
        gain += 0.3 * (inside % 2)  # these could not all pair off among themselves
    elif len(i):
        within, outside = novelty.within(rows[i], rows[j], 0), novelty.outside(rows[i], rows[j], 0)
        gain += np.clip(np.log(within / outside), -2, 3) * np.minimum(0.2 + 0.5 * seconds, 1)

    best, choice = np.zeros(len(rows) + 1), [-1] * len(rows)
    ending: list[list[int]] = [[] for _ in rows]
    for pair in np.flatnonzero(gain > 0):
        ending[j[pair]].append(pair)
    for end, pairs in enumerate(ending):
        best[end + 1] = best[end]
        for pair in pairs:
            if best[i[pair]] + gain[pair] > best[end + 1]:
                best[end + 1], choice[end] = best[i[pair]] + gain[pair], pair
    end, spans, lone = len(rows) - 1, [], []
    while end >= 0:
        if (pair := choice[end]) >= 0:
            real = [index for index in (i[pair], end) if 0 < index < len(rows) - 1]
            spans.append(Span(int(rows[i[pair]]), int(rows[end]), {bone}, float(sizes[real].max())))
            end = i[pair]
        elif certain[end]:
            lone.append(int(rows[end]) - 1)
        end -= 1
    if novelty is None:  # with no pose to go by, a jolt inside a fault can pass for its edge
        _stretch_to(lone, spans, edges.size[:, column], _ENCLOSED * study.rate)
    covered = np.zeros(len(study) + 1, bool)
    for span in spans:
        covered[max(span.start - 1, 0) : span.stop] = True
    yield from spans
    for step in (*lesser.tolist(), *lone):
        if not covered[step]:
            yield _bridge(study, bone, step + 1, float(norm(edges.change[step, column])))


def _stretch_to(lone: list[int], spans: list[Span], sizes: Array, reach: float) -> None:
    """A step that nothing undoes, close to a fault and greater than its near edge, is that fault's true edge."""
    for step, span in product(lone, spans):
        if 0 < step + 1 - span.stop < reach and sizes[step] > sizes[span.stop - 1]:
            span.stop = step + 1
        elif 0 < span.start - step - 1 < reach and sizes[step] > sizes[span.start - 1]:
            span.start = step + 1


def _outermost(rows: Array, sizes: Array, reach: int) -> Array:
    """A lost tracker shakes. Drop the steps that have a much larger one close by on both sides."""
    around = sizes[np.clip(rows[:, None] + np.arange(-reach, reach + 1), 0, len(sizes) - 1)]
    return rows[np.minimum(around[:, :reach].max(1), around[:, -reach:].max(1)) < 1.7 * sizes[rows]]


def _bridge(study: Study, bone: int, row: int, size: float) -> Span:
    reach = max(round(_BRIDGE * min(size, np.pi) * study.rate), 1)
    reason = "The pose jumps between two frames and does not jump back."
    return Span(max(row - reach, 0), min(row + reach, len(study)), {bone}, size, "step", reason)

"""False steps that no span accounts for. A fault that outlasts the classifier's view lies between two of them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm

_UNDONE = 0.45  # of their sizes: what may be left of two steps that undo each other
_LEAST = 0.4  # radians or body sizes
_ABOUT_TURN = 2.6  # radians: no cut turns a body so far, so one side of it is wrong
_IN_VIEW = 15  # samples
_UNSEEN = -4.0  # log odds: a stretch that scores less is ruled out, whatever its steps say


@dataclass(frozen=True)
class Stretch:
    start: int  # samples
    stop: int
    channel: int
    odds: float


def between_steps(analysis: TakeAnalysis, bone: int, steps: Array, odds: Array, stride: int) -> list[Stretch]:
    """`steps` holds the samples that a false step leads into, and `odds` (samples, 3) the bone's scores."""
    candidates, count = [], len(odds)
    for channel in (0, 1):
        moves = {step: _moves(analysis, bone, channel, step * stride, stride) for step in steps.tolist()}
        large = [step for step, move in moves.items() if norm(move[0]) > _LEAST]
        for start, stop in pairwise(large):
            both = moves[start] + moves[stop]
            left = norm(both if channel else quat.log(quat.multiply(*map(quat.exp, (moves[start], moves[stop])))))
            if left.min() < _UNDONE * norm(moves[start][0]) and _lies_between(odds[:, channel], start, stop):
                inside = float(odds[start:stop, channel].mean())
                if inside < (_UNSEEN if channel else _UNSEEN / 3):  # a path shows less of an offset than a pose does
                    continue
                # Of a short stretch the classifier has seen both steps, and keyed motion does snap out and back.
                unseen = stop - start > _IN_VIEW or (not channel and norm(moves[start][0]) > _ABOUT_TURN)
                sureness = inside + (odds[[start, stop], 2].sum() + 1) * unseen
                candidates.append((inside, Stretch(start, stop, channel, sureness)))
        if (
            len(large) == 1
            and not channel
            and bone == analysis.anatomy.hubs[bone]
            and norm(moves[large[0]][0]) > _ABOUT_TURN
        ):
            for start, stop in ((0, large[0]), (large[0], count)):
                inside = float(odds[start:stop, 0].mean())
                candidates.append((inside, Stretch(start, stop, 0, odds[large[0], 2] + max(inside, _UNSEEN / 4))))
    # A step ends one fault or begins one, so the stretches that look most wrong have first call on theirs.
    chosen: list[Stretch] = []
    for _, stretch in sorted(candidates, key=lambda pair: -pair[0]):
        taken = {end for one in chosen if one.channel == stretch.channel for end in (one.start, one.stop)}
        if not taken & {stretch.start, stretch.stop}:
            chosen.append(stretch)
    return chosen


def _lies_between(odds: Array, start: int, stop: int) -> bool:
    """Whether, beside each of the two steps, it is the side towards the other that looks more wrong."""
    reach = min(_IN_VIEW // 2, stop - start)
    sides = ((start, start - reach), (stop - reach, stop))
    return all(odds[own : own + reach].mean() > odds[max(other, 0) : other + reach].mean() for own, other in sides)


def _moves(analysis: TakeAnalysis, bone: int, channel: int, row: int, stride: int) -> Array:
    """(spaces, 3): a step as a move, or as a turn in the parent's space and in the bone's own."""
    rows = np.clip([row - stride, row], 0, len(analysis) - 1)
    before, after = analysis.local[channel][rows, bone]
    if channel:
        return (after - before)[None] / analysis.size
    return quat.log(np.array([quat.multiply(after, quat.inverse(before)), quat.relative(before, after)]))

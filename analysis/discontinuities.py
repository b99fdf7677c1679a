"""How each bone's values change from frame to frame: where they jump, and where they were not measured at all.

Measured motion always trembles. Its third difference, which a hold, a line and a spline all but lack, is the test.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.series import ranked, runs
from .acceleration import track_steps

_ROUNDING = 1e-6  # radians or body sizes: what storing a value can change
_DRAWN_JITTER_SHARE = 0.03  # of the bone's usual jitter
_BREAK_RATIO = 8.0  # times the jolts nearby
_NEARBY_FRAMES = 48  # frames
_LEAST_BREAK = 0.08  # radians or body sizes
_CATCH_UP_RATIO = 2.0  # times the next change of velocity
_LEAST_CATCH_UP = 0.02  # body sizes
_LONGEST_FAULT_SECONDS = 1.5  # seconds: two breaks this close are taken to have a fault between them


@dataclass(frozen=True, eq=False)
class Discontinuities:
    """Of the rotations or of the positions, before any repair. Masks are (frames, bones)."""

    steps: Array  # (frames - 1, bones, 3)
    speed: Array  # (frames - 1, bones): the size of each step
    held: Array  # an animated bone repeats the frame before
    drawn: Array  # it is far smoother than it ever is when measured
    dead: Array  # not measured, for either cause or because it was lost
    breaks: Array  # a jump since the frame before

    @classmethod
    def of(cls, track: Array, unit: float, animated: Array, lost: Array) -> Discontinuities:
        """`track` is (frames, bones, 3 or 4), and `unit` the length that counts as one."""
        frames, bones = lost.shape
        change = np.zeros((bones, frames - 1, 3), np.float32).swapaxes(0, 1)
        speed = np.zeros((frames - 1, bones), np.float32, order="F")
        held, drawn, breaks = (np.zeros((frames, bones), bool, order="F") for _ in range(3))
        varying = np.flatnonzero([(track[1:, bone] != track[:-1, bone]).any() for bone in range(bones)])
        change[:, varying] = own = track_steps(track[:, varying]) / np.float32(unit)
        speed[:, varying] = pace = norm(own)
        bends = np.diff(own, axis=0)
        held[1:] = (speed < _ROUNDING) & animated
        drawn[:, varying] = _drawn(bends, pace) & animated[varying]
        breaks[1:, varying] = _breaks(bends, pace)
        # A joint that often rests against a stop, or a take that repeats frames, holds values as a matter of course.
        return cls(change, speed, held, drawn, (held & (held.mean(0) < 0.5)) | drawn | lost, breaks)


def between_breaks(breaks: Array, rate: float) -> Array:
    """Return the breaks (frames, bones), and the frames between two that are close."""
    mask = breaks.copy("K")
    for bone in np.flatnonzero(mask.any(0)):
        for start, stop in runs(~mask[:, bone]):
            if start > 0 and stop < len(mask) and stop - start < _LONGEST_FAULT_SECONDS * rate:
                mask[start:stop, bone] = True
    return mask


def freezes(path: Array) -> Array:
    """Return a mask (frames,) of where a moving path (frames, 3), in body sizes, stops dead and then jumps to catch up.

    It may stop where it is, or drop to some other value. A foot that is planted slows down first or leaves smoothly,
    and stepped animation jumps from one hold to the next.
    """
    changes = Discontinuities.of(path[:, None], 1.0, np.ones(1, bool), np.zeros((len(path), 1), bool))
    held, breaks, speed = changes.held[:, 0], changes.breaks[:, 0], changes.speed[:, 0]
    frozen = np.zeros(len(path), bool)
    for start, stop in runs(held):
        first = start - (drops := int(breaks[start - 1]))
        if first < 3 or stop - start < 2 or stop == len(path) or (held | breaks)[first - 3 : first].any():
            continue
        holds_again = held[stop + 1 : stop + 3].any()
        may_be_meant = drops or speed[first - 2] < 0.8 * speed[first - 3]
        if breaks[stop]:
            frozen[first:stop] = not (may_be_meant and holds_again)
        elif not drops and not holds_again and stop + 2 < len(path):
            frozen[first:stop] = _catches_up(*changes.steps[stop - 1 : stop + 2, 0])
    return frozen


def _catches_up(first: Array, second: Array, third: Array) -> bool:
    """Return whether the first of three steps (3,) out of a hold is a jump. One that sets off is a part of the second.

    The jump may be no longer than the others, if the path was slow or came back round to where it stuck.
    """
    share = np.clip(first @ second / (second @ second + 1e-12), 0, 1)
    return bool(norm(first - share * second) > _CATCH_UP_RATIO * norm(third - second) + _LEAST_CATCH_UP)


def _drawn(bends: Array, speed: Array) -> Array:
    """Return a mask (frames, bones) of where the motion is far smoother than measured motion is."""
    mask = np.zeros((len(speed) + 1, speed.shape[1]), bool, order="F")
    if len(speed) < 8:
        return mask
    jitter, pace = norm(np.diff(bends, axis=0)), speed[1:-1]
    usual = ranked(jitter[:: max(1, len(jitter) // 512)], 0.4)
    # A line through Euler angles bends a little, by about the cube of its speed.
    quiet = (jitter < _DRAWN_JITTER_SHARE * usual + np.minimum(pace * pace * pace, 0.2 * usual)) & (
        usual > 10 * _ROUNDING
    )
    quiet = quiet[1:] & quiet[:-1]
    for shift in (1, 2, 3):
        mask[shift : shift + len(quiet)] |= quiet
    return mask


def _breaks(bends: Array, speed: Array) -> Array:
    """Return a mask (frames - 1, bones) of the steps that are jumps."""
    breaks = np.zeros_like(speed, bool)
    if len(speed) >= 4:
        jolt = norm(bends)
        # A jump is one step unlike both of its neighbours; a blow changes the speed only once.
        jump = np.minimum(np.concatenate([jolt[:1], jolt]), np.concatenate([jolt, jolt[-1:]]))
        # Beside a far greater jump, a step is always unlike one neighbour. Beside a hold, any motion is unusual.
        beside = np.maximum(np.roll(jump, 1, 0), np.roll(jump, -1, 0))
        usual = ranked(jump[:: max(len(jump) // 512, 1)], 0.7)
        rows, bones = np.nonzero((jump > np.maximum(_LEAST_BREAK, _BREAK_RATIO * usual / 2)) & (jump > beside / 3))
        nearby = np.clip(rows - _NEARBY_FRAMES // 2, 0, max(len(jump) - _NEARBY_FRAMES, 0))[:, None] + np.arange(
            min(_NEARBY_FRAMES, len(jump))
        )
        around = np.sort(jump[nearby, bones[:, None]], 1)
        still = np.minimum((around < _ROUNDING).sum(1), around.shape[1] // 2)  # a hold says nothing of what is usual
        rank = (still + 0.7 * (around.shape[1] - 1 - still)).round().astype(int)
        breaks[rows, bones] = jump[rows, bones] > _BREAK_RATIO * around[np.arange(len(rank)), rank]
    return breaks

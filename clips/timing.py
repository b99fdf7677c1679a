"""Keep a range of a take, or sample it at another rate."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import BonesetterError
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, unit
from ..motion.input_limits import check_size
from ..posing.loops import NEARLY_CLOSED, Loop
from .heading import gapless_analysis

RATES = (1.0, 1000.0)  # frames a second
SAME_RATE = 1e-4  # BVH files round their frame time by about this share
_LOBES = 4  # of the Lanczos kernel, on each side
_PASS_BAND = 0.85  # of the new Nyquist frequency: the kernel's edge is soft, so it has to start below it


def trim(take: Take, rows: slice) -> Take:
    """Return a copy of some rows, which keep their frame numbers."""
    if rows.stop - rows.start < 2:
        raise BonesetterError("A clip needs at least two frames.")
    part = take.part(rows)
    return replace(part, local=part.local.copy())


def resample(take: Take, rate: float) -> Take:
    """Return the take at another rate. Each new row has the number of the old frame that it falls on or between.

    Motion that is too fast for the new rate is filtered out. A loop is stretched by under half a frame, so that it
    still ends on its first pose.
    """
    if abs(rate / take.rate - 1) < SAME_RATE or len(take) < 2:
        return replace(take, local=take.local.copy())
    analysis = gapless_analysis(take)
    loop = Loop.of(analysis, seam=NEARLY_CLOSED)
    rows = new_rows(len(take), take.rate / rate, loop.period if loop else None)
    check_size(len(rows), len(take.skeleton))
    margin = min(kernel_radius(take.rate / rate), loop.period - 1) if loop else 0
    local = loop.beyond(take.local, np.arange(-margin, len(take) + margin)) if loop else take.local
    rotations = unit(resampled(quat.continuous(local.rotations), rows + margin))
    positions = resampled(local.positions, rows + margin)
    frames = take.frames[0] + rows * (take.frames[-1] - take.frames[0]) / (len(take) - 1)
    return replace(take, local=Pose(rotations, positions), frames=frames, rate=rate, unkeyed=None)


def new_rows(count: int, step: float, period: int | None = None) -> Array:
    """Return the fractional rows at which to sample `count` rows, about `step` apart. A loop's `period` is kept."""
    if period is None:
        return np.minimum(step * np.arange(max(int((count - 1) / step + 0.02), 1) + 1), count - 1)
    steps = max(round(period / step), 2)
    return np.arange(steps + (period < count)) * period / steps


def kernel_radius(step: float) -> int:
    """Return how many rows on each side go into a sample, when samples are `step` rows apart."""
    return int(np.ceil(_LOBES * _kernel_width(step)))


def resampled(values: Array, rows: Array) -> Array:
    """Return curves (frames, ...) at evenly spaced fractional rows, without what is too fast for that spacing.

    Straight lines stay exact, and so do the values at both ends.
    """
    step = rows[1] - rows[0]
    width, radius = _kernel_width(step), kernel_radius(step)
    taps = np.floor(rows).astype(int)[:, None] + np.arange(-radius, radius + 2)
    offsets = (taps - rows[:, None]) / width
    weights = np.sinc(offsets) * np.sinc(offsets / _LOBES) * (np.abs(offsets) < _LOBES)
    weights /= weights.sum(1, keepdims=True)
    # Between rows the kernel's centre is slightly off, which would make a steady walk waver.
    lever = np.abs(weights) * (offsets - np.average(offsets, 1, np.abs(weights))[:, None])
    weights -= lever * ((weights * offsets).sum(1) / ((lever * offsets).sum(1) + 1e-30))[:, None]
    flat = values.reshape(len(values), -1)
    padded = np.pad(flat - flat[0], ((radius, radius + 2), (0, 0)), "reflect", reflect_type="odd")
    result = np.tile(flat[0], (len(rows), 1)).astype(float)
    for tap, weight in zip(taps.T, weights.T):
        result += weight[:, None] * padded[tap + radius]
    return result.reshape(len(rows), *values.shape[1:])


def _kernel_width(step: float) -> float:
    return step / _PASS_BAND if step > 1.05 else 1.0

"""Other frames and bones that a found fault may really cover, read from the jumps in it and beside it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.flicker import bone_jumps, good_frames_in_flicker, jumps
from ..analysis.take_analysis import TakeAnalysis
from ..motion.arrays import Array
from ..motion.series import ranked

_NEARBY_SECONDS = 0.3  # on each side, in which a jump may be the fault's true edge
_CONTEXT_SECONDS = 1.5  # on each side, which show how much the bones jump anyway
_LONGEST_REST_SECONDS = 3.0  # of a fault that a range covers only in part
_FADE_SECONDS = 0.1  # by which a fault with no sharp edge may outlast what shows of it
_CLEAR_JUMP_RATIO = 5.0  # times the usual
_LEAST_JUMP = 0.06  # radians or body sizes
_EDGE_SHARE = 0.4  # of the fault's largest jump: a smaller one is not an edge of it


@dataclass(frozen=True, eq=False)
class Extent:
    bones: list[int]
    rows: slice

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start


def other_extents(analysis: TakeAnalysis, found: Extent, has_values: bool) -> list[Extent]:
    """Return the extent widened, with more bones, and cut at its largest inner jump, where the jumps say so."""
    (start, stop), count = (found.rows.start, found.rows.stop), len(analysis)
    context = round(_CONTEXT_SECONDS * analysis.rate)
    rows = np.arange(max(start - context, 1), min(stop + context, count))
    if len(found) == count or len(rows) < 3:
        return []
    sizes = np.zeros((count + 1, len(analysis.skeleton)), np.float32)
    lineage = analysis.skeleton.lineage
    chain = np.flatnonzero(lineage[found.bones].any(0) | lineage[:, found.bones].any(1)).tolist()
    sizes[rows[:, None], chain] = bone_jumps(analysis, chain, rows)
    usual = ranked(sizes[rows], 0.7)
    own, largest = np.zeros(count + 1), sizes[start : stop + 1, found.bones].max()
    clear = np.zeros_like(sizes, bool)
    clear[rows] = (sizes[rows] > _CLEAR_JUMP_RATIO * usual + _LEAST_JUMP) & analysis.breaks[rows]
    own[rows] = (sizes[rows] * clear[rows])[:, found.bones].max(1)
    is_edge = own > _EDGE_SHARE * largest

    extents = []
    if (wider := _widened(analysis, found, is_edge, has_values)) != found.rows:
        extents.append(Extent(found.bones, wider))
    if more := _also_jumping(analysis, found, clear):
        extents.append(Extent(sorted(found.bones + more), found.rows))
    inner = start + 1 + np.flatnonzero(is_edge[start + 1 : stop])
    if has_values and len(inner) and not good_frames_in_flicker(analysis, found.bones, found.rows).any():
        cut = int(inner[own[inner].argmax()])
        extents += [Extent(found.bones, slice(start, cut)), Extent(found.bones, slice(cut, stop))]
    return extents


def goes_on_beyond(analysis: TakeAnalysis, extent: Extent) -> bool:
    """Return whether the bones jump at one end of an extent only, and jump as far again soon after its other end."""
    (start, stop), reach = (extent.rows.start, extent.rows.stop), round(_LONGEST_REST_SECONDS * analysis.rate)
    if start == 0 or stop == len(analysis) or analysis.turning.dead[extent.rows, extent.bones].mean() > 0.5:
        return False
    first, last = jumps(analysis, extent.bones, np.array([start, stop]))
    size = max(first, last)
    beyond = (
        np.arange(stop + 1, min(stop + reach, len(analysis)))
        if first > last
        else np.arange(max(start - reach, 1), start)
    )
    unlisted = ~(analysis.pending[beyond] | analysis.pending[beyond - 1])[:, extent.bones].any(1)
    beyond = beyond[analysis.breaks[beyond][:, extent.bones].any(1) & unlisted]
    if size < 2 * _LEAST_JUMP or min(first, last) > _EDGE_SHARE * size / 2 or not len(beyond):
        return False
    return bool(jumps(analysis, extent.bones, beyond).max() > _EDGE_SHARE * size)


def _widened(analysis: TakeAnalysis, found: Extent, is_edge: Array, has_values: bool) -> slice:
    """Return the rows out to the furthest nearby edge on each side, or a little past an end that is no edge."""
    nearby, fade = (round(seconds * analysis.rate) for seconds in (_NEARBY_SECONDS, _FADE_SECONDS * has_values))
    (start, stop), taken = (found.rows.start, found.rows.stop), analysis.pending[:, found.bones].any(1)
    low = max(start - nearby, 0, *(np.flatnonzero(taken[:start])[-1:] + 2))
    high = min(stop + nearby, len(analysis), *(stop + np.flatnonzero(taken[stop:])[:1] - 1))
    earlier, later = low + np.flatnonzero(is_edge[low : start + 1]), stop + np.flatnonzero(is_edge[stop : high + 1])
    first = earlier[0] if len(earlier) else max(start - fade, low)
    last = later[-1] if len(later) else min(stop + fade, high)
    return slice(int(min(first, start)), int(max(last, stop)))


def _also_jumping(analysis: TakeAnalysis, found: Extent, clear: Array) -> list[int]:
    """Return the other bones that have a `clear` jump at both ends, and no fault of their own there."""
    ends = [row for row in (found.rows.start, found.rows.stop) if 0 < row < len(analysis)]
    jumping = clear[ends].all(0) & ~analysis.pending[found.rows].any(0)
    jumping[found.bones] = False
    # A child that keeps its orientation in the world jumps on its parent, and is not at fault.
    world = analysis.world.rotations[np.subtract.outer(ends, [1, 0])]
    turned_in_world = (np.abs((world[:, 0] * world[:, 1]).sum(-1)) < np.cos(_LEAST_JUMP)).any(0)
    moved = analysis.moving.breaks[ends].all(0)
    return np.flatnonzero(jumping & (turned_in_world | moved)).tolist()

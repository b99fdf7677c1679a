"""Taking a repair back on some of its bones and frames only, with no jolt where the rest of it stays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.series import runs, smoothstep
from ...motion.take import FRAME_TOLERANCE
from ..armature.keying import key_channels
from ..armature.reading import Rig
from ..armature.writing import editing
from ..fcurves import channels
from ..fcurves.animation import Animation
from ..fcurves.changes import keys_within
from ..fcurves.edits import Edit, Original
from ..fcurves.keys import make_keys
from ..stored.bookkeeping import keeping_fingerprints
from ..stored.rewinding import check_seamless, rewind_rows

_SHORTEST_EASE = 0.15  # seconds
_EASE_SPEED = 3.0  # radians a second: a large difference between the two motions is given longer to fade
_LONGEST_EASE = 0.5  # seconds


def revert_stretch(armature: Any, row: Any, bones: list[str], first: float, last: float, keep: bool) -> int:
    """Revert a row on these bones and frames or, with `keep`, on all others. Returns how many bones changed.

    The frames at each end of what is reverted blend the two motions. The change joins the row's own in the journal.
    """
    rewind, later = rewind_rows(Animation(armature), {row.uid})
    check_seamless(later)
    originals = rewind.originals()
    now = Rig(armature, span=(row.first, row.last), originals=[])
    then = Rig(armature, frames=now.frames, originals=originals)
    chosen = now.take.skeleton.indices(bones)
    in_range = (now.frames > first - FRAME_TOLERANCE) & (now.frames < last + FRAME_TOLERANCE)
    jobs = []
    for bone in range(len(now.bones)):
        selected = in_range & (bone in chosen)
        for part, name in enumerate((channels.rotation_property(now.bones[bone]), "location")):
            if own := [original for original in originals if original.path == now.path(bone, name)]:
                start, end = min(each.first for each in own), max(each.last for each in own)
                repaired = (now.times > start - FRAME_TOLERANCE) & (now.times < end + FRAME_TOLERANCE)
                if (going := repaired & (selected != keep)).any():
                    jobs.append((bone, part, own, going, repaired & ~going))
    if not jobs:
        where = "outside these bones and frames" if keep else "of these bones on these frames"
        raise BonesetterError(f"The repair changed nothing {where}.")

    motions = {bone: [rig.channels_of(bone, slice(None)) for rig in (now, then)] for bone, *_ in jobs}
    with keeping_fingerprints(armature, [(row.first, row.last)]), editing(now) as edit:
        edit.row = row.uid
        for bone, part, own, going, staying in jobs:
            repaired_values, old_values = (motion[part] for motion in motions[bone])
            weights = _weights(going, staying, repaired_values, old_values, now.rate)
            for start, stop in runs(weights == 1):
                _restore(edit, own, *_reach(now.times, start, stop, staying | (weights % 1 > 0)))
            for start, stop in runs(weights % 1 > 0):
                rows = slice(start, stop)
                key_channels(now, edit, bone, rows, _blend(repaired_values[rows], old_values[rows], weights[rows]))
    return len(motions)


def _weights(going: Array, staying: Array, repaired: Array, old: Array, rate: float) -> Array:
    """Return (frames,) how much of the old motion each frame gets: 0 outside `going`, fading in beside `staying`."""
    weights = going.astype(float)
    for start, stop in runs(going):
        for outside, inward in ((start - 1, 1), (stop, -1)):
            if not 0 <= outside < len(going) or not staying[outside]:
                continue
            angle = np.nan_to_num(quat.angle(repaired[outside], old[outside])) if old.shape[1] == 4 else 0.0
            length = min(np.clip(angle / _EASE_SPEED, _SHORTEST_EASE, _LONGEST_EASE) * rate, (stop - start) / 2) + 1
            weights[start:stop] *= smoothstep(inward * (np.arange(start, stop) - outside) / length)
    return np.where(np.isfinite(old + repaired).all(1), weights, going)


def _reach(times: Array, start: int, stop: int, is_taken: Array) -> tuple[float, float]:
    """Return the times of a run of frames, open-ended on a side where none of the repair stays."""
    first = times[start] if is_taken[:start].any() else -np.inf
    last = times[stop - 1] if is_taken[stop:].any() else np.inf
    return first, last


def _restore(edit: Edit, originals: list[Original], first: float, last: float) -> None:
    for original in originals:
        start, end = max(original.first, first), min(original.last, last)
        if start > end:
            continue
        if (start, end) == (original.first, original.last) or original.rest is None:
            edit.restore([replace(original, first=start, last=end, keys=keys_within(original.keys, start, end))])
        else:  # the repair made this curve, and some of it stays
            edit.restore([replace(original, first=start, last=end, keys=_held(start, end, original.rest))])


def _held(first: float, last: float, value: float) -> Array:
    times = np.unique([first, last])
    return make_keys(times, np.full(len(times), value))


def _blend(start: Array, end: Array, weights: Array) -> Array:
    """Return quaternions (frames, 4) or locations (frames, 3), a share `weights` of the way from one to the other."""
    if start.shape[1] == 3:
        return start + (end - start) * weights[:, None]
    return quat.slerp(start, end, weights)

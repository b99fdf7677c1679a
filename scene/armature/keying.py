"""One bone's rotation or location channels as keys, in its own rotation mode."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array
from ..fcurves import channels
from ..fcurves.changes import Change
from ..fcurves.edits import Edit
from .reading import Rig


def key_channels(rig: Rig, edit: Edit, bone: int, rows: slice, values: Array) -> list[Change]:
    """Key a bone's rotation from quaternions (rows, 4), or its location from (rows, 3). Returns the changes."""
    times, step, group = rig.times[rows], rig.step / rig.animation.scale, rig.rest.names[bone]
    # At the ends of a take there is no motion outside to protect.
    steps, path, cut = (step * (rows.start > 0), step * (rows.stop < len(rig.times))), rig.path(bone, "location"), False
    if values.shape[1] == 4:
        mode, path = rig.bones[bone].rotation_mode, rig.path(bone, channels.rotation_property(rig.bones[bone]))
        outside = (edit.read(path, group, at) for at in (times[0] - step, times[-1] + step))
        edges = [edge if used and np.isfinite(edge).all() else None for edge, used in zip(outside, steps)]
        values = channels.from_quaternions(mode, values, *edges)
        cut = edges[1] is not None and channels.spins_between(mode, values[-1], edges[1])
    return [edit.write(path, index, group, times, column, steps, cut) for index, column in enumerate(values.T)]

"""How alike two windows are: in the bad bones' motion at the edges, and in what the rest of the body does meanwhile."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.series import gather
from .interpolate import blend, departures
from .kernel_ridge import similarity
from .windows import Windows

_OTHER_BONE_WEIGHT = 0.25  # the weight of a bone that does not hang from the bad ones


def kernels(
    analysis: TakeAnalysis, plan: Plan, windows: Windows, heading: Array, known: Array, sound: Array
) -> list[Array]:
    """Return two measures (windows, windows) of likeness: one nearly linear, and one that favours close matches.

    `heading` (windows, 4) is the way the body faces, `known` holds the taps of the tracks to be predicted, and `sound`
    (bones,) marks the bones that no other fault disturbs.
    """
    skeleton, anatomy = analysis.skeleton, analysis.anatomy
    hub = anatomy.hubs[plan.changed[0]]
    watched = sound & skeleton.lineage[hub] & (anatomy.turns | anatomy.moves)
    watched &= anatomy.reach[skeleton.parents] > 0.15 * analysis.size
    watched[hub] = False
    bones = np.r_[hub, np.flatnonzero(watched)]
    # The rest of the body needs less detail in time than the bad bones do.
    coarse = replace(windows, before=windows.before[::2], after=windows.after[::2])
    inner, taps = windows.knots[:: max(len(windows.knots) // 4, 1)], len(coarse.taps)
    weights = np.where(skeleton.lineage[plan.changed].any(0)[bones], 1, _OTHER_BONE_WEIGHT) / analysis.size
    points = _points(analysis, bones, weights, windows.rows(np.r_[coarse.taps, inner]), heading)

    edges, bends = departures(points[:, :taps], coarse)
    own_edges, own_bends = departures(known, windows)
    pose_line, pose_far = similarity(edges)
    own_line, own_far = similarity(np.concatenate([_normalised_taps(own_bends), own_edges[:, 1:]], 1))
    body_line, body_far = similarity(np.concatenate([_normalised_taps(bends), edges[:, 1:] - edges[:, :1]], 1))
    linear, far = own_line + body_line + 0.4 * pose_line, (pose_far + own_far + body_far) / 3

    if count := len(windows.kept):  # a pose inside the gap says as much as all that is outside it
        kept_line, kept_far = similarity(np.concatenate([_flat(own_bends[:, -count:]), _flat(bends[:, -count:])], 1))
        linear, far = linear + 2 * kept_line, (2 * far + kept_far) / 3

    adrift, askew = plan.unknown(skeleton.parents)
    if adrift[hub] and not plan.unknown_rotation:  # the whole body is displaced, so its shape is still right
        adrift = np.arange(len(skeleton)) == hub
    seen = ~np.r_[adrift[bones], askew[bones]]
    if seen.any():
        other_line, other_far = similarity((points[:, taps:] - blend(windows.line(inner), edges)).compress(seen, 2))
        linear, far = linear + 2 * other_line, (far + other_far) / 2
    linear /= np.diagonal(linear)[1:].mean() + 1e-12
    return [linear * np.exp(-far / 6), (linear + 0.5) * np.exp(-np.sqrt(far) / 0.4)]


def _points(analysis: TakeAnalysis, bones: Array, weights: Array, rows: Array, heading: Array) -> Array:
    """Return the bones' heads and then their directions (windows, samples, 2 * bones, 3), seen from the hub.

    The hub is the first bone, and its own head is measured from where the window starts. Each bone's points are
    multiplied by its weight.
    """
    near = np.zeros(len(analysis.world.positions), bool)
    near[rows] = True
    used = np.flatnonzero(near)
    rotations, heads = (gather(part, used, bones) for part in analysis.world)
    heads[:, 1:] -= heads[:, :1]
    heads[:, 0] -= heads[0, 0]
    ends = quat.rotate(rotations.astype(np.float32), analysis.skeleton.tips[bones].astype(np.float32))
    points = np.concatenate([heads, ends], 1, dtype=np.float32)
    points *= np.tile(weights, (3, 2)).T.astype(np.float32, order="C")
    points = points.take((np.cumsum(near) - 1)[rows], 0)
    points[:, :, 0] -= points[:, :1, 0]
    return (points.reshape(len(rows), -1, 3) @ quat.to_matrix(heading).astype(np.float32)).reshape(points.shape)


def _flat(values: Array) -> Array:
    return values.reshape(len(values), -1)


def _normalised_taps(bends: Array) -> Array:
    """Return the taps' departures scaled to a like size, since the near ones are small but say the most."""
    if not bends.size:
        return bends
    flat = bends.reshape(*bends.shape[:2], -1)
    size = np.sqrt(np.einsum("wtp,wtp->t", flat[1:], flat[1:])) + 1e-9
    return (flat * (size.mean() / size)[:, None]).reshape(bends.shape)

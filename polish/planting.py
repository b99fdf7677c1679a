"""Hold feet still through their contacts.

Pinning the ankle would stop the foot from rolling. Instead, whichever of the ankle and the ball is the stiller at each
moment is taken for the pivot, and its drift is removed from the whole foot. A point that is then at rest is pinned.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..analysis.contacts import Contact, contact_masks, speeds
from ..analysis.floor import Floor, floor_under
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.travel import treadmill_offset
from ..analysis.trust import Plan
from ..analysis.upright import sole
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, reject
from ..motion.limbs import Limb
from ..motion.series import envelope, moving_mean, runs, smoothstep
from ..motion.take import Patch, forward
from ..posing.clearing import EASE, keep_above
from ..posing.easing import check_whole, edge_fade, faded
from ..posing.loops import round_the_seam
from ..posing.problem import PoseProblem

_EASE = 0.25  # seconds
_AT_REST = 0.12  # body sizes a second
_SLACK = 0.2  # the share of a leg's remaining reach that may be used before the hips come down
_DEEPEST = 0.15  # body sizes that the hips may come down
_MOST_MOVE = 0.3  # of the distance from hip to ankle
_MOST_TURN = 0.35  # radians: a foot that would have to turn further was not standing
_GIVE = 0.01  # body sizes
_CLEAR = 0.1  # body sizes: a trunk or a knee this near to the floor rests on it


def plant_feet(analysis: TakeAnalysis, contacts: Sequence[Contact], rows: slice | None = None) -> list[Patch]:
    """Only `rows` change, if given."""
    rows = rows or slice(0, len(analysis))
    check_whole(analysis, rows)
    held = contact_masks(analysis, contacts)

    def plant(analysis: TakeAnalysis, sources: Array, rows: slice) -> Pose:
        return planted(analysis, {limb: mask[sources] for limb, mask in held.items()}, rows)

    return round_the_seam(analysis, rows, plant) if held else []


def planted(analysis: TakeAnalysis, held: dict[Limb, Array], rows: slice, carry_body: bool = False) -> Pose:
    """(rows, bones): with each limb's end still wherever its mask (frames,) holds, and the body above the floor.

    With `carry_body`, the body's path is no surer than its feet, so it takes the move that they have in common.
    """
    if not analysis.ground.legs and not held:
        return analysis.local.at(rows)
    skeleton, goal, moving = analysis.skeleton, analysis.world.copy(), treadmill_offset(analysis)
    found = Floor.of(analysis) if analysis.take.floor is None and analysis.ground.legs and len(analysis) > 3 else None
    every, radius = slice(0, len(analysis)), max(round(EASE * analysis.rate), 1)
    lowest = (analysis.body.points(analysis.world) @ analysis.ground.up).min(1)
    lowest = lowest.max() - envelope(lowest.max() - lowest, radius) - _GIVE * analysis.size

    def floor(points: Array, rows: slice) -> Array:
        """However poorly the floor is known, the body goes no lower than it did."""
        return np.maximum(floor_under(analysis, points, rows, found), lowest[rows, None])

    for limb, mask in held.items():
        turn, place = _planted(analysis, limb, mask, moving)
        goal.rotations[:, limb.end], goal.positions[:, limb.end] = turn, place
        own = np.flatnonzero(skeleton.lineage[limb.end, analysis.body.bones])
        foot = analysis.body.points(analysis.world)[:, own] - analysis.world.positions[:, [limb.end]]
        foot = place[:, None] + quat.rotate(
            quat.multiply(turn, quat.inverse(analysis.world.rotations[:, limb.end]))[:, None], foot
        )
        depth = (floor(foot, every) - foot @ analysis.ground.up).max(1, initial=0)
        goal.positions[:, limb.end] += np.outer(envelope(depth, radius), analysis.ground.up)
    local, world = _carried(analysis, goal, held) if carry_body and held else (analysis.local, analysis.world)
    local = stand(analysis, local, world, goal, list(held), rows) if held else local.at(rows).copy()
    # Whatever else is in the floor is lifted around the feet. One that is in the air may move with it.
    ends, turns = sorted(limb.end for limb in held), analysis.anatomy.turns & ~analysis.extremities
    turned = [bone for bone in np.flatnonzero(turns & skeleton.lineage[analysis.body.hub]).tolist() if bone not in ends]
    plan = Plan(turned, [analysis.body.hub] * bool(skeleton.can_move[analysis.body.hub]), ends, ends)
    fit = PoseProblem(skeleton, plan, local, forward(skeleton.parents, local), analysis.size, analysis.hinges)
    keep_above(analysis, fit, lambda points: floor(points, rows), edge_fade(analysis, rows))
    return local


def _carried(analysis: TakeAnalysis, goal: Pose, held: dict[Limb, Array]) -> tuple[Pose, Pose]:
    """The take's local and world poses, moved as the standing feet have to be."""
    hub, ends, local = analysis.body.hub, [limb.end for limb in held], analysis.local.copy()
    if not analysis.skeleton.can_move[hub]:
        return analysis.local, analysis.world
    radius = max(round(_EASE * analysis.rate / 3), 1)
    down = moving_mean(moving_mean(np.column_stack(list(held.values())), radius), radius)[..., None]
    moves = goal.positions[:, ends] - analysis.world.positions[:, ends]
    common = moving_mean((moves * down).sum(1) / np.maximum(down.sum(1), 1), radius // 2)
    parent = analysis.skeleton.parents[hub]
    local.positions[:, hub] += quat.unrotate(analysis.world.rotations[:, parent], common) if parent >= 0 else common
    return local, forward(analysis.skeleton.parents, local)


def stand(
    analysis: TakeAnalysis,
    local: Pose,
    world: Pose,
    goal: Pose,
    limbs: list[Limb],
    rows: slice,
    lower_hips: bool = True,
) -> Pose:
    """The pose (rows, bones) that has these limbs' ends at `goal`. All three poses given cover the whole take."""
    ends = [limb.end for limb in limbs]
    weight = edge_fade(analysis, rows)[:, None]
    local, world, goal = local.at(rows).copy(), world.at(rows), goal.at(rows).copy()
    # A folded limb would swing right round for a small move of its end.
    move = goal.positions[:, ends] - world.positions[:, ends]
    most = _MOST_MOVE * norm(world.positions[:, ends] - world.positions[:, [limb.upper for limb in limbs]])
    goal.positions[:, ends] -= move * (1 - weight * np.minimum(most / (norm(move) + 1e-30), 1))[..., None]
    goal.rotations[:, ends] = quat.slerp(world.rotations[:, ends], goal.rotations[:, ends], weight)
    plan = Plan(
        unknown_rotation=sorted(bone for limb in limbs for bone in (limb.upper, limb.lower)),
        fixed_orientation=sorted(ends),
        fixed_position=sorted(ends),
    )
    fit = PoseProblem(analysis.skeleton, plan, local, goal, analysis.size, analysis.hinges)
    hub = int(analysis.anatomy.hubs[ends[0]])
    if lower_hips and analysis.skeleton.can_move[hub]:
        drop = _drop(analysis, world, goal, limbs) * weight[:, 0]
        local.positions[:, hub] -= quat.unrotate(fit.parent_world(hub).rotations, np.outer(drop, analysis.ground.up))
    fit.solve(continuous=True)
    return local


def _planted(analysis: TakeAnalysis, limb: Limb, held: Array, belt: Array) -> Pose:
    """(frames,): the foot's pose in the world. It stands on a floor that has moved back by `belt` (frames, 3)."""
    points, up, ease = sole(analysis.skeleton, limb, analysis.world), analysis.ground.up, round(_EASE * analysis.rate)
    points = points + belt[:, None]
    stillness = 1 / (speeds(points, analysis) + 0.02) ** 4
    pivot = stillness[1:] + stillness[:-1]
    drift = (np.diff(points, axis=0) * (pivot / pivot.sum(1, keepdims=True))[..., None]).sum(1)
    shift = -np.vstack([np.zeros(3), np.cumsum(drift, 0)])
    for start, stop in runs(held):
        shift[start:stop] -= shift[start:stop].mean(0)
    moved = points + faded(shift, held, ease)[:, None]

    resting = (speeds(moved, analysis) < _AT_REST) & held[:, None]
    pinned = np.zeros_like(moved)
    for point in (0, 1):
        for start, stop in runs(resting[:, point]):
            pinned[start:stop, point] = moved[start:stop, point].mean(0) - moved[start:stop, point]
        pinned[:, point] = faded(pinned[:, point], resting[:, point], max(ease // 3, 1))
    ankle, ball = np.swapaxes(moved + pinned, 0, 1)
    turn = quat.log(quat.between(points[:, 1] - points[:, 0], ball - ankle))
    turn = quat.exp(turn / np.maximum(norm(turn) / _MOST_TURN, 1)[:, None])
    # The foot cannot stretch, so the point that does not bear the weight gives way.
    slip = ball - ankle - quat.rotate(turn, points[:, 1] - points[:, 0])
    ankle = ankle + slip * moving_mean(stillness[:, 1] / stillness.sum(1), max(ease // 6, 1))[:, None]

    lowest = np.minimum(ankle @ up, (ankle + quat.rotate(turn, points[:, 1] - points[:, 0])) @ up)
    depth = np.maximum(_floor(analysis, lowest, held) - lowest, 0)
    return Pose(
        quat.multiply(turn, analysis.world.rotations[:, limb.end]),
        ankle - belt + np.outer(envelope(depth, max(ease // 6, 1)), up),
    )


def _floor(analysis: TakeAnalysis, lowest: Array, held: Array) -> Array:
    """(frames,): how low the foot may go. Between contacts, that is the lower of the two."""
    spans = runs(held)
    levels = np.array([np.percentile(lowest[start:stop], 10) for start, stop in spans])
    # Contacts at about the usual height are on the floor itself, and none of those may sink into it.
    usual = np.median(levels)
    if np.mean(np.abs(levels - usual) < 0.03 * analysis.size) > 0.6:
        levels = np.where(
            levels > usual - 0.1 * analysis.size, np.maximum(levels, usual - 0.01 * analysis.size), levels
        )
    rows = np.arange(len(held))
    before = np.clip(np.searchsorted([start for start, _ in spans], rows, "right") - 1, 0, len(spans) - 1)
    after = np.clip(np.searchsorted([stop for _, stop in spans], rows, "right"), 0, len(spans) - 1)
    outside = (rows < spans[0][0]) | (rows >= spans[-1][1])
    return np.where(outside, -np.inf, np.minimum(levels[before], levels[after]) - 0.004 * analysis.size)


def _drop(analysis: TakeAnalysis, world: Pose, goal: Pose, limbs: list[Limb]) -> Array:
    """(frames,): how far the hips must come down. A leg is never asked for its last reach, where the knee snaps."""
    drops, up = [], analysis.ground.up
    for limb in limbs:
        hip, knee, ankle = (world.positions[:, bone] for bone in limb.joints)
        present = norm(ankle - hip)
        allowed = present + _SLACK * (norm(knee - hip) + norm(ankle - knee) - present)
        span = hip - goal.positions[:, limb.end]
        height = np.sqrt(np.maximum(allowed**2 - dot(reject(span, up), reject(span, up)), 0))
        # Coming down does nothing for a limb that lies along the floor.
        upright = smoothstep(4 * (span @ up) / (norm(span) + 1e-30) - 2)
        drops.append(np.clip(span @ up - height - 1e-6 * analysis.size, 0, _DEEPEST * analysis.size) * upright)
    heights = analysis.body.points(world) @ up
    feet = analysis.skeleton.lineage[[limb.end for limb in limbs]].any(0)[analysis.body.bones]
    room = np.maximum(heights[:, ~feet].min(1) - heights.min(1) - _CLEAR * analysis.size, 0) / 2
    return envelope(np.minimum(np.max(drops, 0), room), max(round(0.05 * analysis.rate), 1))

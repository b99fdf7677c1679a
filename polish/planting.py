"""Hold feet still through their contacts.

Pinning the ankle would stop the foot from rolling. So each foot is first solved alone, as a free rigid body whose
stiller point stands still, above the floor, with the least and smoothest change. The legs then reach for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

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
from ..motion.series import envelope, moving_mean, runs, smoothstep, widen
from ..motion.take import Patch, forward
from ..posing.clearing import EASE, keep_above, steady_weights
from ..posing.easing import check_whole, edge_fade
from ..posing.loops import round_the_seam
from ..posing.problem import PoseProblem
from ..posing.solve import solve
from ..posing.terms import AboveFloor, Smoothly, Standing
from ..solvers import Joints
from ..solvers.linkage import Linkage
from ..solvers.terms import Facings, Places

_EASE = 0.25  # seconds
_AT_REST = 0.11  # body sizes a second: a foot whose ankle and ball differ in speed by more is rolling
_STAY, _FIRM = 3.0, 100.0  # the weights of a foot's move, in body sizes, and of a standing point's speed, a second
_TURN_WEIGHT = 1.2  # a radian of turn costs as much as a move of this many body sizes, so that a foot keeps its angle
_SLACK = 0.2  # the share of a leg's remaining reach that may be used before the hips come down
_MOST_DROP = 0.15  # body sizes that the hips may come down
_MOST_MOVE = 0.3  # of the distance from hip to ankle
_MOST_TURN = 0.35  # radians: a foot that would have to turn further was not standing
_FLOOR_MARGIN = 0.01  # body sizes
_RESTING_HEIGHT = 0.1  # body sizes: a trunk or a knee this near to the floor rests on it


def plant_feet(analysis: TakeAnalysis, contacts: Sequence[Contact], rows: slice | None = None) -> list[Patch]:
    """Return patches that hold the feet still through the contacts. If `rows` are given, only they change."""
    rows = rows or slice(0, len(analysis))
    check_whole(analysis, rows)
    held = contact_masks(analysis, contacts)

    def plant(analysis: TakeAnalysis, sources: Array, rows: slice) -> Pose:
        return planted(analysis, {limb: mask[sources] for limb, mask in held.items()}, rows)

    return round_the_seam(analysis, rows, plant) if held else []


def planted(analysis: TakeAnalysis, held: dict[Limb, Array], rows: slice, unsteady: bool = False) -> Pose:
    """Return poses (rows, bones) with the body above the floor, and each foot still where its mask (frames,) holds.

    In an `unsteady` take the body's path is no surer than its feet, so it takes the move that they have in common. Such
    a take shows its floor poorly too, so only one that the user has picked is used.
    """
    if not analysis.stance.legs and not held:
        return analysis.local.at(rows)
    skeleton, goal, moving = analysis.skeleton, analysis.world.copy(), treadmill_offset(analysis)
    picked = analysis.take.floor is not None
    found = None if picked or unsteady or not analysis.stance.legs or len(analysis) < 4 else Floor.of(analysis)
    every, radius = slice(0, len(analysis)), max(round(EASE * analysis.rate), 1)
    lowest = (analysis.body.points(analysis.world) @ analysis.stance.up).min(1)
    lowest = lowest.max() - envelope(lowest.max() - lowest, radius) - _FLOOR_MARGIN * analysis.size

    def floor(points: Array, rows: slice) -> Array:
        """Return each point's least height. However poorly the floor is known, the body goes no lower than it did."""
        levels = floor_under(analysis, points, rows, found) if picked or found else np.full(points.shape[:2], -np.inf)
        return np.maximum(levels, lowest[rows, None])

    for limb, mask in held.items():
        foot = _planted_foot(analysis, limb, mask, moving, lambda points: floor(points, every))
        goal.rotations[:, limb.end], goal.positions[:, limb.end] = foot
    local, world = _carry_body(analysis, goal, held) if unsteady and held else (analysis.local, analysis.world)
    local = reach_with_legs(analysis, local, world, goal, list(held), rows) if held else local.at(rows).copy()
    # Whatever else is in the floor is lifted around the feet. One that is in the air may move with it.
    ends, turns = sorted(limb.end for limb in held), analysis.anatomy.turns & ~analysis.extremities
    turned = [bone for bone in np.flatnonzero(turns & skeleton.lineage[analysis.body.hub]).tolist() if bone not in ends]
    plan = Plan(turned, [analysis.body.hub] * bool(skeleton.can_move[analysis.body.hub]), ends, ends)
    fit = PoseProblem(skeleton, plan, local, forward(skeleton.parents, local), analysis.size, analysis.hinges)
    keep_above(analysis, fit, lambda points: floor(points, rows), edge_fade(analysis, rows))
    return local


def _carry_body(analysis: TakeAnalysis, goal: Pose, held: dict[Limb, Array]) -> tuple[Pose, Pose]:
    """Return the take's local and world poses, with the hips moved by the mean move of the standing feet."""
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


def reach_with_legs(
    analysis: TakeAnalysis,
    local: Pose,
    world: Pose,
    goal: Pose,
    limbs: list[Limb],
    rows: slice,
    lower_hips: bool = True,
) -> Pose:
    """Return poses (rows, bones) in which these limbs' ends reach their world poses in `goal`.

    `local`, `world` and `goal` cover the whole take. The change fades out at the ends of the rows.
    """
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
        drop = _hip_drop(analysis, world, goal, limbs) * weight[:, 0]
        local.positions[:, hub] -= quat.unrotate(fit.parent_world(hub).rotations, np.outer(drop, analysis.stance.up))
    fit.solve(continuous=True)
    return local


def _planted_foot(
    analysis: TakeAnalysis, limb: Limb, held: Array, treadmill: Array, floor: Callable[[Array], Array]
) -> Pose:
    """Return a foot's world poses (frames,) with no slide wherever `held` (frames,) is True.

    It stands on a floor that has moved back by `treadmill` (frames, 3). `floor` gives the least height of points.
    """
    size, up, times = analysis.size, analysis.stance.up, np.arange(len(analysis)) / analysis.rate
    rotations, ankles = analysis.world.at(slice(None), [limb.end])
    pivots = sole(analysis.skeleton, limb, analysis.world)
    others = analysis.body.points(analysis.world)[:, analysis.skeleton.lineage[limb.end, analysis.body.bones]]
    points, least = np.hstack([pivots, others]), _contact_levels(analysis, (pivots @ up).min(1), held)
    levels = np.maximum(np.column_stack([least, least, floor(others)]), points @ up - size)
    # The solve takes few steps, so it starts from a foot that is out of the floor already.
    lifts = envelope((levels - points @ up).max(1), max(round(EASE * analysis.rate), 1))
    start = Pose(rotations, ankles + (treadmill + np.outer(lifts, up))[:, None])

    foot, offsets = np.zeros(points.shape[1], int), quat.unrotate(rotations, points - ankles)
    firmness = _firmness(analysis, pivots + treadmill[:, None], held)
    unchanged = [
        Places(foot[:1], start.positions, steady_weights(ankles, _STAY)),
        Facings(foot[:1], rotations, steady_weights(ankles, _STAY * _TURN_WEIGHT)),
    ]
    terms = [
        Smoothly(unchanged, times, _EASE / 3),
        Standing(foot[:2], offsets[0, :2], times, lambda _: firmness),
        AboveFloor(foot, offsets, up, (levels + (treadmill @ up)[:, None]) / size),
    ]
    linkage = Linkage(Joints.tree([-1], sliding=True), start, size)
    state = solve(linkage, terms, 3, ~widen(held, round(_EASE * analysis.rate))[:, None])
    state[..., :3] /= np.maximum(norm(state[..., :3]) / _MOST_TURN, 1)[..., None]
    solved = linkage.local(state, np.arange(len(analysis))).at(slice(None), 0)
    return Pose(solved.rotations, solved.positions - treadmill)


def _firmness(analysis: TakeAnalysis, pivots: Array, held: Array) -> Array:
    """Return the weight (frames - 1, 2) of the ankle's and the ball's speed, from their paths (frames, 2, 3).

    The stiller of the two bears the weight. The other stands too, unless the foot is rolling.
    """
    speed = speeds(pivots, analysis)
    speed = speed[1:] + speed[:-1]
    rolling = speeds(pivots[:, 1] - pivots[:, 0], analysis) > _AT_REST
    standing = (speed == speed.min(1, keepdims=True)) | ~(rolling[1:] | rolling[:-1])[:, None]
    return _FIRM * standing * (held[1:] & held[:-1])[:, None]


def _contact_levels(analysis: TakeAnalysis, lowest: Array, held: Array) -> Array:
    """Return the least height (frames,) of a foot: its contact's, or between two contacts the lower of theirs."""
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


def _hip_drop(analysis: TakeAnalysis, world: Pose, goal: Pose, limbs: list[Limb]) -> Array:
    """Return how far (frames,) the hips must come down so that no leg is fully stretched, where its knee would snap."""
    drops, up = [], analysis.stance.up
    for limb in limbs:
        hip, knee, ankle = (world.positions[:, bone] for bone in limb.joints)
        present = norm(ankle - hip)
        allowed = present + _SLACK * (norm(knee - hip) + norm(ankle - knee) - present)
        span = hip - goal.positions[:, limb.end]
        height = np.sqrt(np.maximum(allowed**2 - dot(reject(span, up), reject(span, up)), 0))
        # Coming down does nothing for a limb that lies along the floor.
        upright = smoothstep(4 * (span @ up) / (norm(span) + 1e-30) - 2)
        drops.append(np.clip(span @ up - height - 1e-6 * analysis.size, 0, _MOST_DROP * analysis.size) * upright)
    heights = analysis.body.points(world) @ up
    feet = analysis.skeleton.lineage[[limb.end for limb in limbs]].any(0)[analysis.body.bones]
    room = np.maximum(heights[:, ~feet].min(1) - heights.min(1) - _RESTING_HEIGHT * analysis.size, 0) / 2
    return envelope(np.minimum(np.max(drops, 0), room), max(round(0.05 * analysis.rate), 1))

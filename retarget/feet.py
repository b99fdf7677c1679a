"""Where the character's hips and feet go: along the take's path, with standing feet still, flat and on the floor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, reject, unit
from ..motion.limbs import Limb
from ..motion.series import envelope, runs, smoothstep
from .fades import eased_across, fading, softened, stillness
from .figure import FORWARD, LEFT, UP, Figure
from .first_pose import Pairing

# Lengths are in legs. Each pair is the range over which something fades.
_ON_FLOOR = (0.035, 0.07)  # a still foot that is this low is put down on the floor
_NEAR_FLOOR = (0.1, 0.4)  # a foot that is this low keeps its height above the floor
_FLAT = (0.2, 0.35)  # radians of tilt that are taken out of a standing foot
_MOST_HELD = 0.2  # a foot that would be held further than this from where its leg puts it creeps after it
_SLACK = 0.3  # the share of a leg's remaining reach that may be used before the hips come down
_MOST_TOE_BEND = 1.2  # radians
_ON_INSTEP = (1.3, 2.3)  # radians by which toes point down
_OFF_FLOOR = 0.2  # a rest pose whose feet are this far from zero does not stand there
_SUNK = 0.035  # nor does one whose feet are this far below it
_DEEPEST = 0.2  # how far the hips may come down


@dataclass(frozen=True, eq=False)
class Soles:
    """How high a body's ankles and balls are (feet, 2) when it stands flat on its floor, and how high that is."""

    heights: Array
    floor: float

    @classmethod
    def of_character(cls, figure: Figure, neutral: Pose) -> Soles:
        if not figure.rests_standing:
            return cls.of_take(figure, neutral, figure.samples)
        heights = np.array([_ankle_and_ball(figure, limb, figure.rest)[0, :, 1] for limb in figure.feet])
        lowest = min(figure.points(list(limb.path), figure.rest)[0, :, 1].min() for limb in figure.feet)
        # A sole may be thick, but no ankle or ball is under it.
        is_on_zero = abs(lowest) < _OFF_FLOOR and heights.min() > -_SUNK
        # A character may stand on a platform, but one that came with a take has that take's floor.
        if not figure.rests_on_floor or (len(figure.shape.take) > 1 and not is_on_zero):
            return cls(heights - lowest, 0.0)
        return cls(heights, 0.0 if is_on_zero else float(lowest))

    @classmethod
    def of_take(cls, figure: Figure, neutral: Pose, world: Pose) -> Soles:
        """Return the heights at which the take's feet rest, measured from its world poses."""
        flat = np.array([_ankle_and_ball(figure, limb, neutral)[0, :, 1] for limb in figure.feet])
        flat -= flat.min(1, keepdims=True)
        lows = np.stack([_ankle_and_ball(figure, limb, world)[..., 1] for limb in figure.feet], 1) - flat
        lows = lows[..., 1] if figure.four_legged else lows.min(2)
        resting = _resting_level(figure, flat)
        # The feet of a body that lies or swims say nothing about the floor.
        lifts = [world.positions[:, limb.upper] - world.positions[:, limb.end] for limb in figure.feet]
        stands = unit(np.stack(lifts))[..., 1].max(0) > 0.5
        if not stands.any() and figure.rests_on_floor:
            return cls(flat + resting, 0.0)
        usual = _usual_level(lows.min(1)[stands | ~stands.any()], resting)
        # Capture often has one foot a little above the other, so each has its own level.
        levels = [
            np.median(own[near]) if (near := np.abs(own - usual) < _ON_FLOOR[0]).any() else usual for own in lows.T
        ]
        return cls(flat + np.array(levels)[:, None], float(usual) - 0.02)


def _usual_level(lowest: Array, resting: float) -> float:
    """Return the height that the lower foot keeps coming back to. The rest pose's is likeliest, then low ones."""
    levels = np.quantile(lowest, np.linspace(0, 0.6, 25))
    visits = fading(np.abs(lowest - levels[:, None]), (0.01, 0.04)).sum(1) * np.linspace(1, 0.3, len(levels))
    visits *= 1 + 4 * fading(np.abs(levels - resting), (0.02, 0.05))
    return float(levels[visits.argmax()])


def _resting_level(figure: Figure, flat: Array) -> float:
    """Return the height that `of_take` would find for the rest pose; zero if that is not on the take's floor."""
    level = float(figure.ball(figure.feet[0], figure.rest)[0, 1] - flat[0, 1])
    return level if figure.rests_standing and -_SUNK < level < 0.3 else 0.0


@dataclass(frozen=True, eq=False)
class FootMotion:
    """What one foot of the take does. Every array is (frames,)."""

    clearance: Array  # of its lowest point above the floor
    heel_still: Array  # from 0 to 1
    still: Array  # the heel or the ball

    @classmethod
    def of(cls, pairing: Pairing, number: int, soles: Soles) -> FootMotion:
        points = _ankle_and_ball(pairing.source, pairing.source.feet[number], pairing.motion)
        heights = points[..., 1] - soles.heights[number]
        heel, ball = (stillness(points[:, column], pairing.rate) for column in (0, 1))
        if pairing.source.four_legged:
            return cls(heights[:, 1], np.zeros(len(heel)), ball)
        return cls(heights.min(1), heel, np.maximum(heel, ball))


def underfoot(steps: list[FootMotion]) -> Array:
    """Return the level (frames,) that a body stays above: the floor, or a lower one that the take's feet are on."""
    return np.minimum(_unsunk(np.min([step.clearance for step in steps], 0)), 0)


def _unsunk(clearance: Array) -> Array:
    """Return heights above the floor, with small depths raised to zero. A foot far below it has gone down stairs."""
    return clearance - np.minimum(clearance, 0) * fading(-clearance, _NEAR_FLOOR)


def hips_path(pairing: Pairing, own: Soles, theirs: Soles) -> Array:
    """Return the point (frames, 3) between the character's hip joints, before the feet have had their say."""
    source, target = pairing.source, pairing.target
    start = target.middle(target.legs, target.rest)[0] - source.middle(source.legs, source.rest)[0]
    column = 1 if source.four_legged else 0
    start[1] = theirs.heights[:, column].mean() - own.heights[:, column].mean()
    return source.middle(source.legs, pairing.motion) + start


def place_feet(pairing: Pairing, world: Pose, steps: list[FootMotion], soles: Soles) -> Pose:
    """Return where the character's feet should be, (frames, feet)."""
    target = pairing.target
    turns, places = [], []
    for number, (limb, step) in enumerate(zip(target.feet, steps)):
        ankle, ball = _ankle_and_ball(target, limb, world).swapaxes(0, 1)
        levelling = _levelling(pairing, world, limb, step)
        span = quat.rotate(levelling, ball - ankle)
        lift = _lift(pairing, step, np.column_stack([ankle[:, 1], ankle[:, 1] + span[:, 1]]) - soles.heights[number])
        if target.four_legged:
            lift += _paw_depth(pairing, world, limb, lift, soles.heights[number, 1])
        turns.append(quat.multiply(levelling, world.rotations[:, limb.end]))
        places.append(ankle + held_still(pairing, ankle, span, step.still, step.heel_still) + np.outer(lift, UP))
    return Pose(np.stack(turns, 1), np.stack(places, 1))


def common_move(pairing: Pairing, world: Pose, feet: Pose, steps: list[FootMotion], pair: slice) -> Array:
    """Return how far (frames, 3) the body must follow a pair of its feet, for the legs to stay as the take has them."""
    limbs, ankles = pairing.target.feet[pair], feet.positions[:, pair]
    moves = ankles - world.positions[:, [limb.end for limb in limbs]]
    low = np.stack([fading(step.clearance, _ON_FLOOR) + 0.02 for step in steps[pair]], 1)
    radius = pairing.frames(0.08)
    shift = softened((moves * low[..., None]).sum(1), radius) / softened(low.sum(1), radius)[:, None]
    drops = [_drop(world, limb, ankles[:, side] - shift) * low[:, side] for side, limb in enumerate(limbs)]
    return shift - np.outer(envelope(np.max(drops, 0), pairing.frames(0.04)), UP)


def bend_toes(pairing: Pairing, local: Pose, world: Pose, soles: Soles) -> None:
    """Turn up, in `local`, toes that would go into the floor as the heel lifts."""
    figure, neutral = pairing.target, pairing.target_neutral
    for side in (0, 1):
        if (toes := figure.part(side, "toes")) is None or not figure.skeleton.can_turn[toes]:
            continue
        flat = figure.tip(figure.limbs[side].path[-1], neutral)[0] - neutral.positions[0, toes]
        ahead = quat.unrotate(neutral.rotations[0, toes], FORWARD * np.clip(flat[2], 0.04, 0.2))
        hinge = quat.unrotate(neutral.rotations[0, toes], LEFT)
        span, across = (quat.rotate(world.rotations[:, toes], vector) for vector in (unit(ahead), hinge))
        pitch = np.arctan2(-span[:, 1], dot(span, np.cross(across, UP)))
        room = np.clip((world.positions[:, toes, 1] - soles.heights[side, 1]) / norm(ahead), 0, 1)
        # The toes of a foot that lies on its instep, or is leaving the floor, are left alone.
        lift = np.clip(pitch - room, 0, _MOST_TOE_BEND) * fading(pitch, _ON_INSTEP) * fading(room, (0.3, 1.0))
        bend = quat.exp(np.outer(-softened(lift, round(0.015 * pairing.rate)), hinge))
        local.rotations[:, toes] = quat.multiply(local.rotations[:, toes], bend)


def held_still(pairing: Pairing, heel: Array, span: Array, still: Array, heel_still: Array) -> Array:
    """Return the move (frames, 3) along the floor that stops a foot wherever the take's is still.

    `span` leads from the heel to the ball, over which the foot rolls while the heel is not still.
    """
    still_step, heel_step = ((each[1:] + each[:-1])[:, None] / 2 for each in (still, heel_still))
    drift = still_step * np.diff(heel, axis=0) + (still_step - heel_step) * np.diff(span, axis=0)
    move = -reject(np.vstack([np.zeros(3), np.cumsum(drift, 0)]), UP)
    down = still > 0.01
    if not down.any():
        return np.zeros_like(move)
    for start, stop in runs(down):
        own = move[start:stop]
        own -= np.average(own, 0, still[start:stop])
        if norm(own).max() > _MOST_HELD / 2:
            slow = softened(own, pairing.frames(0.5))
            own -= slow * (1 - fading(norm(slow), (_MOST_HELD / 2, 2 * _MOST_HELD)))[:, None]
    return eased_across(move, down)


def _ankle_and_ball(figure: Figure, limb: Limb, world: Pose) -> Array:
    return np.stack([world.positions[:, limb.end], figure.ball(limb, world)], 1)


def _levelling(pairing: Pairing, world: Pose, limb: Limb, step: FootMotion) -> Array:
    """Return the turn (frames, 4) that lays a standing foot flat, unless it stands on its toes or its edge."""
    turn = quat.multiply(world.rotations[:, limb.end], quat.inverse(pairing.target_neutral.rotations[0, limb.end]))
    tilt = quat.log(quat.between(quat.rotate(turn, UP), UP))
    standing = step.heel_still * fading(step.clearance, _ON_FLOOR) * fading(norm(tilt), _FLAT)
    return quat.exp(tilt * softened(standing, pairing.frames(0.04))[:, None])


def _lift(pairing: Pairing, step: FootMotion, heights: Array) -> Array:
    """Return how far (frames,) to raise a foot whose ankle and ball are `heights` (frames, 2) above their places."""
    present = heights[:, 1] if pairing.target.four_legged else heights.min(1)
    down = softened(step.still * fading(np.abs(step.clearance), _ON_FLOOR), pairing.frames(0.03))
    wanted = _unsunk(step.clearance) * (1 - down)
    bearing = np.maximum(fading(step.clearance, _NEAR_FLOOR), softened(step.still, pairing.frames(0.05)))
    return (wanted - present) * bearing


def _paw_depth(pairing: Pairing, world: Pose, limb: Limb, lift: Array, level: float) -> Array:
    """Return how far (frames,) the joints of a lifted paw are under its standing level, as when it is curled."""
    joints = list(limb.path[limb.path.index(limb.end) :])
    level = (
        min(level, pairing.target.idle_world.positions[0, joints, 1].min()) if pairing.target.rests_on_floor else level
    )
    lowest = world.positions[:, joints, 1].min(1) + lift
    tip = pairing.target.ball(limb, world)[:, 1] + lift
    return np.maximum(np.minimum(level, tip) - lowest, 0)


def within_reach(pairing: Pairing, world: Pose, feet: Pose, steps: list[FootMotion]) -> Pose:
    """Return the feet, with those that swing drawn in so far that their legs do not snap straight."""
    places = feet.positions.copy()
    for number, (limb, step) in enumerate(zip(pairing.target.feet, steps)):
        span = places[:, number] - world.positions[:, limb.upper]
        beyond = np.maximum(norm(span) - _easy_reach(world, limb), 0)
        places[:, number] -= unit(span) * (beyond * (1 - step.still))[:, None]
    return Pose(feet.rotations, places)


def _easy_reach(world: Pose, limb: Limb) -> Array:
    """Return how far (frames,) a leg may be asked to reach: never its last part, where the knee snaps."""
    hip, knee, ankle = (world.positions[:, bone] for bone in limb.joints)
    present = norm(ankle - hip)
    return present + _SLACK * (norm(knee - hip) + norm(ankle - knee) - present)


def _drop(world: Pose, limb: Limb, goal: Array) -> Array:
    """Return how far (frames,) a hip must come down for its ankle to be within easy reach of the goal."""
    allowed, span = _easy_reach(world, limb), world.positions[:, limb.upper] - goal
    height = np.sqrt(np.maximum(allowed**2 - dot(reject(span, UP), reject(span, UP)), 0))
    upright = smoothstep(4 * span[:, 1] / (norm(span) + 1e-30) - 2)  # it does not help a leg that lies down
    return np.clip(span[:, 1] - height, 0, _DEEPEST) * upright

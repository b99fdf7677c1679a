"""What retargeting asks of `posing/`: limbs that reach, a trunk that leans, and limbs that stay out of the body."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..analysis.trust import Plan
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, isotropic, norm, unit
from ..motion.limbs import Limb
from ..motion.series import envelope, moving_mean
from ..posing.easing import difference, displaced
from ..posing.problem import PoseProblem
from ..posing.terms import Apart
from ..solvers.terms import Bends, Places, Term
from .fades import fading, softened
from .figure import UP, Figure
from .first_pose import Pairing
from .surfaces import HEAD, SHINS, THIGHS, TRUNK, Capsules, Surfaces

_SOLVES_A_SECOND = 12.0  # these corrections change slowly, so the frames between are interpolated
_SLIGHT = 0.01  # legs: a smaller miss or overlap is left alone
_LIMB_RADIUS = 0.035  # legs
_SUNK = (0.02, 0.06)  # legs that an elbow must rise, over which its hand is let go
_HAND = 0.3  # of a forearm: how far its capsule goes on past the wrist
# Weights, against 1 for a radian of a limb's own turn.
_OFF_HINGE, _SPINE, _HIPS, _FREE_END, _HELD_END = 100.0, 1.5, 3.0, 3.0, 30.0


def reach_goals(figure: Figure, local: Pose, world: Pose, limbs: list[Limb], goals: Pose) -> None:
    """Bring these limbs' ends to their goals (frames, limbs) exactly, each bending about its hinge."""
    ends = [limb.end for limb in limbs]
    seen = world.copy()
    seen.rotations[:, ends], seen.positions[:, ends] = goals
    plan = Plan(
        unknown_rotation=sorted(bone for limb in limbs for bone in (limb.upper, limb.lower)),
        fixed_orientation=sorted(ends),
        fixed_position=sorted(ends),
    )
    PoseProblem(replace(figure.skeleton, limits=None), plan, local, seen, 1.0).solve()


def lean(pairing: Pairing, local: Pose, world: Pose, pulls: Array) -> bool:
    """Bend the trunk so that the shoulders move by `pulls` (frames, sides, 3). Return whether anything changed."""
    figure = pairing.target
    bones = [bone for bone in sorted({figure.hub, *figure.spine[1:]}) if figure.skeleton.can_turn[bone]]
    sizes = norm(pulls)
    if sizes.max() < _SLIGHT or not bones:
        return False
    tops = np.r_[figure.arms[:, 0], figure.legs[:, 0]]
    goals = world.positions[:, tops] + np.pad(pulls, ((0, 0), (0, 2), (0, 0)))
    # A shoulder that needs nothing goes along with the other. A person also crouches, but an animal's hips are placed.
    shoulders = _HELD_END * (0.03 + sizes / np.maximum(sizes.max(1, keepdims=True), 1e-9))
    weights = np.hstack([shoulders, np.full(sizes.shape, _HELD_END if figure.four_legged else _HIPS)])

    def terms(rows: Array) -> list[Term]:
        stiffness = np.full((len(rows), len(bones)), _SPINE * np.sqrt(len(bones) / 3))
        return [
            Bends(np.array(bones), local.rotations[rows][:, bones], isotropic(stiffness)),
            Places(tops, goals[rows], isotropic(weights[rows])),
        ]

    sliding = [] if figure.mover is None else [figure.mover]
    _correct(pairing, local, sizes.max(1) > _SLIGHT / 10, terms, bones, sliding)
    return True


class Overlaps(NamedTuple):
    """Points of a forearm or shin (solved frames, points, 3), the way out for each, and how deep it is."""

    points: Array
    normals: Array
    depths: Array  # (solved frames, points)


def clear_floor_and_body(
    pairing: Pairing, local: Pose, world: Pose, bodies: tuple[Surfaces, Surfaces], floor: Array, held: Array
) -> None:
    """Move forearms and shins out of the floor (frames,), and as far out of the body as they are in the take.

    `bodies` are the take's and the character's. `held` (frames, limbs) is how firmly each hand or foot is on something.
    """
    rows = slice(None, None, _step(pairing))
    poses = [pairing.motion.at(rows), world.at(rows)]
    for number, limb in enumerate(pairing.target.limbs):
        found = _in_body(poses, bodies, number), _in_floor(poses[1], limb, floor[rows])
        points, normals, depths = (np.hstack(parts) for parts in zip(*found))
        if (hit := depths.max(0) > 0).any():
            pushes = envelope(depths[:, hit], 1)
            # An elbow that points straight into the floor can only come up with its hand.
            firm = held[rows, number] * (fading(envelope(depths[:, -1], 1), _SUNK) if number >= 2 else 1)
            _push(pairing, local, poses[1], limb, points[:, hit], normals[:, hit], pushes, firm)


def _in_body(poses: list[Pose], bodies: tuple[Surfaces, Surfaces], number: int) -> Overlaps:
    near = [THIGHS[1 - number], SHINS[1 - number]] if number < 2 else [*TRUNK, *THIGHS, HEAD]
    nearest = []
    for pose, body in zip(poses, bodies):
        starts, spans = body.capsules(pose)
        nearest.append(_nearest(body.figure.limbs[number], pose, Capsules(starts[:, near], spans[:, near]), number))
    seen, line = (on_limb - on_body for on_limb, on_body in nearest)
    thicker = (bodies[1].radii - bodies[0].radii)[near]
    room = np.minimum(bodies[1].radii[near] + _LIMB_RADIUS, norm(seen) + np.maximum(thicker, 0))
    # Deep inside, the nearest way out may be the wrong side, so it leans to the side that the take is on.
    normals = unit(softened(line + 0.5 * seen, 1))
    return Overlaps(nearest[1][0], normals, np.where(norm(line) < room, room - dot(line, normals) - _SLIGHT, 0))


def _in_floor(world: Pose, limb: Limb, floor: Array) -> Overlaps:
    """Return how deep the elbow or the knee is in the floor. Hands and feet are above it already."""
    points = world.positions[:, [limb.lower]]
    depths = floor[:, None] + _LIMB_RADIUS - points[..., 1] - _SLIGHT
    return Overlaps(points, np.broadcast_to(UP, points.shape), depths)


def _nearest(limb: Limb, world: Pose, body: Capsules, number: int) -> tuple[Array, Array]:
    """Return the points (frames, capsules, 3) of a forearm or shin, and of each capsule, that are nearest."""
    start = world.positions[:, [limb.lower]]
    own = Capsules(start, (world.positions[:, [limb.end]] - start) * (1 + _HAND * (number >= 2)))
    on_limb = own.at(np.full(body.starts.shape[:2], 0.5))
    for _ in range(3):
        on_body = body.at(body.nearest_shares(on_limb))
        on_limb = own.at(own.nearest_shares(on_body))
    return on_limb, on_body


def _push(
    pairing: Pairing, local: Pose, world: Pose, limb: Limb, points: Array, normals: Array, pushes: Array, held: Array
) -> None:
    """Move some points of a limb's lower bone along their normals. All but `local` have only the solved frames."""
    step, bones, count = _step(pairing), [limb.upper, limb.lower], points.shape[1]
    pairs = np.array([[limb.lower] * count, [pairing.target.hub] * count])
    anchors = world.at(slice(None), pairs[:, :1])
    offsets = quat.unrotate(anchors.rotations, points[:, None] - anchors.positions).swapaxes(0, 1)
    top, middle, end = (world.positions[:, bone] for bone in limb.joints)
    hinge = quat.unrotate(world.rotations[:, limb.lower], unit(cross(middle - top, end - middle)))
    stiffness = isotropic(np.ones((len(hinge), 2)))
    stiffness[:, 1] += _OFF_HINGE * (np.eye(3) - hinge[:, :, None] * hinge[:, None])
    firmness = isotropic(_FREE_END + _HELD_END * held[:, None])
    facing = _world_rotation(pairing, local, limb.end)

    def terms(rows: Array) -> list[Term]:
        own = rows // step
        apart = Apart(pairs, offsets[:, own], normals[own], np.where(pushes[own] > 0, pushes[own], -9))
        apart.weight = _HELD_END / 2  # a contact counts for more than an overlap
        return [
            Bends(np.array(bones), local.rotations[rows][:, bones], stiffness[own]),
            Places(np.array([limb.end]), end[own, None], firmness[own]),
            apart,
        ]

    _correct(pairing, local, np.repeat(pushes.any(1), step), terms, bones, [])
    above = _world_rotation(pairing, local, pairing.target.skeleton.parents[limb.end])
    local.rotations[:, limb.end] = quat.relative(above, facing)


def _world_rotation(pairing: Pairing, local: Pose, bone: int) -> Array:
    rotation = quat.IDENTITY
    for above in np.flatnonzero(pairing.target.skeleton.lineage[:, bone]):
        rotation = quat.multiply(rotation, local.rotations[:, above])
    return rotation


def _correct(
    pairing: Pairing,
    local: Pose,
    needed: Array,
    terms: Callable[[Array], list[Term]],
    turning: list[int],
    sliding: list[int],
) -> None:
    """Solve the terms on a few of the frames where that is `needed`, and add the change smoothly to all frames."""
    frames, step, bones = len(local.rotations), _step(pairing), sorted({*turning, *sliding})
    knots = np.arange(0, frames, step)
    rows = knots[needed[knots]]
    if not len(rows):
        return
    solved = local.at(rows)
    problem = PoseProblem(replace(pairing.target.skeleton, limits=None), Plan(turning, sliding), solved, solved, 1.0)
    problem.solve_each_frame(np.arange(len(rows)), lambda some: terms(rows[some]), turning, sliding, 3)
    changes = np.zeros((len(knots), len(bones), 6))
    changes[needed[knots]] = difference(local.at(rows[:, None], bones), solved.at(slice(None), bones))
    changes = (changes + moving_mean(changes, 1)) / 2
    columns = [np.interp(np.arange(frames), knots, column) for column in changes.reshape(len(knots), -1).T]
    change = softened(np.column_stack(columns), (step + 1) // 2).reshape(frames, len(bones), 6)
    local.rotations[:, bones], local.positions[:, bones] = displaced(local.at(slice(None), bones), change)


def _step(pairing: Pairing) -> int:
    return pairing.frames(1 / _SOLVES_A_SECOND)

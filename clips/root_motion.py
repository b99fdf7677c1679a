"""Move a body's travel and heading to a root bone, as game engines want them, or take them out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, perpendicular, reject, unit
from ..motion.series import ranked
from ..motion.smoother import smoothest
from ..posing.loops import NEARLY_CLOSED, Loop
from .heading import FloorPath, carriers_of, gapless_analysis, inverted, moved, turns_about
from .root_bones import with_root_bone

_SMOOTHING_TIME = 0.3  # seconds: about a ninth of the sway of a walk is left in the path
_LEASH = 0.12  # body sizes: the path is held more firmly where the hips are further from it than this
_FLOOR_AT_ZERO = 0.2  # body sizes: a floor that seems this near to zero is at zero, as soles have a thickness
_CLIMB = 0.3  # body sizes: a body whose feet end up this much higher is on stairs or a slope
_LONGEST_JUMP = 1.5  # seconds
_STRAIGHT = 0.02  # radians that a loop may turn in a round, and still go straight
_ALIGNED = np.radians(20)  # a straight loop whose hips face this near to its way, or across it, faces exactly so
TRAVELS = 0.15  # body sizes: a loop that goes less far than this in one cycle is in place


def root_motion(take: Take) -> Take:
    """Return the take with its travel and heading on the root bone. No other joint moves in the world.

    If nothing is above the hips, a root bone is added as the first bone.
    """
    analysis = gapless_analysis(take)
    hips = FloorPath.of(analysis).hips
    path, world = root_path(analysis), analysis.world.copy()
    if take.skeleton.parents[hips] < 0:
        take = _with_new_root(take, hips, analysis)
        world, hips = take.world(), hips + 1
    skeleton = take.skeleton
    chain = [bone for bone in np.flatnonzero(skeleton.lineage[:, hips]).tolist() if bone != hips]
    rest = skeleton.rest_in_world()
    for bone in chain:
        offset = rest.positions[bone] - rest.positions[chain[0]]
        world.rotations[:, bone], world.positions[:, bone] = path.carry(Pose(rest.rotations[bone], offset))

    local, free = take.local.copy(), np.zeros(len(skeleton), bool)
    local.rotations[:, chain[0]], local.positions[:, chain[0]] = world.at(slice(None), chain[0])
    free[chain[0]] = True
    for parent in chain:
        for child in skeleton.children[parent]:
            pose = inverted(world.at(slice(None), parent)).carry(world.at(slice(None), child))
            local.rotations[:, child], local.positions[:, child] = pose
            free[child] |= child not in chain
    skeleton = replace(skeleton, can_turn=skeleton.can_turn | free, can_move=skeleton.can_move | free)
    return replace(take, skeleton=skeleton, local=local)


def in_place(take: Take) -> Take:
    """Return the take without its travel and turning, so that it stays as it starts. The hips keep their sway."""
    analysis = gapless_analysis(take)
    path = root_path(analysis)
    if (own := _own_root_path(analysis)) is not None:
        climbs = np.ptp(path.positions @ analysis.up) > 1e-6 * analysis.size
        path = own if climbs else _without_bounce(analysis, own)
    motion = path.at(0).carry(inverted(path))
    return replace(take, local=moved(take.skeleton, take.local, carriers_of(analysis), motion))


def root_path(analysis: TakeAnalysis) -> Pose:
    """Return level poses (frames,) on the floor under the hips, smoother than they are. A loop's path loops too."""
    hips = FloorPath.of(analysis)
    places, headings, rows = hips.places, hips.headings, slice(None)
    if (loop := Loop.of(analysis, seam=NEARLY_CLOSED)) is not None:
        rounds = int(np.ceil(10 * _SMOOTHING_TIME * analysis.rate / loop.period))
        places, headings = _repeated(hips, loop, rounds)
        rows = slice(rounds * loop.period, rounds * loop.period + len(analysis))
    stiffness = (_SMOOTHING_TIME * analysis.rate) ** 4
    trust = np.ones((len(places), 1))
    smooth_headings = smoothest(headings[:, None, None], trust, stiffness)[:, 0, 0]
    for _ in range(4):
        smooth_places = smoothest(places[:, None], trust, stiffness)[:, 0]
        trust[:, 0] *= np.maximum(norm(smooth_places - places) / (_LEASH * analysis.size), 1) ** 3
    places, headings, may_climb = smooth_places[rows], smooth_headings[rows], True
    if loop is not None:
        travel, turn = places[-1] - places[0], smooth_headings[rows.start + loop.period] - headings[0]
        if abs(turn) < _STRAIGHT and norm(travel) > TRAVELS * analysis.size:
            places, headings = _on_a_line(places, headings, unit(travel), hips.up)
        may_climb = bool(abs(loop.travel.positions @ hips.up) > TRAVELS * analysis.size)
    heights = _floor_heights(analysis, hips.hips, places, may_climb)
    return Pose(turns_about(hips.up, headings), places + np.outer(heights, hips.up))


def _own_root_path(analysis: TakeAnalysis) -> Pose | None:
    """Return the path (frames,) of a root bone that carries the hips along already, or None if there is none."""
    hips = FloorPath.of(analysis)
    root = int(analysis.skeleton.lineage[:, hips.hips].argmax())
    path = analysis.world.at(slice(None), root)
    if root == hips.hips or not analysis.anatomy.moves[root]:
        return None
    is_level = np.ptp(quat.unrotate(path.rotations, hips.up), axis=0).max() < 1e-3
    beside = np.ptp(quat.unrotate(path.rotations, hips.places - path.positions), axis=0)
    return path if is_level and norm(beside) < analysis.size else None


def _without_bounce(analysis: TakeAnalysis, path: Pose) -> Pose:
    """Return a root's path (frames,) at one height, or rising evenly by as much as its loop does."""
    places = reject(path.positions, analysis.up)
    if (loop := Loop.of(analysis, seam=NEARLY_CLOSED)) is not None:
        places += np.outer(np.arange(len(places)) / loop.period * (loop.travel.positions @ analysis.up), analysis.up)
    return Pose(path.rotations, places)


def _repeated(hips: FloorPath, loop: Loop, rounds: int) -> tuple[Array, Array]:
    """Return the places and headings of a loop that is played `rounds` more times before and after itself."""
    turn = float(quat.twist_angle(loop.travel.rotations, hips.up))
    turn += 2 * np.pi * round((hips.headings[-1] - hips.headings[0] - turn) / (2 * np.pi))
    ahead = Pose(loop.travel.rotations, loop.travel.positions - hips.up * (loop.travel.positions @ hips.up))
    back = inverted(ahead)
    places = [hips.places[: loop.period]]
    for _ in range(rounds):
        places.insert(0, back.positions + quat.rotate(back.rotations, places[0]))
        places.append(ahead.positions + quat.rotate(ahead.rotations, places[-1]))
    headings = [hips.headings[: loop.period] + turn * count for count in range(-rounds, rounds + 1)]
    return np.concatenate(places), np.concatenate(headings)


def _on_a_line(places: Array, headings: Array, way: Array, up: Array) -> tuple[Array, Array]:
    """Return the places moved onto a line along `way`, and one heading for all of them."""
    middle = places.mean(0)
    heading = headings.mean()
    off = eighth_turn_error(quat.unrotate(turns_about(up, heading), way), up)
    heading += off if abs(off) < _ALIGNED else 0.0
    return middle + np.outer((places - middle) @ way, way), np.full(len(headings), heading)


def eighth_turn_error(way: Array, up: Array) -> float:
    """Return the angle about up to a level direction, from the nearest axis of the world or diagonal between two."""
    axis = perpendicular(up)
    angle = np.arctan2(np.cross(axis, way) @ up, axis @ way)
    return float((angle + np.pi / 8) % (np.pi / 4) - np.pi / 8)


def _floor_heights(analysis: TakeAnalysis, hips: int, places: Array, may_climb: bool) -> Array:
    """Return the floor's height (frames,) under level places (frames, 3). It is one height unless the body climbs."""
    up, size = analysis.up, analysis.size
    joints = analysis.world.positions[:, analysis.skeleton.lineage[hips]]  # legs that keep still are not in the body
    lowest = np.minimum((analysis.body.points(analysis.world) @ up).min(1), (joints @ up).min(1))
    level = float(ranked(lowest, 0.1))
    heights = np.full(len(places), 0.0 if abs(level) < _FLOOR_AT_ZERO * size else level)
    if analysis.take.floor is not None:
        surface = analysis.take.floor((places + np.outer(lowest, up))[:, None], up, size)[:, 0]
        heights = np.where(np.isfinite(surface), surface, heights)
    elif may_climb and analysis.stance.legs and np.ptp(stood := _without_jumps(lowest, analysis.rate)) > _CLIMB * size:
        heights = stood
    else:
        return heights
    stiffness = (_SMOOTHING_TIME * analysis.rate) ** 4
    return smoothest(heights[:, None, None], np.ones((len(heights), 1)), stiffness)[:, 0, 0]


def _without_jumps(lowest: Array, rate: float) -> Array:
    """Return the heights (frames,) with every peak that is as brief as a jump cut off. Slopes stay as they are."""
    radius = round(_LONGEST_JUMP * rate / 2)
    floors = sliding_window_view(np.pad(lowest, 2 * radius, "edge"), 2 * radius + 1).min(1)
    return sliding_window_view(floors, 2 * radius + 1).max(1)


def _with_new_root(take: Take, hips: int, analysis: TakeAnalysis) -> Take:
    """Return the take with a new first bone that stays at the origin, as the parent of the hips."""
    taken = {name.lower() for name in take.skeleton.names}
    name = next(name for number in range(len(taken) + 1) if (name := f"Root{number or ''}").lower() not in taken)
    still = Pose(quat.identity(len(take)), np.zeros((len(take), 3)))
    take = with_root_bone(take, name, np.array([hips]), still.at(0), still)
    take.skeleton.tips[0] = 0.25 * analysis.size * analysis.up
    return take

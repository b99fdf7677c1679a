"""Stabilize a skeleton: denoise its joints' paths, and turn each bone to follow them.

A tracker gets a joint's place and its bone's twist wrong independently, so each is filtered apart. Each bone is then
fitted to its own joints in closed form, so the work grows only as the number of bones does.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from ..analysis.acceleration import jolts
from ..analysis.jitter import JITTERY, body_trembles, jitter_of
from ..analysis.take_analysis import TakeAnalysis
from ..analysis.trust import Plan
from ..motion import Pose, Skeleton, Take
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, reject, unit
from ..motion.denoising import PATH_STRENGTH, denoise_body, denoise_tracks
from ..motion.limbs import Limb
from ..motion.noise import FEWEST_SAMPLES, noise_level, whiteness
from ..motion.sampling import stride_for, to_frames, to_samples
from ..motion.series import envelope, moving_mean, smoothstep
from ..motion.take import forward
from .problem import PoseProblem

_SMALL_BONE = 0.08  # body sizes: a bone that reaches no further is filtered in its parent's space
_SHORT_LEVER = 0.03  # body sizes: a joint this near a bone's head says as much of its direction as its rotation does
_AXIS_LENGTH = 0.4  # body sizes: a rotation is filtered as the tips of two axes of this length
_STRAIGHT = 0.25  # radians of bend, below which the side that a limb bends to is mostly noise
_SNAP = 0.6  # radians by which a turn differs from the one before it
_FASTEST_TURN = 0.9  # radians in one sample
_BATCH = 200_000  # rotations that are filtered at once, which bounds the memory


def at_sample_rate(analysis: TakeAnalysis, part: Take, work: Callable[[TakeAnalysis], Pose]) -> Pose:
    """Return the poses of a part of a take, after `work` has posed it anew at about 30 samples a second.

    A tracker shows nothing but noise above that rate, and a take at 120 frames a second costs a quarter as much.
    Channels that `work` leaves alone stay exactly as they were.
    """
    stride = stride_for(part.rate, len(part))
    rotations = unit(to_samples(quat.continuous(part.local.rotations), stride))
    samples = Pose(rotations, to_samples(part.local.positions, stride))
    frames = part.frames[::stride][: len(rotations)]
    sampled = TakeAnalysis(replace(part, local=samples, frames=frames, rate=part.rate / stride, unkeyed=None))
    sampled.rate = analysis.rate / stride
    sampled.anatomy, sampled.size = analysis.anatomy, analysis.size
    sampled.limbs, sampled.stance = analysis.limbs, analysis.stance
    done = work(sampled)

    turned = np.flatnonzero((done.rotations != samples.rotations).any((0, 2)))
    moved = np.flatnonzero((done.positions != samples.positions).any((0, 2)))
    local = part.local.copy()
    local.rotations[:, turned] = unit(to_frames(quat.continuous(done.rotations[:, turned]), stride, len(part)))
    local.positions[:, moved] = to_frames(done.positions[:, moved], stride, len(part))
    # With nothing to reach, the solve only keeps the bones within their limits.
    PoseProblem(part.skeleton, Plan(turned.tolist()), local, local, analysis.size).solve()
    return local


def steadied(analysis: TakeAnalysis, plan: Plan, strength: float) -> Pose:
    """Return the take's poses without jitter and outliers in the plan's channels. Run it through `at_sample_rate`."""
    skeleton, size, local = analysis.skeleton, analysis.size, analysis.local
    if len(analysis) < FEWEST_SAMPLES:
        return local
    is_small = analysis.anatomy.reach < _SMALL_BONE * size
    for limb in analysis.limbs:
        is_small |= skeleton.lineage[skeleton.children[limb.end]].any(0)
    if not {analysis.body.hub, *(limb.upper for limb in analysis.limbs)} & set(plan.unknown_rotation):
        is_small[:] = True  # a hand or a head alone is no body, and moves with a parent that is right
    small = [bone for bone in plan.unknown_rotation if is_small[bone]]
    large = [bone for bone in plan.unknown_rotation if not is_small[bone]]

    fit = PoseProblem(skeleton, plan, local.copy(), analysis.world, size)
    paths = local.positions[:, plan.unknown_position] / size
    fit.local.positions[:, plan.unknown_position] = denoise_tracks(paths, PATH_STRENGTH * strength) * size
    fit.local.rotations[:, small] = _denoise_rotations(local.rotations[:, small], strength)
    for hub in np.unique(analysis.anatomy.hubs[large]):
        _steady_body(analysis, fit, [bone for bone in large if analysis.anatomy.hubs[bone] == hub], strength)
    return fit.local


def _steady_body(analysis: TakeAnalysis, fit: PoseProblem, bones: list[int], strength: float) -> None:
    """Pose one body's large bones along the denoised paths of its joints."""
    size, hub = analysis.size, int(analysis.anatomy.hubs[bones[0]])
    ends = {bone: _lever_ends(analysis, bone) for bone in bones}
    joints = list(dict.fromkeys(chain(bones, *ends.values())))
    measured = _heads_and_tips(fit.skeleton, fit.seen)[:, joints] / size
    centre = measured.mean(1, keepdims=True)
    points, believed = denoise_body(measured - centre, strength)
    paths = dict(zip(joints, points.swapaxes(0, 1)))

    rotations = fit.local.rotations[:, bones]
    if strength * jitter_of(analysis) > JITTERY and body_trembles(analysis):
        long = [index for index, bone in enumerate(bones) if bone != hub and len(ends[bone]) == 1]
        rotations[:, long] = _untwisted(rotations[:, long], fit.skeleton, np.array(bones)[long])
    fit.local.rotations[:, bones] = _denoise_rotations(rotations, strength, believed[:, : len(bones)])

    start = forward(fit.skeleton.parents, fit.local)
    places = _heads_and_tips(fit.skeleton, start) / size
    limbs = {limb.upper: limb for limb in analysis.limbs if set(limb.joints) <= set(joints)}
    for bone in filter(ends.get, bones):
        levers = quat.unrotate(start.rotations[:, [bone]], places[:, ends[bone]] - places[:, [bone]])
        spans = np.stack([paths[end] - paths[bone] for end in ends[bone]], 1)
        fit.face(bone, _turned_along(fit.world(bone).rotations, levers, spans))
        if limb := limbs.get(bone):
            _roll_into_bend(fit, limb, paths[limb.end] - paths[limb.lower])
    roughness = noise_level(measured - centre, True, 0.95) * whiteness(measured - centre, True, 0.95) ** 2
    if strength * roughness > JITTERY:  # in steadier capture, a snap is a real kick
        _spread_snaps(fit, bones)

    if hub in bones and hub in fit.plan.unknown_position:
        # The body's centre is steadier than the hips, whose errors the legs and the spine partly undo.
        head = (denoise_tracks(centre, PATH_STRENGTH * strength)[:, 0] + paths[hub]) * size
        parent = fit.parent_world(hub)
        fit.local.positions[:, hub] = quat.unrotate(parent.rotations, head - parent.positions)


def _heads_and_tips(skeleton: Skeleton, world: Pose) -> Array:
    """Return every bone's head and then every bone's tip (frames, 2 * bones, 3), in the world."""
    return np.concatenate([world.positions, world.positions + quat.rotate(world.rotations, skeleton.tips)], 1)


def _lever_ends(analysis: TakeAnalysis, bone: int) -> list[int]:
    """Return the joints that show where a bone points, as indices into `_heads_and_tips`.

    They are those that it carries rigidly, also through children that never turn, and that are not too near its head.
    """
    skeleton, usual = analysis.skeleton, analysis.anatomy.usual
    rigid, offsets = [(bone, Pose(quat.IDENTITY, np.zeros(3)))], {}
    for part, pose in rigid:
        if not skeleton.children[part]:
            offsets[len(skeleton) + part] = pose.positions + quat.rotate(pose.rotations, skeleton.tips[part])
        for child in skeleton.children[part]:
            carried = pose.carry(usual.at(child))
            offsets[child] = carried.positions
            if not analysis.anatomy.turns[child]:
                rigid.append((child, carried))
    return [end for end, offset in offsets.items() if norm(offset) > 1.5 * _SHORT_LEVER * analysis.size]


def _turned_along(rotations: Array, levers: Array, spans: Array) -> Array:
    """Return a bone's world rotations (frames, 4), turned so that `levers` in its own space lie along world `spans`.

    Both are (frames, levers, 3). The turn is their least-squares compromise, and keeps any twist that none shows.
    """
    usual = levers.mean(0)
    weights = dot(usual, usual)
    turns = quat.log(quat.between(levers, quat.unrotate(rotations[:, None], spans)))
    inertia = (weights.sum() + _SHORT_LEVER**2) * np.eye(3) - usual.T @ usual
    return quat.multiply(rotations, quat.exp(weights @ turns @ np.linalg.inv(inertia)))


def _roll_into_bend(fit: PoseProblem, limb: Limb, direction: Array) -> None:
    """Roll a limb's upper bone so that its knee or elbow bends towards `direction` (frames, 3), and not sideways."""
    top, middle, end = (fit.world(joint) for joint in limb.joints)
    axis = unit(middle.positions - top.positions)
    present, wanted = reject(unit(end.positions - middle.positions), axis), reject(unit(direction), axis)
    angle = np.arctan2(dot(cross(present, wanted), axis), dot(present, wanted) + _STRAIGHT**2)
    fit.face(limb.upper, quat.multiply(quat.exp(axis * angle[:, None]), top.rotations))


def _untwisted(rotations: Array, skeleton: Skeleton, bones: Array) -> Array:
    """Return the bones' local rotations (frames, bones, 4), with any twist of over a quarter turn folded back.

    A tracker cannot see a twist, so a half turn from rest is taken for none.
    """
    turns, axes = quat.relative(skeleton.rest.rotations[bones], rotations), unit(skeleton.tips[bones])
    twists = quat.twist_angle(turns, axes)
    excess = twists * smoothstep(np.abs(twists) / (np.pi / 2) - 1)
    backwards = dot(quat.rotate(turns, axes), axes) < -0.8  # such a bone has no twist to speak of
    return quat.multiply(rotations, quat.exp(np.where(backwards, 0, -excess)[..., None] * axes))


def _denoise_rotations(rotations: Array, strength: float, believed: Array | None = None) -> Array:
    """Return rotations (frames, bones, 4) filtered as two of their axes, which unlike a quaternion have no sign."""
    result, together = np.empty_like(rotations), max(_BATCH // len(rotations), 16)
    for start in range(0, rotations.shape[1], together):
        some = np.s_[:, start : start + together]
        axes = quat.to_matrix(rotations[some])[..., :2, :].reshape(len(rotations), -1, 6) * _AXIS_LENGTH
        axes = denoise_tracks(axes, strength, True if believed is None else believed[some])
        first, second = unit(axes[..., :3]), unit(axes[..., 3:])
        # They are made square about their bisector, so that neither is believed more than the other.
        along = unit(first + second) / np.sqrt(2)
        across = unit(first - second) / np.sqrt(2)
        first, second = along + across, along - across
        result[some] = quat.from_matrix(np.stack([first, second, cross(first, second)], -2))
    return result


def _spread_snaps(fit: PoseProblem, bones: list[int]) -> None:
    """Spread each sudden turn of these bones over some samples.

    Where a joint's path runs through its parent's, the bone between them snaps about, however smooth the paths are.
    """
    for radius in (2, 2, 3):
        rotations = fit.local.rotations[:, bones]
        world = forward(fit.skeleton.parents, fit.local).rotations[:, bones]
        snaps = jolts(rotations) > _SNAP
        snaps[1:] |= quat.angle(rotations[1:], rotations[:-1]) > _FASTEST_TURN
        # A bone can also whip round because all those above it turn the same way.
        snaps[1:] |= (quat.angle(world[1:], world[:-1]) > _FASTEST_TURN) @ fit.skeleton.lineage[np.ix_(bones, bones)].T
        if not snaps.any():
            break
        spread = unit(moving_mean(moving_mean(quat.continuous(rotations), radius), radius))
        fit.local.rotations[:, bones] = quat.slerp(rotations, spread, envelope(snaps * 1.0, radius))

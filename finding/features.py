"""The classifier's input: about ninety numbers for each bone, thirty times a second.

They are sizes, cosines and shares, so they do not depend on a unit, an up axis, a bone's own axes or its name.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.acceleration import track_steps
from ..analysis.crossings import twins
from ..analysis.pose_prior import part_of_each_bone, pose_surprise
from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose, roles
from ..motion import quaternions as quat
from ..motion.arrays import Array, cross, dot, norm, unit
from ..motion.mirror import twin_bones
from ..motion.series import moving_mean, ranked
from ..motion.take import forward

RATE = 30.0  # samples a second that the classifier is made for
FEWEST_FRAMES = 5
_FEWEST_SAMPLES = 40  # a short take is thinned less
_SPIKE_SIZE = 0.1  # radians or body sizes: a frame between two samples that is this far from both stands in for one
_ROUNDING = 2e-5  # radians or body sizes
_LEAST_JUMP = 0.08  # radians or body sizes
_REFERENCE_POSES = 48  # the fewest that each pose is compared with
_SAME_EVENT_SAMPLES = 20  # nearer samples cannot vouch for a pose


@dataclass(frozen=True, eq=False)
class Features:
    values: Array  # (bones, samples, features), in single precision
    bones: Array  # (bones,): those of the skeleton that ever change, parents first
    relatives: Array  # (4, bones): each one's parent, longest child, twin and grandparent among those; -1 for none
    jumps: Array  # (bones, samples): whether a clear jump leads into the sample

    @classmethod
    def of(cls, analysis: TakeAnalysis, stride: int) -> Features | None:
        """Return the features of every `stride`th row, or None if the take is too short or too still to judge."""
        varying = [(part != part[:1]).any((0, 2)) for part in analysis.local]
        bones = np.flatnonzero(varying[0] | varying[1])
        if not len(bones) or len(analysis) < FEWEST_FRAMES * stride:
            return None
        local = Pose(*map(_thinned, analysis.local, (1.0, analysis.size), (stride, stride)))
        world = forward(analysis.skeleton.parents, local) if stride > 1 else analysis.world
        features, jumps = _bone_features(analysis, bones, local, world, stride)
        features += [feature[..., bones] for feature in _body_features(analysis, world)]
        values = np.empty((len(features), len(bones), len(local.rotations)), np.float32)
        for plane, feature in zip(values, features):
            plane.T[:] = feature
        return cls(np.moveaxis(np.clip(values, -4, 4, out=values), 0, -1), bones, _relatives(analysis, bones), jumps.T)


def stride_of(analysis: TakeAnalysis) -> int:
    """Return the rows of the take from one of the classifier's samples to the next."""
    return max(
        min(round(analysis.rate / RATE), max(len(analysis) // _FEWEST_SAMPLES, round(analysis.take.rate / RATE))), 1
    )


def _relatives(analysis: TakeAnalysis, bones: Array) -> Array:
    """Return `Features.relatives`."""
    skeleton, anatomy, own = analysis.skeleton, analysis.anatomy, np.arange(len(bones))
    above = skeleton.lineage[np.ix_(bones, bones)] & ~np.eye(len(bones), dtype=bool)
    parents, children = np.where(above, own[:, None], -1).max(0), np.full(len(bones) + 1, -1)
    for child in np.argsort(anatomy.reach[bones], kind="stable"):
        children[parents[child]] = child
    numbers = np.full(len(skeleton), -1)
    numbers[bones] = own
    paired = numbers[twin_bones(skeleton, anatomy, analysis.limbs)[bones]]
    return np.array([parents, children[:-1], np.where(paired == own, -1, paired), np.r_[parents, -1][parents]])


def _thinned(track: Array, length: float, stride: int) -> Array:
    """Return every `stride`th row of a track (frames, bones, 3 or 4) and the last, keeping any spike between them."""
    if stride == 1:
        return track
    rows = np.minimum(np.arange(0, len(track) + stride - 1, stride), len(track) - 1)
    samples, result = track[rows], track[rows]

    def apart(a: Array, b: Array) -> Array:
        return 2 * np.sqrt(np.maximum(1 - dot(a, b) ** 2, 0)) if a.shape[-1] == 4 else norm(a - b) / length

    worst = apart(samples[:-1], samples[1:]) + _SPIKE_SIZE
    for offset in range(1, stride):
        between = track[np.minimum(rows[:-1] + offset, len(track) - 1)]
        away = np.minimum(apart(between, samples[:-1]), apart(between, samples[1:]))
        outlier = away > worst
        (result[:-1] if 2 * offset <= stride else result[1:])[outlier], worst[outlier] = between[outlier], away[outlier]
    return result


def _bone_features(
    analysis: TakeAnalysis, bones: Array, local: Pose, world: Pose, stride: int
) -> tuple[list[Array], Array]:
    """Return features of each bone's own motion, which broadcast to (samples, bones), and a mask of its clear jumps."""
    skeleton, anatomy, size = analysis.skeleton, analysis.anatomy, analysis.size
    bent, facing = (pose.rotations[:, bones].astype(np.float32) for pose in (local, world))
    shifted, placed = (pose.positions[:, bones] / size for pose in (local, world))
    bend, shift, turn, travel = (_Track(track) for track in (bent, shifted, facing, placed))
    along = unit(skeleton.tips[bones]).astype(np.float32)

    usual, rest = (pose.rotations[bones].astype(np.float32) for pose in (anatomy.usual, skeleton.rest))
    departure, from_rest = quat.log(quat.relative(usual, bent)), quat.relative(rest, bent)
    displaced = (shifted - anatomy.usual.positions[bones] / size).astype(np.float32)
    rest_angle, held, count = quat.angle(rest, bent), bend.speed < _ROUNDING, len(bent)
    rows = np.minimum(np.arange(count) * stride, len(analysis) - 1)
    # Feet that stand show which side of a jump is the right one.
    stillest = moving_mean(np.where(anatomy.reach[bones] < 0.3 * size, travel.speed, 1).min(1, keepdims=True), 3)
    features = [
        _log(stillest),
        np.log((stillest + 2e-3) / (moving_mean(travel.speed[:, :1], 3) + 2e-3)),
        np.log((stillest + 2e-3) / (ranked(stillest, 0.5) + 2e-3)),
        *(feature for track in (bend, shift, turn, travel) for feature in track.sizes()),
        *bend.whitened_sizes(),
        *shift.whitened_sizes(),
        *bend.nearest_jumps(departure, quat.rotate(facing, bend.jerk)),
        *shift.nearest_jumps(displaced, quat.unrotate(facing, shift.jerk)),
        _log(np.abs(dot(turn.jerk, along))),
        _log(np.abs(dot(turn.steps, along))),
        norm(departure),
        np.abs(dot(departure, along)),
        np.log1p(4 * norm(displaced)),
        *_novelty(departure),
        rest_angle / 2,
        np.abs(quat.twist_angle(from_rest, along)) / 2,
        rest_angle < 1e-3,
        norm(local.positions[:, bones]) < 1e-6 * size,
        held,
        held.mean(0),
        held.mean(1, keepdims=True),
        (analysis.no_rotation[rows] | analysis.no_position[rows])[:, bones],
        np.log(anatomy.reach[bones] / size + 0.02) / 2 + 0.5,
        np.tanh(3 * norm(skeleton.tips[bones]) / size),
        skeleton.lineage[bones, anatomy.hubs[bones]],
        anatomy.moves[bones],
        np.log(np.array(min(count, 600) / 120)) / 2,
        np.array(1.0),  # shows the network where the take ends
    ]
    return features, bend.clear_jumps() | shift.clear_jumps()


def _body_features(analysis: TakeAnalysis, world: Pose) -> list[Array]:
    """Return features (samples, all bones) or (all bones,) of what a body can do, as opposed to what this take does."""
    shape, up, size = world.positions.shape[:2], analysis.stance.up, analysis.size
    backwards, sideways, swapping, crossed, surprise, heading, height = np.zeros((7, *shape), np.float32)
    joint_roles = np.zeros((5, shape[1]), np.float32)
    for limb in analysis.limbs:
        joint_roles[[0, 1, 2], limb.joints] = 1
        joint_roles[3, limb.path] = limb in analysis.stance.legs
    for hinge in analysis.hinges:
        joints = [world.at(slice(None), bone) for bone in hinge.limb.joints]
        backwards[:, hinge.limb.lower] = 2 * np.clip(-hinge.bend(*joints), -0.2, 1)
        lower_bone = unit(joints[2].positions - joints[1].positions)
        sideways[:, hinge.limb.lower] = 3 * np.abs(dot(quat.rotate(joints[0].rotations, hinge.axis), lower_bone))
    for pair in twins(analysis):
        joints_of_both = np.array([limb.joints for limb in pair])
        points, members = world.positions[:, joints_of_both], joints_of_both.ravel()
        directions = unit(np.diff(points, axis=2))
        own, other = (norm(later - directions[:-1]).mean((1, 2)) for later in (directions[1:], directions[1:, ::-1]))
        swapping[1:, members] = np.maximum(np.log((own + 0.05) / (other + 0.05)), -1)[:, None] + 1
        apart = points[:, 0] - points[:, 1]
        crossed[:, members] = np.tile(-2 * dot(apart, unit(apart[:, :1])) / size, 2)
    if analysis.stance.legs:
        lowest = (world.positions[:, analysis.body.bones] @ up).min(1) / size
        height[:] = np.arcsinh(8 * (lowest - ranked(lowest, 0.5)))[:, None] / 2
    if (biped := analysis.biped) is not None:
        parts = part_of_each_bone(biped, analysis.skeleton.lineage)
        surprise[:], joint_roles[4] = np.arcsinh(pose_surprise(biped, world, up) / 4)[:, parts], 1
        hips = world.positions[:, biped.bones[roles.HIPS]]
        ahead = dot(np.gradient(hips.mean(1), axis=0), unit(cross(hips[:, 0] - hips[:, 1], up)))
        heading[:] = np.tanh(ahead * RATE / size)[:, None]
    return [backwards, sideways, swapping, crossed, surprise, heading, height, *joint_roles]


class _Track:
    """How rotations or positions (samples, bones, 4 or 3) change. Everything is of the step from the sample before."""

    def __init__(self, track: Array) -> None:
        self.steps = np.concatenate([(own := track_steps(track))[:1], own])
        later = np.concatenate([own, own[-2:-1]]) - self.steps
        earlier = self.steps - np.concatenate([own[:1], own[1:2], own[:-1]])
        later[0] = 0
        self.speed, self.acceleration, self.jerk = norm(self.steps), norm(later), (earlier - later) / 2
        # A jump is one step unlike both of its neighbours; a blow changes the speed only once.
        self.jump, self.jitter = np.minimum(self.acceleration, norm(earlier)), norm(self.jerk)
        self.thin = slice(None, None, max(len(track) // 400, 1))

    def sizes(self) -> list[Array]:
        """Return logs of the speed, acceleration, jump, jitter, usual speed, low and high jitter, and large jumps."""
        usual = [ranked(self.speed[self.thin], 0.6), *(ranked(self.jitter[self.thin], share) for share in (0.4, 0.85))]
        sizes = (self.speed, self.acceleration, self.jump, self.jitter, *usual)
        return [*map(_log, sizes), np.log1p(self.jump / 0.15)]

    def whitened_sizes(self) -> list[Array]:
        """Return steps and jerks over the bone's usual in each direction: a knee swings fast, but twists slowly."""
        return [np.log1p(norm(_whitened(part, self.thin, 2e-3))) - 1 for part in (self.steps, self.jerk)]

    def clear_jumps(self) -> Array:
        """Return a mask (samples, bones) of the jumps that stand far above the bone's jitter."""
        clear = self.jump > 3 * ranked(self.jitter[self.thin], 0.8) + _LEAST_JUMP
        return clear & (self.jitter >= 0.9 * np.maximum(np.roll(self.jitter, 1, 0), np.roll(self.jitter, -1, 0)))

    def nearest_jumps(self, departure: Array, carried: Array) -> list[Array]:
        """Return the size, distance and direction of the clear jumps before and after each sample.

        A long fault lies between two that undo each other. `departure` is from the usual pose, and `carried` is the
        jerk in a second space, in which an offset may stay put instead.
        """
        clear = self.clear_jumps()
        count = len(clear)
        rows, columns = np.arange(count)[:, None], np.arange(clear.shape[1])
        last = np.maximum.accumulate(np.where(clear, rows, 0), 0)
        coming = np.minimum.accumulate(np.where(np.roll(clear, -1, 0), rows + 1, count)[::-1], 0)[::-1] % count
        # Row 0 is never a jump, and stands for none.
        sizes, own, other = self.jump * clear, unit(self.jerk) * clear[..., None], unit(carried) * clear[..., None]
        entry, leaving, away = own[last, columns], own[coming, columns], np.tanh(3 * norm(departure))
        departure = unit(departure)
        odd = np.logical_xor.accumulate(sizes > 0.45 * sizes.max(0), 0)
        return [
            odd,
            np.where(odd, odd.mean(0), 1 - odd.mean(0)) * 2 - 2,
            *(np.log1p(sizes[at, columns] / 0.3) for at in (last, coming)),
            *(np.where(at > 0, 1.5 - np.log1p(np.abs(rows - at)) / 4, 0) for at in (last, coming)),
            dot(entry, leaving),
            dot(other[last, columns], other[coming, columns]),
            dot(entry, departure) * away,
            dot(leaving, departure) * away,
        ]


def _novelty(departure: Array) -> list[Array]:
    """Return how far each pose is from the joint's median, its nearest other pose and its crowd of other poses."""
    count = len(departure)
    references = min(max(count // 12, _REFERENCE_POSES), 2 * _REFERENCE_POSES)
    rows = np.unique(np.linspace(0, count - 1, references).astype(int))
    poses = np.ascontiguousarray(_whitened(departure - ranked(departure[rows], 0.5), rows, 0.05).swapaxes(0, 1))
    others, lengths = poses[:, rows], dot(poses, poses)
    squares = others @ (-2 * poses.swapaxes(1, 2))
    squares += lengths[:, rows, None]
    squares += lengths[:, None]
    close = np.abs(rows[:, None] - np.arange(count)) <= min(_SAME_EVENT_SAMPLES, count // 4)
    squares += np.where(close, np.float32(1e4), np.float32(0))
    crowd = (1 / (1 + squares)).mean(1)
    return [np.log1p(lengths.T) / 2 - 0.5, np.log(np.abs(squares.min(1)).T + 0.02) / 3, np.log(crowd.T + 1e-3) / 2 + 1]


def _whitened(vectors: Array, rows: Array | slice, noise: float) -> Array:
    """Return vectors (samples, bones, 3) in robust standard deviations of the sampled `rows`."""
    sample = vectors[rows]
    sizes = norm(sample)
    tamed = (sample * np.minimum((ranked(sizes, 0.7) + noise) / (sizes + 1e-12), 1)[..., None] ** 2).swapaxes(0, 1)
    variances, axes = np.linalg.eigh(tamed.swapaxes(1, 2) @ tamed / len(sample))
    return (vectors.swapaxes(0, 1) @ (axes / np.sqrt(np.abs(variances) + noise**2)[:, None])).swapaxes(0, 1)


def _log(sizes: Array) -> Array:
    return np.log(sizes + np.float32(_ROUNDING)) / 2.5 + 2

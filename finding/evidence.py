"""What the classifier is shown of a take: a few dozen numbers for each bone, about thirty times a second.

They are sizes, cosines and shares, so they do not depend on a unit, an up axis, a bone's own axes or its name.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..analysis.acceleration import steps
from ..analysis.take_analysis import TakeAnalysis
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, unit
from ..motion.series import moving_mean, ranked
from ..motion.take import forward

RATE = 30.0  # samples a second that the classifier is made for
FEWEST_FRAMES = 5
_FEWEST_SAMPLES = 40  # a short take is thinned less
_SPIKE = 0.1  # radians or body sizes: a frame between two samples that is this far from both stands in for one
_FLOOR = 2e-5  # radians or body sizes: smaller changes are rounding
_REFERENCES = 48  # poses that each one is compared with
_SAME_EVENT = 20  # samples: nearer ones cannot vouch for a pose


@dataclass(frozen=True, eq=False)
class Evidence:
    values: Array  # (bones, samples, features), in single precision
    bones: Array  # (bones,): those of the skeleton that ever change, parents first
    parents: Array  # (bones,): the nearest of those above each one; -1 for none
    heirs: Array  # (bones,): the one of those right below that reaches furthest; -1 for none
    stride: int  # rows of the take from one sample to the next

    @classmethod
    def of(cls, analysis: TakeAnalysis, stride: int) -> Evidence | None:
        """None if the take is too short or too still to judge."""
        skeleton, anatomy = analysis.skeleton, analysis.anatomy
        varying = [(part != part[:1]).any((0, 2)) for part in analysis.local]
        bones = np.flatnonzero(varying[0] | varying[1])
        if not len(bones) or len(analysis) < FEWEST_FRAMES * stride:
            return None
        local = Pose(*map(_thinned, analysis.local, (1.0, analysis.size), (stride, stride)))
        world = forward(skeleton.parents, local) if stride > 1 else analysis.world
        above = skeleton.lineage[np.ix_(bones, bones)] & ~np.eye(len(bones), dtype=bool)
        parents = np.where(above, np.arange(len(bones))[:, None], -1).max(0)
        heirs = np.full(len(bones) + 1, -1)
        for child in np.argsort(anatomy.reach[bones], kind="stable"):
            heirs[parents[child]] = child

        features = _features(analysis, bones, local, world, stride)
        values = np.empty((len(features), len(bones), len(local.rotations)), np.float32)
        for plane, feature in zip(values, features):
            plane.T[:] = feature
        return cls(np.moveaxis(np.clip(values, -4, 4, out=values), 0, -1), bones, parents, heirs[:-1], stride)


def stride_of(analysis: TakeAnalysis) -> int:
    return max(
        min(round(analysis.rate / RATE), max(len(analysis) // _FEWEST_SAMPLES, round(analysis.take.rate / RATE))), 1
    )


def _thinned(track: Array, length: float, stride: int) -> Array:
    """Every `stride`th row of a track (frames, bones, 3 or 4), and the last, without losing a spike between them."""
    if stride == 1:
        return track
    rows = np.minimum(np.arange(0, len(track) + stride - 1, stride), len(track) - 1)
    samples, result = track[rows], track[rows]

    def apart(a: Array, b: Array) -> Array:
        return 2 * np.sqrt(np.maximum(1 - dot(a, b) ** 2, 0)) if a.shape[-1] == 4 else norm(a - b) / length

    worst = apart(samples[:-1], samples[1:]) + _SPIKE
    for offset in range(1, stride):
        between = track[np.minimum(rows[:-1] + offset, len(track) - 1)]
        away = np.minimum(apart(between, samples[:-1]), apart(between, samples[1:]))
        wild = away > worst
        (result[:-1] if 2 * offset <= stride else result[1:])[wild], worst[wild] = between[wild], away[wild]
    return result


def _features(analysis: TakeAnalysis, bones: Array, local: Pose, world: Pose, stride: int) -> list[Array]:
    """Each is (samples, bones), or can be broadcast to that."""
    skeleton, anatomy, size = analysis.skeleton, analysis.anatomy, analysis.size
    bent, facing = (pose.rotations[:, bones].astype(np.float32) for pose in (local, world))
    shifted, placed = (pose.positions[:, bones] / size for pose in (local, world))
    bend, shift, turn, travel = (_Track(track) for track in (bent, shifted, facing, placed))
    along = unit(skeleton.tips[bones]).astype(np.float32)

    usual, rest = (pose.rotations[bones].astype(np.float32) for pose in (anatomy.usual, skeleton.rest))
    departure, from_rest = quat.log(quat.relative(usual, bent)), quat.relative(rest, bent)
    displaced = (shifted - anatomy.usual.positions[bones] / size).astype(np.float32)
    rest_angle = quat.angle(rest, bent)
    held, count = bend.speed < _FLOOR, len(bent)
    rows = np.minimum(np.arange(count) * stride, len(analysis) - 1)
    backwards = np.zeros((count, len(skeleton)), np.float32)
    for hinge in analysis.hinges:
        backwards[:, hinge.limb.lower] = np.clip(
            -hinge.bend(*(world.at(slice(None), b) for b in hinge.limb.joints)), -0.2, 1
        )
    # Feet that stand show which side of a jump is the right one.
    stillest = moving_mean(np.where(anatomy.reach[bones] < 0.3 * size, travel.speed, 1).min(1, keepdims=True), 3)
    return [
        _log(stillest),
        np.log((stillest + 2e-3) / (moving_mean(travel.speed[:, :1], 3) + 2e-3)),
        np.log((stillest + 2e-3) / (ranked(stillest, 0.5) + 2e-3)),
        *(feature for track in (bend, shift, turn, travel) for feature in track.sizes()),
        *bend.surprise(),
        *shift.surprise(),
        *bend.between_jumps(departure, quat.rotate(facing, bend.jerk)),
        *shift.between_jumps(displaced, quat.unrotate(facing, shift.jerk)),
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
        2 * backwards[:, bones],
        held,
        held.mean(0),
        held.mean(1, keepdims=True),
        (analysis.no_rotation | analysis.no_position)[rows][:, bones],
        np.log(anatomy.reach[bones] / size + 0.02) / 2 + 0.5,
        np.tanh(3 * norm(skeleton.tips[bones]) / size),
        skeleton.lineage[bones, anatomy.hubs[bones]],
        anatomy.moves[bones],
        np.log(np.array(min(count, 600) / 120)) / 2,
        np.array(1.0),  # shows the network where the take ends
    ]


class _Track:
    """How rotations or positions (samples, bones, 4 or 3) change. Everything is of the step from the sample before."""

    def __init__(self, track: Array) -> None:
        self.steps = np.concatenate([(own := steps(track))[:1], own])
        later = np.concatenate([own, own[-2:-1]]) - self.steps
        earlier = self.steps - np.concatenate([own[:1], own[1:2], own[:-1]])
        later[0] = 0
        self.speed, self.swerve, self.jerk = norm(self.steps), norm(later), (earlier - later) / 2
        # A jump is one step unlike both of its neighbours; a blow changes the speed only once.
        self.jump, self.tremble = np.minimum(self.swerve, norm(earlier)), norm(self.jerk)
        self.thin = slice(None, None, max(len(track) // 400, 1))

    def sizes(self) -> list[Array]:
        usual = [ranked(self.speed[self.thin], 0.6), *(ranked(self.tremble[self.thin], share) for share in (0.4, 0.85))]
        return [*map(_log, (self.speed, self.swerve, self.jump, self.tremble, *usual)), np.log1p(self.jump / 0.15)]

    def surprise(self) -> list[Array]:
        """Steps and jerks against the bone's habits in each direction: a knee that swings fast does not twist fast."""
        return [np.log1p(norm(_whitened(part, self.thin, 2e-3))) - 1 for part in (self.steps, self.jerk)]

    def between_jumps(self, departure: Array, carried: Array) -> list[Array]:
        """The nearest clear jumps on both sides. A long fault lies between two that undo each other."""
        clear = self.jump > 3 * ranked(self.tremble[self.thin], 0.8) + 0.12
        clear &= self.tremble >= np.maximum(np.roll(self.tremble, 1, 0), np.roll(self.tremble, -1, 0)) * 0.9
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
    """How far each pose is from those that the joint takes at other times, in the joint's own spread."""
    count = len(departure)
    rows = np.unique(np.linspace(0, count - 1, min(max(count // 12, _REFERENCES), 4 * _REFERENCES)).astype(int))
    poses = np.ascontiguousarray(_whitened(departure - ranked(departure[rows], 0.5), rows, 0.05).swapaxes(0, 1))
    others, lengths = poses[:, rows], dot(poses, poses)
    squares = others @ (-2 * poses.swapaxes(1, 2))
    squares += lengths[:, rows, None]
    squares += lengths[:, None]
    close = np.abs(rows[:, None] - np.arange(count)) <= min(_SAME_EVENT, count // 4)
    squares += np.where(close, np.float32(1e4), np.float32(0))
    crowd = (1 / (1 + squares)).mean(1)
    return [np.log1p(lengths.T) / 2 - 0.5, np.log(np.abs(squares.min(1)).T + 0.02) / 3, np.log(crowd.T + 1e-3) / 2 + 1]


def _whitened(vectors: Array, rows: Array | slice, noise: float) -> Array:
    """Vectors (samples, bones, 3) in standard deviations of the sampled `rows`, of which the wildest count little."""
    sample = vectors[rows]
    sizes = norm(sample)
    tamed = (sample * np.minimum((ranked(sizes, 0.7) + noise) / (sizes + 1e-12), 1)[..., None] ** 2).swapaxes(0, 1)
    variances, axes = np.linalg.eigh(tamed.swapaxes(1, 2) @ tamed / len(sample))
    return (vectors.swapaxes(0, 1) @ (axes / np.sqrt(np.abs(variances) + noise**2)[:, None])).swapaxes(0, 1)


def _log(sizes: Array) -> Array:
    return np.log(sizes + np.float32(_FLOOR)) / 2.5 + 2

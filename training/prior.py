"""Train the biped prior on a folder of capture, and write prediction/prior.npz."""

from __future__ import annotations

import numpy as np
import torch
from torch import nn

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import Take, roles
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import Array, cross, norm, reject, unit
from bonesetter.motion.series import runs, widen
from bonesetter.prediction.prior_network import BLOCKS, LONGEST, SHARES, TAPS, NetworkInput
from common import ROOT, arguments, read_takes, save, train

WIDTH, HIDDEN, BATCH = 384, 320, 384
_BACKWARDS = 0.3  # of the examples. The network is told which, and is never asked that way afterwards
_LEG, _ARM = [2, 4, 6], [10, 12]  # the left side's
# What a gap may hide, and how often.
HIDING = [
    (list(range(roles.POINTS)), 0.46),
    (_LEG, 0.2),
    (_ARM, 0.2),
    (_LEG[1:], 0.02),
    (_ARM[1:], 0.02),
    ([8, *_ARM], 0.02),
    (list(range(2, 8)), 0.03),
    (list(range(10, 14)), 0.02),
    (list(range(8, roles.POINTS)), 0.03),
]


class Network(nn.Module):
    """As `prior_network.answer`."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, len(SHARES) * roles.POINTS * 3)
        self.widen = nn.ModuleList(nn.Linear(WIDTH, 2 * HIDDEN) for _ in range(BLOCKS))
        self.narrow = nn.ModuleList(nn.Linear(HIDDEN, WIDTH) for _ in range(BLOCKS))
        self.backwards = nn.Parameter(torch.randn(WIDTH) * 0.3)
        nn.init.zeros_(self.last.weight)

    def forward(self, inputs: torch.Tensor, backwards: torch.Tensor) -> torch.Tensor:
        state = self.first(inputs) + backwards[:, None] * self.backwards
        for widen_, narrow in zip(self.widen, self.narrow):
            gate, value = widen_(state * torch.rsqrt(state.square().mean(1, keepdim=True) + 1e-6)).chunk(2, 1)
            state = state + narrow(nn.functional.dropout(nn.functional.silu(gate) * value, 0.25, self.training))
        return self.last(state).reshape(len(inputs), -1, 3)


def stretches(take: Take) -> list[Array]:
    """Return a biped's points (frames, points, 3) at 30 frames a second, cut wherever they jolt."""
    analysis = TakeAnalysis(take)
    if (biped := analysis.biped) is None:
        return []
    points = quat.rotate(quat.between(analysis.stance.up, np.eye(3)[2]), biped.points(analysis.world)) / biped.leg
    points = points[np.round(np.arange(0, len(take) - 0.5, take.rate / 30)).astype(int)]
    jolting = np.pad(norm(np.diff(points, 3, axis=0)).max(1) > 0.3, (2, 1), constant_values=True)
    return [points[start:stop].astype(np.float32) for start, stop in runs(~widen(jolting, 2)) if stop - start > 30]


def _surprise(clip: Array) -> float:
    """Return how far a clip's poses are from any that it shows half a second or more before or after."""
    poses = (clip - clip[:, :1]).reshape(len(clip), -1)[::3]
    poses = np.hstack([poses[1:], 3 * np.diff(poses, axis=0)])
    squares = np.square(poses).sum(1)
    apart = squares[:, None] + squares - 2 * poses @ poses.T
    apart[np.abs(np.subtract.outer(*[np.arange(len(poses))] * 2)) < 4] = np.inf
    return float(np.sqrt(np.median(apart.min(1)).clip(0.05, 2)))


def _trunk(points: Array) -> Array:
    """Return the upper body's axes, as columns, as (..., 3, 3)."""
    up = unit(points[..., roles.SHOULDERS, :].mean(-2) - points[..., roles.HIPS, :].mean(-2))
    left = unit(reject(-np.diff(points[..., roles.SHOULDERS, :], axis=-2)[..., 0, :], up))
    return np.stack([left, cross(up, left), up], -1)


class Gaps:
    """Endless examples: mirrored, retimed, reproportioned, noisy, and with little or much room outside the gap."""

    def __init__(self, clips: list[Array], seed: int) -> None:
        self.points, self.random = np.concatenate(clips), np.random.default_rng(seed)
        lengths = np.array([len(clip) for clip in clips])
        self.stops = np.repeat(np.cumsum(lengths), lengths)
        self.starts = self.stops - np.repeat(lengths, lengths)
        # A corpus is mostly walking and standing. Motion that is hard to foresee has more to teach.
        self.odds = np.cumsum(np.repeat([_surprise(clip) for clip in clips], lengths))

    def _middles(self, count: int) -> Array:
        return np.searchsorted(self.odds, self.random.random(count) * self.odds[-1])

    def _with_other_arms(self, points: Array, offsets: Array) -> Array:
        """Return the points with arms from other gaps and a changed posture, so that the corpus is not memorized."""
        random, count = self.random, len(points)
        chosen = np.flatnonzero(random.random(count) < 0.35)
        middle = self._middles(len(chosen))[:, None]
        rows = np.clip(
            middle + offsets[chosen] - offsets[chosen].mean(1, keepdims=True),
            self.starts[middle] + 1,
            self.stops[middle] - 2.001,
        )
        other, own = self._at(rows), points[chosen]
        turn = _trunk(other) @ np.swapaxes(_trunk(own), -1, -2)
        for part in (roles.ELBOWS, roles.WRISTS):
            points[chosen, :, part] = (
                own[:, :, roles.SHOULDERS] + (other[:, :, part] - other[:, :, roles.SHOULDERS]) @ turn
            )

        def turned(moved: slice, pivot: Array, spread: float) -> None:
            """Turn some points about a pivot, by a rotation that is fixed in the trunk."""
            own = quat.to_matrix(quat.exp(random.normal(0, spread, (count, 1, 3)))).astype(np.float32)
            points[:, :, moved] = pivot + (points[:, :, moved] - pivot) @ (trunk @ own @ np.swapaxes(trunk, -1, -2))

        trunk = _trunk(points)
        for side in (0, 1):
            turned(slice(roles.ELBOWS.start + side, roles.HEAD, 2), points[:, :, [roles.SHOULDERS.start + side]], 0.25)
        turned(slice(roles.SHOULDERS.start, None), points[:, :, roles.HIPS].mean(2, keepdims=True), 0.07)
        return points

    def draw(self, count: int) -> tuple[NetworkInput, torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return the questions, the right outputs, which of those are hidden, and which gaps run backwards."""
        random = self.random
        seconds = np.where(
            random.random(count) < 0.6,
            random.uniform(0.15, 1.2, count),
            np.exp(random.uniform(np.log(0.1), np.log(LONGEST), count)),
        )
        middle, pace = self._middles(count), 30 * np.exp(random.normal(0, 0.27, count))
        low, high = self.starts[middle] + 1, self.stops[middle] - 2.001
        seconds = np.minimum(seconds, (high - low - 6) / pace)
        first = np.clip(middle + random.random(count) - seconds * pace / 2, low + 3, high - 3 - seconds * pace)
        room = np.where(random.random((count, 2, 1)) < 0.15, random.uniform(0.04, TAPS[-1], (count, 2, 1)), np.inf)
        taps = np.minimum(TAPS, room)
        times = np.hstack([-taps[:, 0], seconds[:, None] + taps[:, 1], seconds[:, None] * SHARES])
        backwards = random.random(count) < _BACKWARDS
        times = np.where(backwards[:, None], seconds[:, None] - times, times)
        points = self._at(np.clip(first[:, None] + times * pace[:, None], low[:, None], high[:, None]))
        points = self._varied(self._with_other_arms(points, times * pace[:, None]))

        known, (hidden, odds) = np.ones((count, len(SHARES), roles.POINTS), bool), zip(*HIDING)
        choice = random.choice(len(HIDING), count, p=odds)
        for index, chosen in enumerate(hidden):
            known[np.ix_(choice == index, np.arange(len(SHARES)), chosen)] = False
        known |= ((random.random((count, len(SHARES))) < 0.15) & (random.random((count, 1)) < 0.15))[..., None]
        known[:, 0, 0] &= ~known.all((1, 2))
        flip = random.random(count) < 0.5
        points[flip], known[flip] = (
            points[flip][:, :, roles.OTHER_SIDE] * np.float32([-1, 1, 1]),
            known[flip][..., roles.OTHER_SIDE],
        )

        noise = np.where(random.random(count) < 0.3, random.uniform(0, 0.008, count), 0).astype(np.float32)
        seen = points.copy()
        noisy = noise > 0
        seen[noisy] += random.standard_normal(seen[noisy].shape, np.float32) * noise[noisy, None, None, None]
        split = 2 * len(TAPS)
        question = NetworkInput.of(seen[:, :split].reshape(count, 2, len(TAPS), -1, 3), seen[:, split:], known, seconds)
        outputs = torch.from_numpy(question.outputs(points[:, split:]).astype(np.float32))
        return question, outputs, torch.from_numpy(~known.reshape(count, -1)), torch.from_numpy(backwards)

    def _at(self, rows: Array) -> Array:
        """Return the points at fractional rows (gaps, samples), along a Catmull-Rom spline."""
        whole, t = rows.astype(int), (rows % 1).astype(np.float32)
        weights = np.stack([t * (t * (2 - t) - 1), t * t * (3 * t - 5) + 2, t * (t * (4 - 3 * t) + 1), t * t * (t - 1)])
        near = self.points.reshape(len(self.points), -1)[whole[..., None] + np.arange(-1, 3)]
        return (np.moveaxis(weights / 2, 0, -1)[..., None, :] @ near).reshape(*rows.shape, -1, 3)

    def _varied(self, points: Array) -> Array:
        """Return the points with other proportions, but for the legs, as the feet would then slide."""
        count = len(points)
        own = np.broadcast_to(np.eye(roles.POINTS, dtype=np.float32), (count, roles.POINTS, roles.POINTS))
        new, hips, chest = own.copy(), *(own[:, pair].mean(1, keepdims=True) for pair in (roles.HIPS, roles.SHOULDERS))

        def factor(spread: float) -> Array:
            return np.exp(self.random.normal(0, spread, (count, 1, 1))).astype(np.float32)

        new_chest, head = hips + (chest - hips) * factor(0.1), slice(roles.HEAD, None)
        new[:, roles.HIPS] = hips + (own[:, roles.HIPS] - hips) * factor(0.15)
        new[:, roles.TOES] = own[:, roles.ANKLES] + (own[:, roles.TOES] - own[:, roles.ANKLES]) * factor(0.15)
        new[:, head] = new_chest + (own[:, head] - chest) * factor(0.25)
        new[:, roles.SHOULDERS] = new_chest + (own[:, roles.SHOULDERS] - chest) * factor(0.12)
        for inner, outer in ((roles.SHOULDERS, roles.ELBOWS), (roles.ELBOWS, roles.WRISTS)):
            new[:, outer] = new[:, inner] + (own[:, outer] - own[:, inner]) * factor(0.1)
        return new[:, None] @ points


def misses(outputs: torch.Tensor, right: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
    """Return the mean distance over the hidden points, as (gaps,)."""
    return (((outputs - right).square().sum(2) + 1e-6).sqrt() * hidden).sum(1) / hidden.sum(1)


def main() -> None:
    options = arguments(__doc__, 12000, ROOT / "prediction" / "prior.npz").parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    takes = [clips for take in read_takes(options.capture, options.leave_out) if (clips := stretches(take))]
    # One take in forty is held back, to watch for memorising.
    gaps = Gaps([clip for index, clips in enumerate(takes) if index % 40 for clip in clips], options.seed)
    trial, right, hidden, reversed_ = Gaps([clip for clips in takes[::40] for clip in clips], 0).draw(3000)
    print(f"{len(takes)} takes, {len(gaps.points) / 1800:.0f} minutes", flush=True)
    network = Network(trial.inputs.shape[1])

    def loss() -> torch.Tensor:
        question, outputs, mask, backwards = gaps.draw(BATCH)
        # Halfway between every gap counting alike and every centimetre counting alike.
        weights = torch.from_numpy(np.sqrt(question.scale / 0.05))
        return (misses(network(torch.from_numpy(question.inputs), backwards), outputs, mask) * weights).mean()

    def report() -> str:
        outputs, scale = network(torch.from_numpy(trial.inputs), reversed_), torch.from_numpy(trial.scale)
        ours, cubic = (misses(each, right, hidden) * scale for each in (outputs, 0 * outputs))
        whole = hidden.all(1)
        body, part = (float(ours[chosen].sum() / cubic[chosen].sum()) for chosen in (whole, ~whole))
        save(network, options.output)
        return f"held back, over the cubic's error: whole body {body:.3f}, part {part:.3f}"

    matrices, biases = ([each for each in network.parameters() if each.ndim == rank] for rank in (2, 1))
    groups = [{"params": matrices, "weight_decay": 0.25}, {"params": biases, "weight_decay": 0.0}]
    train(network, [torch.optim.AdamW(groups, 1.2e-3, (0.9, 0.98), fused=True)], loss, options.steps, report)


if __name__ == "__main__":
    main()

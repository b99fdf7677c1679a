"""Train the fault classifier on good capture and good keyed clips, and write finding/classifier.npz."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from damaged_takes import DamagedTakes
from torch import nn
from torch.nn import functional

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.finding.classifier import LAYERS, POOL, segments
from bonesetter.finding.features import Features
from common import ROOT, Muon, arguments, save, train

WIDTH = 48
FRESH, REPEATED = 2, 2  # examples in a step: making one costs about as much as learning from it
KEYED_FALSE_ALARM_WEIGHT = 2.5
INPUTS = {"down": 0, "up": 1, "segments": 5}  # states that a layer mixes; any other mixes three


@dataclass(frozen=True, eq=False)
class Example:
    """Samples come first here, so that a shift in time is a slice of contiguous memory."""

    values: torch.Tensor  # (samples, bones, features)
    relatives: torch.Tensor  # (4, bones, bones): each row picks a bone's relative
    segment: torch.Tensor  # (samples * bones,): the segment that each lies in
    segment_ends: torch.Tensor  # (2, segments): the first and the last sample of each, as indices into that
    segment_lengths: torch.Tensor  # (segments, 1)
    follows: torch.Tensor  # (segments, 1): 1 unless it is a bone's first
    labels: torch.Tensor  # (samples, bones, 3)
    weights: torch.Tensor

    @classmethod
    def draw(cls, takes: DamagedTakes) -> Example:
        damage = takes.draw((18, 40, 40, 80, 200))
        analysis = TakeAnalysis(damage.take)
        if takes.random.random() < 0.12:  # other creatures get no help from the pose prior
            analysis.biped = None
        if (features := Features.of(analysis, 1)) is None:
            return cls.draw(takes)
        labels = np.dstack([damage.wrong, damage.false_step])[:, features.bones]
        weights = np.where(labels, [1, 1, 3], KEYED_FALSE_ALARM_WEIGHT if damage.keyed else 1)
        (bones, count), (starts, lengths, is_first) = features.jumps.shape, segments(features.jumps)
        ends = np.array([starts, starts + lengths - 1])

        def floats(values: np.ndarray) -> torch.Tensor:
            return torch.from_numpy(np.ascontiguousarray(values, np.float32))

        return cls(
            floats(features.values.swapaxes(0, 1)),
            floats(features.relatives[..., None] == np.arange(bones)),
            torch.from_numpy(np.repeat(np.arange(len(starts)), lengths).reshape(bones, count).T.ravel()),
            torch.from_numpy(ends % count * bones + ends // count),
            floats(lengths[:, None]),
            floats(~is_first[:, None]),
            floats(labels),
            floats(weights * damage.weight[:, features.bones, None]),
        )


class Network(nn.Module):
    """As `classifier.classify`."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(features, WIDTH), nn.Linear(WIDTH, 3)
        inputs = {str(index): INPUTS.get(layer, 3) for index, layer in enumerate(LAYERS)}
        self.layers = nn.ModuleDict({key: nn.Linear(count * WIDTH, WIDTH) for key, count in inputs.items() if count})
        mixing = [str(index) for index, layer in enumerate(LAYERS) if layer in ("near", "far")]
        self.body = nn.ModuleDict({key: nn.Linear(WIDTH, WIDTH, False) for key in mixing})
        nn.init.constant_(self.last.bias, -3.5)

    def forward(self, example: Example) -> torch.Tensor:
        state, finer = self.first(example.values), []
        for index, layer in enumerate(LAYERS):
            if layer == "down":
                finer.append(state)
                state = functional.max_pool2d(state.permute(2, 0, 1)[None], (POOL, 1), ceil_mode=True)
                state = state[0].permute(1, 2, 0).contiguous()
                continue
            linear = self.layers[str(index)]
            if isinstance(layer, int):
                state = _MixSamples.apply(state, linear.weight, linear.bias, layer)
            elif layer == "up":
                state = finer[-1] + linear(state.relu()).repeat_interleave(POOL, 0)[: len(finer.pop())]
            elif layer == "segments":
                state = state + _mix_segments(state.relu(), example, linear)
            else:
                relatives, body = example.relatives[2 * (layer == "far") :][:2], self.body[str(index)]
                state = _MixBones.apply(state, linear.weight, linear.bias, body.weight, relatives)
        return self.last(state.relu())


def _mix_segments(active: torch.Tensor, example: Example, linear: nn.Linear) -> torch.Tensor:
    flat = active.view(-1, WIDTH)
    means = flat.new_zeros(len(example.follows), WIDTH).index_add(0, example.segment, flat) / example.segment_lengths
    before, after = means.roll(1, 0) * example.follows, (means * example.follows).roll(-1, 0)
    mixed = linear(torch.cat([means, before, after, *flat[example.segment_ends]], 1))
    return mixed.index_select(0, example.segment).view(active.shape)


class _MixSamples(torch.autograd.Function):
    """A residual layer over time. Left to autograd, its slices would cost more than its products."""

    @staticmethod
    def forward(context: Any, state: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, reach: int) -> Any:
        active, result, shift = state.relu().view(-1, WIDTH), state + bias, reach * state.shape[1]
        (own, before, after), flat = weight.T.split(WIDTH), result.view(-1, WIDTH)
        flat.addmm_(active, own)
        flat[shift:].addmm_(active[:-shift], before)
        flat[:-shift].addmm_(active[shift:], after)
        context.kept = active, weight, shift
        return result

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> Any:
        (active, weight, shift), flat = context.kept, slope.reshape(-1, WIDTH)
        own, before, after = weight.split(WIDTH, 1)
        inner = flat @ own
        inner[:-shift].addmm_(flat[shift:], before)
        inner[shift:].addmm_(flat[:-shift], after)
        slopes = [flat.T @ active, flat[shift:].T @ active[:-shift], flat[:-shift].T @ active[shift:]]
        inner = torch.ops.aten.threshold_backward(inner, active, 0).add_(flat)
        return inner.view(slope.shape), torch.cat(slopes, 1), flat.sum(0), None


class _MixBones(torch.autograd.Function):
    """A residual layer over a bone's relatives and the mean of the body."""

    @staticmethod
    def forward(context: Any, state: torch.Tensor, weight: Any, bias: Any, body: Any, relatives: Any) -> Any:
        active = state.relu()
        inputs, mean = (
            [active, *(torch.bmm(each.expand(len(state), -1, -1), active) for each in relatives)],
            active.mean(1),
        )
        result = state + (mean @ body.T + bias)[:, None]
        for values, part in zip(inputs, weight.T.split(WIDTH)):
            result.view(-1, WIDTH).addmm_(values.view(-1, WIDTH), part)
        context.kept = inputs, mean, weight, body, relatives
        return result

    @staticmethod
    def backward(context: Any, slope: torch.Tensor) -> Any:
        (inputs, mean, weight, body, relatives), slope = context.kept, slope.contiguous()
        (own, *others), summed = weight.split(WIDTH, 1), slope.sum(1)
        inner = (slope @ own).add_((summed @ body / slope.shape[1])[:, None])
        for each, part in zip(relatives, others):
            inner.baddbmm_(each.T.expand(len(slope), -1, -1), slope @ part)
        slopes = [slope.view(-1, WIDTH).T @ values.view(-1, WIDTH) for values in inputs]
        inner = torch.ops.aten.threshold_backward(inner, inputs[0], 0).add_(slope)
        return inner, torch.cat(slopes, 1), summed.sum(0), summed.T @ mean, None


def main() -> None:
    parser = arguments(__doc__, 14_000, ROOT / "finding" / "classifier.npz")
    DamagedTakes.add_arguments(parser)
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    takes, recent = DamagedTakes(options), deque[Example](maxlen=2500)
    trials = [Example.draw(takes) for _ in range(100)]
    network = Network(trials[0].values.shape[2])

    def cost(example: Example, odds: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(odds, example.labels, example.weights, reduction="sum") / 3e3

    def loss() -> torch.Tensor:
        recent.extend(fresh := [Example.draw(takes) for _ in range(FRESH)])
        again = [recent[index] for index in takes.random.integers(len(recent), size=REPEATED)]
        return torch.stack([cost(example, network(example)) for example in fresh + again]).mean()

    def report() -> str:
        save(network, options.output)
        odds = [network(each) for each in trials]
        flagged = torch.cat([(own[..., 0] > 0)[each.weights[..., 0] > 0] for own, each in zip(odds, trials)])
        wrong = torch.cat([(each.labels[..., 0] > 0)[each.weights[..., 0] > 0] for each in trials])
        found, false, mean = (
            flagged[wrong].float().mean(),
            flagged[~wrong].float().mean(),
            np.mean([*map(cost, trials, odds)]),
        )
        return f"unseen examples: {mean:.4f}, found {found:.3f}, false {false:.4f}"

    hidden = [each for name, each in network.named_parameters() if each.ndim == 2 and name != "last.weight"]
    others = [each for name, each in network.named_parameters() if each.ndim == 1 or name == "last.weight"]
    optimisers = [Muon(hidden, 2e-3, 0.03), torch.optim.AdamW(others, 2e-3, (0.9, 0.98), weight_decay=0, fused=True)]
    train(network, optimisers, loss, options.steps, report)


if __name__ == "__main__":
    main()

"""Train the fault classifier on good capture and good keyed clips, and write finding/classifier.npz."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import styles
import torch
from faults import Damage
from torch import nn
from torch.nn import functional

from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.finding.classifier import KIN, LAYERS
from bonesetter.finding.evidence import RATE, Evidence
from bonesetter.motion import Pose, Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.anatomy import Anatomy
from common import ROOT, arguments, read_takes, save, train

WIDTH = 48
FRESH, REPEATED = 2, 2  # examples in a step: making one costs about as much as learning from it
KEYED_CARE = 2.5  # how much more a false alarm counts in keyed animation


class Network(nn.Module):
    """As `classifier.classify`."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(features, WIDTH), nn.Linear(WIDTH, 3)
        self.layers = nn.ModuleList(nn.Linear(3 * WIDTH, WIDTH) for _ in LAYERS)
        mixing = [str(index) for index, reach in enumerate(LAYERS) if reach == KIN]
        self.body, self.habit = (
            nn.ModuleDict({key: nn.Linear(WIDTH, WIDTH, False) for key in mixing}) for _ in range(2)
        )
        nn.init.constant_(self.last.bias, -3.5)

    def forward(self, evidence: Evidence) -> torch.Tensor:
        state = self.first(torch.from_numpy(evidence.values).float())
        for index, (layer, reach) in enumerate(zip(self.layers, LAYERS)):
            live = state.relu()
            if reach == KIN:
                padded = functional.pad(live, (0, 0, 0, 0, 0, 1))
                before, after = (
                    padded.index_select(0, torch.from_numpy(kin % len(padded)))
                    for kin in (evidence.parents, evidence.heirs)
                )
                state = state + self.body[str(index)](live.mean(0)) + self.habit[str(index)](live.mean(1, keepdim=True))
            else:
                before, after = (_Shift.apply(live, shift) for shift in (reach, -reach))
            state = state + layer(torch.cat([live, before, after], 2))
        return self.last(state.relu()).swapaxes(0, 1)


class _Shift(torch.autograd.Function):
    """Along time, with zeros moving in. Slicing and padding cost twice as much to differentiate."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, values: torch.Tensor, shift: int) -> torch.Tensor:
        context.shift = shift
        moved = values.roll(shift, 1)
        moved[:, slice(shift) if shift > 0 else slice(shift, None)] = 0
        return moved

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, slope: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _Shift.apply(slope, -context.shift), None


@dataclass(frozen=True, eq=False)
class Example:
    evidence: Evidence
    labels: torch.Tensor  # (samples, bones, 3)
    weights: torch.Tensor


class Examples:
    def __init__(self, capture: list[Take], clips: list[Take], seed: int) -> None:
        self.capture, self.clips, self.random = capture, clips, np.random.default_rng(seed)

    def draw(self) -> Example:
        while (example := self._attempt()) is None:
            pass
        return example

    def _attempt(self) -> Example | None:
        random = self.random
        style = random.choice(["capture", "made", "clip"], p=[0.58, 0.18, 0.24] if self.clips else [0.7, 0.3, 0])
        take = self._stretch(style)
        anatomy, keyed = Anatomy.of(take.skeleton, take.local), style != "capture"
        if len(take) < 12 or not anatomy.turns.any():
            return None
        tracked = not keyed and random.random() < 0.12
        take = styles.as_another_creature(take, random, anatomy) if random.random() < 0.25 else take
        if style == "made" or (style == "clip" and random.random() < 0.15):
            take = styles.as_keyed(take, random, anatomy)
        elif style == "clip":
            take = styles.embellished(take, random, anatomy) if random.random() < 0.4 else take
        else:
            take = styles.as_captured(take, random, anatomy, tracked)
        damage = Damage(styles.cut_together(take, random) if random.random() < 0.03 else take, random, keyed, tracked)
        spacing = styles.between(random, 2, 20) if tracked else random.choice([18, 40, 40, 200])
        for _ in range(random.choice([0, 1, 1, 2, 3]) if keyed else min(random.poisson(len(take) / spacing), 60)):
            damage.add()
        if (evidence := Evidence.of(TakeAnalysis(damage.take), 1)) is None:
            return None
        labels = np.dstack([damage.wrong, damage.false_step])[:, evidence.bones]
        weights = damage.weight[:, evidence.bones, None] * np.where(labels, [1, 1, 3], KEYED_CARE if keyed else 1)
        evidence = replace(evidence, values=np.ascontiguousarray(evidence.values))
        return Example(evidence, torch.from_numpy(labels).float(), torch.from_numpy(weights).float())

    def _stretch(self, style: str) -> Take:
        """Part of a take, at about 30 samples a second, and often faster or slower."""
        random, takes = self.random, self.clips if style == "clip" else self.capture
        count = round(styles.between(random, *{"capture": (70, 600), "made": (15, 120), "clip": (40, 200)}[style]))
        odds = np.array([min(len(take), count) ** (0.3 if style == "clip" else 3) for take in takes], float)
        take = takes[random.choice(len(takes), p=odds / odds.sum())]
        pace = (
            take.rate
            / RATE
            * (random.choice([1, 1, 1, 1, 2]) if random.random() < 0.55 else styles.between(random, 0.45, 1.6))
        )
        count = min(count, int((len(take) - 1) / pace) + 1)
        start = random.integers(int(len(take) - (count - 1) * pace + 1e-6) or 1)
        take = styles.pruned(
            take.part(slice(start, start + int(count * pace) + 2)),
            random,
            random.integers(12, 30) if random.random() < 0.97 else random.integers(1, 8),
        )
        return styles.retimed(take, (np.arange(count) * pace)[:: -1 if random.random() < 0.15 else 1])


def prepared(take: Take, skipped: int) -> Take:
    """Without its first frames, and with no change of sign for a spline to cross."""
    take = take.part(slice(skipped, None))
    return replace(take, local=Pose(quat.continuous(take.local.rotations), take.local.positions))


def main() -> None:
    parser = arguments(__doc__, 7200, ROOT / "finding" / "classifier.npz")
    parser.add_argument("--clips", type=Path, help="a folder of BVH files of finished, keyed animation")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="PREFIX", help="clips not to train on")
    options = parser.parse_args()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)
    capture = [prepared(take, 3) for take in read_takes(options.capture) if len(take) > 30]  # many open on a rest pose
    clips = [prepared(take, 0) for take in read_takes(options.clips, tuple(options.leave_out))] if options.clips else []
    examples, recent = Examples(capture, clips, options.seed), deque[Example](maxlen=1500)
    trials = [examples.draw() for _ in range(100)]
    network = Network(trials[0].evidence.values.shape[2])

    def cost(example: Example) -> torch.Tensor:
        odds = network(example.evidence)
        return (
            functional.binary_cross_entropy_with_logits(odds, example.labels, example.weights, reduction="sum") / 3000
        )

    def loss() -> torch.Tensor:
        recent.extend(fresh := [examples.draw() for _ in range(FRESH)])
        again = [recent[index] for index in examples.random.integers(len(recent), size=REPEATED)]
        return torch.stack([cost(example) for example in fresh + again]).mean()

    def report() -> str:
        save(network, options.output)
        flagged = torch.cat([(network(each.evidence)[..., 0] > 0)[each.weights[..., 0] > 0] for each in trials])
        wrong = torch.cat([(each.labels[..., 0] > 0)[each.weights[..., 0] > 0] for each in trials])
        found, false = flagged[wrong].float().mean(), flagged[~wrong].float().mean()
        return f"unseen examples: {np.mean([cost(each) for each in trials]):.4f}, found {found:.3f}, false {false:.4f}"

    hidden = [each for name, each in network.named_parameters() if each.ndim == 2 and name != "last.weight"]
    others = [each for name, each in network.named_parameters() if each.ndim == 1 or name == "last.weight"]
    optimisers = [
        torch.optim.Muon(hidden, 2e-3, 0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 2e-3, (0.9, 0.98), weight_decay=0, fused=True),
    ]
    train(network, optimisers, loss, options.steps, report)


if __name__ == "__main__":
    main()

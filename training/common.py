"""What the training scripts share: the takes of a folder, the optimiser's schedule, and saving."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from bonesetter.formats.bvh import Bvh
from bonesetter.motion import Take
from bonesetter.motion.weights import packed

ROOT = Path(__file__).resolve().parents[1]


def arguments(description: str | None, steps: int, output: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("capture", type=Path, help="a folder of BVH files of good motion capture")
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="PREFIX", help="files not to train on, by name")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--output", type=Path, default=output)
    return parser


def read_takes(folder: Path, leave_out: Sequence[str] = ()) -> Iterator[Take]:
    for path in sorted(folder.rglob("*.bvh")):
        if not path.name.startswith(tuple(leave_out)):
            yield Bvh.read(path).take()


class Muon(torch.optim.Optimizer):
    """Momentum, with each matrix's step made orthogonal. PyTorch's own uses half precision, which a CPU lacks."""

    def __init__(self, matrices: list[torch.nn.Parameter], rate: float, decay: float) -> None:
        shapes = dict.fromkeys(matrix.shape for matrix in matrices)
        groups = [{"params": [matrix for matrix in matrices if matrix.shape == shape]} for shape in shapes]
        super().__init__(groups, {"lr": rate, "decay": decay, "momentum": 0.0})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            slopes = torch.stack([matrix.grad for matrix in group["params"]])
            group["momentum"] = 0.95 * group["momentum"] + slopes
            steps = slopes + 0.95 * group["momentum"]
            steps /= steps.norm(dim=(1, 2), keepdim=True) + 1e-12
            for _ in range(5):  # Newton-Schulz
                gram = steps @ steps.mT
                steps = 3.4445 * steps + (2.0315 * gram @ gram - 4.775 * gram) @ steps
            for matrix, step in zip(group["params"], steps * 0.2 * max(steps.shape[1:]) ** 0.5):
                matrix -= group["lr"] * (step + group["decay"] * matrix)


def train(
    network: torch.nn.Module,
    optimisers: list[torch.optim.Optimizer],
    loss: Callable[[], torch.Tensor],
    steps: int,
    report: Callable[[], str],
) -> None:
    """Train the network, with a short warm-up and a rate that falls to nothing over the second half."""
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 150, 1, 2 - 2 * step / steps))
        for optimiser in optimisers
    ]
    began, losses = time.monotonic(), []
    for step in range(1, steps + 1):
        network.zero_grad()
        (value := loss()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, schedule in zip(optimisers, schedules):
            optimiser.step()
            schedule.step()
        losses.append(value.item())
        if step % max(steps // 20, 1) == 0:
            network.eval()
            with torch.no_grad():
                print(f"{step} steps, {time.monotonic() - began:.0f} s: {np.mean(losses):.4f} {report()}", flush=True)
            network.train()
            losses.clear()


def save(network: torch.nn.Module, path: Path) -> None:
    """Write the weights, with each matrix as (inputs, outputs)."""
    weights = {name: values.numpy().T for name, values in network.state_dict().items()}
    np.savez_compressed(path, **packed(weights))

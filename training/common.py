"""What both training scripts need: the takes of a folder, the optimiser's schedule, and saving."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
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
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--output", type=Path, default=output)
    return parser


def read_takes(folder: Path, leave_out: tuple[str, ...] = ()) -> Iterator[Take]:
    for path in sorted(folder.rglob("*.bvh")):
        if not path.name.startswith(leave_out):
            yield Bvh.read(path).take()


def train(
    network: torch.nn.Module,
    optimisers: list[torch.optim.Optimizer],
    loss: Callable[[], torch.Tensor],
    steps: int,
    report: Callable[[], str],
) -> None:
    """With a short warm-up, and a rate that falls to nothing over the second half."""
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
    """Matrices are stored as (inputs, outputs)."""
    weights = {name: values.numpy().T for name, values in network.state_dict().items()}
    np.savez_compressed(path, **packed(weights))

"""The classifier's scores for a take, and a stretch of it on which some bones are suspect."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion.arrays import Array
from ..motion.series import runs
from .classifier import classify
from .features import Features, stride_of


@dataclass
class Span:
    start: int  # rows of the take, or samples
    stop: int
    bones: set[int]
    log_odds: float  # that it is a fault
    channels: tuple[int, ...] = (0, 1)  # which of `Scores.wrong` show it
    lone_step: bool = False  # the pose jumps here, and neither side can be blamed

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def overlap(self, other: Span) -> int:
        """Return the number of rows that both cover."""
        return max(min(self.stop, other.stop) - max(self.start, other.start), 0)

    def __len__(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True, eq=False)
class Scores:
    """Log odds for each sample and bone. Sample i is row i * stride."""

    wrong: Array  # (samples, bones, 2): that the bone's rotation is wrong, and that its position is
    false_step: Array  # (samples, bones): that its step from the sample before is false
    stride: int

    @classmethod
    def of(cls, analysis: TakeAnalysis) -> Scores:
        stride = stride_of(analysis)
        log_odds = np.full((-(-(len(analysis) - 1) // stride) + 1, len(analysis.skeleton), 3), -20, np.float32)
        if (features := Features.of(analysis, stride)) is not None:
            log_odds[:, features.bones] = classify(features)
        return cls(log_odds[..., :2], log_odds[..., 2], stride)


def bones_by_run(mask: Array) -> dict[tuple[int, int], set[int]]:
    """Return the (start, stop) of each run of a mask (frames, bones), with the bones that have just that run."""
    groups = defaultdict(set)
    for bone in np.flatnonzero(mask.any(0)).tolist():
        for rows in runs(mask[:, bone]):
            groups[rows].add(bone)
    return groups

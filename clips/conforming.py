"""Make a take fit to follow another: on its skeleton, at its rate and with its way up."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..analysis.take_analysis import TakeAnalysis
from ..motion import Take
from ..motion import quaternions as quat
from ..motion.arrays import norm
from ..retarget import retarget
from .heading import gapless_analysis
from .timing import resample

_SAME_LENGTH = 0.002  # body sizes by which a bone may differ, in one skeleton


def conformed(take: Take, like: Take) -> tuple[Take, list[str]]:
    """Return the take as `like` would have it, and a sentence for each thing that had to be done to it."""
    own, other, said = gapless_analysis(take), TakeAnalysis(like), []
    if not _has_same_bones(own, other):
        result = retarget(take, like)
        take = result.take
        said += ["The next take has another skeleton, so it was retargeted.", *result.warnings]
    elif _shows_up(own) and _shows_up(other) and own.up @ other.up < 0.5:
        take = take.transformed(quat.between(own.up, other.up), 1.0)
        said.append("The next take has another way up, so it was turned.")
    result_take = resample(take, like.rate)
    if len(result_take) != len(take):
        said.append(f"The next take was resampled from {take.rate:.4g} to {like.rate:.4g} frames a second.")
    return replace(result_take, skeleton=like.skeleton, rate=like.rate), said


def _shows_up(analysis: TakeAnalysis) -> bool:
    """Return whether a take's way up is sure enough to turn a take by."""
    return analysis.take.up is not None or bool(analysis.stance.legs)


def _has_same_bones(own: TakeAnalysis, other: TakeAnalysis) -> bool:
    """Return whether the bones have the same names, parents and offsets. Those that slide may differ."""
    if own.skeleton.names != other.skeleton.names or (own.skeleton.parents != other.skeleton.parents).any():
        return False
    placed = own.skeleton.lineage[:, [own.body.hub, other.body.hub]].any(1) | (own.skeleton.parents < 0)
    fixed = ~(placed | own.anatomy.moves | other.anatomy.moves)
    misses = norm(own.anatomy.usual.positions - other.anatomy.usual.positions)
    return bool(np.all(misses[fixed] < _SAME_LENGTH * other.size))

"""Remove jitter from rotations, with no lag.

Jitter fills the top of a curve's spectrum evenly, which gives its strength. Each bone's curves are taken along their
principal axes, and each gets the cutoff with the least expected error (Stein's estimate), so a knee keeps its swing and
loses its wobble. What the filter removes is put back wherever it stands far above the jitter: that is an impact.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from ..motion.series import moving_mean, runs
from ..motion.take import Patch, forward
from ..repair.study import Study
from .contacts import find_contacts
from .easing import changes, check_whole, faded
from .planting import contact_masks, stand, within

_IMPACT = 4.0  # times the usual power of what is removed
_CUTOFFS = np.geomspace(0.004, 1.0, 28)  # cycles per frame


def smooth(
    study: Study, bones: Sequence[int] | None = None, rows: slice | None = None, cutoff: float | None = None
) -> list[Patch]:
    """`cutoff` is in Hz; by default it is chosen from the take."""
    rows, skeleton = rows or slice(0, len(study)), study.skeleton
    if cutoff is not None and not cutoff > 0:
        raise BonesetterError(f"The cutoff must be above 0 Hz, not {cutoff:g}.")
    check_whole(study, rows)
    chosen = [bone for bone in (range(len(skeleton)) if bones is None else bones) if study.anatomy.turns[bone]]
    if len(study) < 8 or not chosen:
        return []
    per_frame = None if cutoff is None else cutoff / study.take.rate
    local = study.local.copy()
    for bone in chosen:
        local.rotations[:, bone] = _rotations(local.rotations[:, bone], per_frame)
    weight = np.zeros(len(study))
    weight[rows] = within(study, rows)
    local.rotations[:, chosen] = quat.slerp(
        study.local.rotations[:, chosen], local.rotations[:, chosen], weight[:, None]
    )
    return changes(study, _with_feet_kept(study, local, chosen, rows, per_frame), rows)


def filtered(curves: Array, cutoff: float | None) -> Array:
    """Curves (frames, channels) with their jitter removed. `cutoff` is in cycles per frame."""
    centre = curves.mean(0)
    axes = np.linalg.eigh(np.diff(curves, axis=0).T @ np.diff(curves, axis=0))[1]
    values = (curves - centre) @ axes
    # Mirrored at both ends, the curves repeat without a jump.
    spectrum = np.fft.rfft(np.vstack([values, values[::-1]]), axis=0)
    frequencies = np.fft.rfftfreq(2 * len(values))
    gains = 1 / (1 + (frequencies / (_CUTOFFS if cutoff is None else np.array([cutoff]))[:, None]) ** 4)
    power = np.abs(spectrum) ** 2
    jitter = np.median(power[frequencies > 0.33], 0) / 0.455  # the median of a squared normal value
    risk = (1 - gains) ** 2 @ power + 2 * np.outer(gains.sum(1), jitter)
    removed = values - np.fft.irfft(spectrum * gains[risk.argmin(0)].T, axis=0)[: len(values)]
    local_power = moving_mean(np.square(removed).sum(1), 1)
    impact = np.clip(1 - _IMPACT * np.median(local_power) / np.maximum(local_power, 1e-30), 0, 1)
    return (values - removed * (1 - moving_mean(impact, 1))[:, None]) @ axes.T + centre


def _rotations(track: Array, cutoff: float | None) -> Array:
    return unit(filtered(quat.continuous(track), cutoff))


def _with_feet_kept(study: Study, local: Pose, chosen: list[int], rows: slice, cutoff: float | None) -> Pose:
    """Smoothing each joint on its own lets a standing foot wander. It gets its own path back, or that smoothed."""
    world = forward(study.skeleton.parents, local)
    goal, ease = world.copy(), max(round(0.1 * study.rate), 1)
    smoothed = Study(replace(study.take, local=local))
    held = contact_masks(smoothed, find_contacts(smoothed))
    held = {limb: mask for limb, mask in held.items() if {limb.upper, limb.lower} <= set(chosen)}
    for limb, mask in held.items():
        path = study.world.positions[:, limb.end]
        steadied = filtered(path, cutoff)
        for start, stop in runs(mask):
            paths = (path[start:stop], steadied[start:stop], world.positions[start:stop, limb.end])
            steadied[start:stop] = min(paths, key=lambda one: norm(np.diff(one, axis=0)).sum())
        goal.positions[:, limb.end] += faded(steadied - world.positions[:, limb.end], mask, ease)
    return stand(study, local, world, goal, list(held), rows, lower_hips=False) if held else local.at(rows)

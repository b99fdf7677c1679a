"""Remove jitter from rotations and positions, with no lag.

Jitter is taken to be white, with the level that `motion.noise` measures. Each bone's curves are taken along their
principal axes, and each gets the cutoff with the least expected error (Stein's estimate), so a knee keeps its swing and
loses its wobble. What the filter removes is put back wherever it stands far above the jitter: that is an impact.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..analysis.contacts import contact_masks, find_contacts
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, unit
from ..motion.noise import noise_level
from ..motion.series import moving_mean, runs
from ..motion.take import Patch, forward
from ..posing.easing import check_whole, edge_fade, faded
from ..posing.loops import round_the_seam
from .planting import reach_with_legs

_IMPACT = 4.0  # times the usual power of what is removed
_CUTOFFS = np.geomspace(0.004, 1.0, 28)  # cycles per frame


def smooth(
    analysis: TakeAnalysis, bones: Sequence[int] | None = None, rows: slice | None = None, cutoff: float | None = None
) -> list[Patch]:
    """Return patches that low-pass filter the bones. `cutoff` is in Hz, and by default is chosen for each curve."""
    rows, skeleton = rows or slice(0, len(analysis)), analysis.skeleton
    if cutoff is not None and not cutoff > 0:
        raise BonesetterError(f"The cutoff must be above 0 Hz, not {cutoff:g}.")
    check_whole(analysis, rows)
    bones = range(len(skeleton)) if bones is None else bones
    chosen = [bone for bone in bones if analysis.anatomy.turns[bone]]
    moving = [bone for bone in bones if analysis.anatomy.moves[bone] and skeleton.can_move[bone]]
    if len(analysis) < 8 or not chosen + moving:
        return []
    per_frame = None if cutoff is None else cutoff / analysis.take.rate

    def smoothed(analysis: TakeAnalysis, _: Array, rows: slice) -> Pose:
        local, weight = analysis.local.copy(), np.zeros((len(analysis), 1))
        weight[rows, 0] = edge_fade(analysis, rows)
        for bone in chosen:
            local.rotations[:, bone] = _filtered_rotations(local.rotations[:, bone], per_frame)
        local.rotations[:, chosen] = quat.slerp(analysis.local.rotations[:, chosen], local.rotations[:, chosen], weight)
        for bone in moving:
            # A line through the ends is left out, or a path that travels would be bent at them.
            path = local.positions[:, bone]
            line = np.linspace(path[0], path[-1], len(path))
            path += (filtered(path - line, per_frame) + line - path) * weight
        return _with_feet_kept(analysis, local, chosen, rows, per_frame)

    return round_the_seam(analysis, rows, smoothed)


def filtered(curves: Array, cutoff: float | None) -> Array:
    """Return curves (frames, channels) without their jitter. `cutoff` is in cycles per frame, or None to choose it."""
    centre = curves.mean(0)
    axes = np.linalg.eigh(np.diff(curves, axis=0).T @ np.diff(curves, axis=0))[1]
    values = (curves - centre) @ axes
    # Mirrored at both ends, the curves repeat without a jump.
    spectrum = np.fft.rfft(np.vstack([values, values[::-1]]), axis=0)
    frequencies = np.fft.rfftfreq(2 * len(values))
    gains = 1 / (1 + (frequencies / (_CUTOFFS if cutoff is None else np.array([cutoff]))[:, None]) ** 4)
    power = np.abs(spectrum) ** 2
    deviations = noise_level(values[..., None]) / 0.6745  # the median size of a normal value
    jitter = 2 * len(values) * deviations**2  # its power at each frequency
    risk = (1 - gains) ** 2 @ power + 2 * np.outer(gains.sum(1), jitter)
    removed = values - np.fft.irfft(spectrum * gains[risk.argmin(0)].T, axis=0)[: len(values)]
    local_power = moving_mean(np.square(removed).sum(1), 1)
    impact = np.clip(1 - _IMPACT * np.median(local_power) / np.maximum(local_power, 1e-30), 0, 1)
    return (values - removed * (1 - moving_mean(impact, 1))[:, None]) @ axes.T + centre


def _filtered_rotations(track: Array, cutoff: float | None) -> Array:
    return unit(filtered(quat.continuous(track), cutoff))


def _with_feet_kept(analysis: TakeAnalysis, local: Pose, chosen: list[int], rows: slice, cutoff: float | None) -> Pose:
    """Return the smoothed poses (rows, bones) with each standing foot on the stillest of its three paths.

    Those are its path before smoothing, that path filtered, and the path that the smoothed joints give it, which
    wanders.
    """
    world = forward(analysis.skeleton.parents, local)
    goal, ease = world.copy(), max(round(0.1 * analysis.rate), 1)
    smoothed = TakeAnalysis(replace(analysis.take, local=local))
    held = contact_masks(smoothed, find_contacts(smoothed))
    held = {limb: mask for limb, mask in held.items() if {limb.upper, limb.lower} <= set(chosen)}
    for limb, mask in held.items():
        path = analysis.world.positions[:, limb.end]
        steadied = filtered(path, cutoff)
        for start, stop in runs(mask):
            paths = (path[start:stop], steadied[start:stop], world.positions[start:stop, limb.end])
            steadied[start:stop] = min(paths, key=lambda one: norm(np.diff(one, axis=0)).sum())
        goal.positions[:, limb.end] += faded(steadied - world.positions[:, limb.end], mask, ease)
    if not held:
        return local.at(rows)
    return reach_with_legs(analysis, local, world, goal, list(held), rows, lower_hips=False)

"""Whether a take jitters, how much, and in which bones."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.noise import FEWEST_SAMPLES, noise_level, stride_at, whiteness
from .take_analysis import TakeAnalysis

JITTERY = 0.0025  # body sizes: a take that jitters more is not studio capture
_WHITE = (0.55, 1.3)  # the usual whiteness of jitter. Real motion has less, and keys that are stepped have more
_CALM, _CALM_WHITE = 0.25, 0.45  # jitter is this white even in the calmest samples. Spikes, however many, are not
_ROUGH, _VISIBLE = 0.9, 0.0022  # body sizes: studio capture has white noise too, but less even in its roughest samples
_FAINTEST, _HIPS_SHARE = 2e-4, 1 / 3
_VISIBLE_TURN = np.radians(1.5)
_FEWEST_TO_JUDGE = 48  # samples: a shorter clip can be brisk all through


def jitter_of(analysis: TakeAnalysis, calmer: float = 0.5) -> float:
    """Return the joints' jitter against the hips, in body sizes, that a share `calmer` of the frames stay under."""
    joints = _joint_samples(analysis, analysis.body.bones)
    return float(noise_level(joints, True, calmer)) if len(joints) >= FEWEST_SAMPLES else 0.0


def body_trembles(analysis: TakeAnalysis) -> bool:
    """Return whether the trunk and the limbs jitter all through the take, as a tracker makes them."""
    if _is_short(analysis):
        return False
    bones = analysis.body.bones
    joints = _joint_samples(analysis, bones[~analysis.extremities[bones]])
    if not joints.size or not _is_white(joints, pooled=True):
        return False
    # A tracker sees each joint on its own, so however faint its noise is, the limbs have far more than the hips.
    hips = analysis.world.positions[:: stride_at(analysis.take.rate), [analysis.body.hub]] / analysis.size
    in_hips, in_limbs = noise_level(hips, True), noise_level(joints, True)
    # The less white the high pass is, the more of it is brisk motion. A studio's noise is in the hips too.
    visible = _VISIBLE * (1.5 if in_hips > in_limbs / 2 else 1)
    if noise_level(joints, True, _ROUGH) * whiteness(joints, True) ** 2 > visible:
        return True
    is_free = (np.ptp(hips, axis=0) > 1e-5).all()  # hips that were fixed along any axis have lost their noise
    return bool(is_free and in_limbs > _FAINTEST and in_hips < _HIPS_SHARE * in_limbs)


def trembling_bones(analysis: TakeAnalysis) -> list[int]:
    """Return every animated bone if the body trembles, and otherwise those that tremble alone, such as fingers."""
    anatomy = analysis.anatomy
    if _is_short(analysis):
        return []
    if body_trembles(analysis):
        return np.flatnonzero(anatomy.turns | anatomy.moves).tolist()
    bones = np.flatnonzero(anatomy.turns)
    # Doubled, a quaternion changes by as much as the bone turns in radians.
    turns = 2 * quat.continuous(analysis.local.rotations[:: stride_at(analysis.take.rate), bones])
    return bones[_is_white(turns) & (noise_level(turns, share=_CALM) > _VISIBLE_TURN)].tolist()


def _is_short(analysis: TakeAnalysis) -> bool:
    return len(analysis) < _FEWEST_TO_JUDGE * stride_at(analysis.take.rate)


def _is_white(curves: Array, pooled: bool = False) -> Array:
    """Return whether each track, or all of them if `pooled`, has white noise all through."""
    usual = whiteness(curves, pooled)
    return (usual > _WHITE[0]) & (usual < _WHITE[1]) & (whiteness(curves, pooled, _CALM) > _CALM_WHITE)


def _joint_samples(analysis: TakeAnalysis, bones: Array) -> Array:
    """Return the bones' heads (samples, bones, 3) relative to the hips, in body sizes."""
    heads = analysis.world.positions[:: stride_at(analysis.take.rate)]
    return (heads[:, bones] - heads[:, [analysis.body.hub]]) / analysis.size

"""Whether a take jitters, how much, and in which bones."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import Array
from ..motion.noise import FEWEST_SAMPLES, noise_level, stride_at, whiteness
from .take_analysis import TakeAnalysis

JITTERY = 0.0025  # body sizes: a take that jitters more is not studio capture
_WHITE = (0.55, 1.3)  # the whiteness of jitter. Real motion has less, and keys that are stepped have more
_CALM = 0.25  # of the samples: jitter shows even in these calmest ones, and spikes, however many, do not
_VISIBLE = 1.5e-4  # body sizes
_VISIBLE_TURN = np.radians(1.5)
_FEWEST_TO_JUDGE = 48  # samples: a shorter clip can be brisk all through


def jitter_of(analysis: TakeAnalysis, calmer: float = 0.5) -> float:
    """Return the joints' jitter against the hips, in body sizes, that a share `calmer` of the frames stay under."""
    joints = _joint_samples(analysis, analysis.body.bones)
    return float(noise_level(joints, True, calmer)) if len(joints) >= FEWEST_SAMPLES else 0.0


def body_trembles(analysis: TakeAnalysis) -> bool:
    """Return whether the trunk and the limbs jitter all through the take, as a tracker makes them."""
    bones = analysis.body.bones
    joints = _joint_samples(analysis, bones[~analysis.extremities[bones]])
    return bool(joints.size and _trembles(joints, _VISIBLE, pooled=True))


def trembling_bones(analysis: TakeAnalysis) -> list[int]:
    """Return every animated bone if the body trembles, and otherwise those that tremble alone, such as fingers."""
    anatomy = analysis.anatomy
    if body_trembles(analysis):
        return np.flatnonzero(anatomy.turns | anatomy.moves).tolist()
    bones = np.flatnonzero(anatomy.turns)
    rotations = quat.continuous(analysis.local.rotations[:: stride_at(analysis.take.rate), bones])
    return bones[_trembles(2 * rotations, _VISIBLE_TURN, pooled=False)].tolist()  # doubled, they change by radians


def _trembles(curves: Array, visible: float, pooled: bool) -> Array:
    """Return whether each track, or all of them if `pooled`, has white noise of more than a `visible` size."""
    if len(curves) < _FEWEST_TO_JUDGE:
        return np.zeros(() if pooled else curves.shape[1], bool)
    usual = whiteness(curves, pooled)
    calm = whiteness(curves, pooled, _CALM)
    return (np.minimum(usual, calm) > _WHITE[0]) & (usual < _WHITE[1]) & (noise_level(curves, pooled, _CALM) > visible)


def _joint_samples(analysis: TakeAnalysis, bones: Array) -> Array:
    """Return the bones' heads (samples, bones, 3) relative to the hips, in body sizes."""
    heads = analysis.world.positions[:: stride_at(analysis.take.rate)]
    return (heads[:, bones] - heads[:, [analysis.body.hub]]) / analysis.size

"""Stabilize a noisy tracker's points before the fit, with the filter that stabilizes a take."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...motion.arrays import Array, norm
from ...motion.denoising import PATH_STRENGTH, denoise_body, denoise_tracks
from ...motion.sampling import stride_for, to_frames, to_samples
from ...motion.series import bridged
from ..recording import Recording

_SIZE = 2.5  # a body's size, over its points' mean distance from their centre
_STRENGTH = 0.7  # raw points are noisier than a skeleton's joints, by what the fit then takes out itself


def with_unsure_points(recording: Recording) -> Recording:
    """Return the recording with the points that scored too low to count as seen. Weighted low, they still help."""
    if recording.unsure is None:
        return recording
    scores = recording.unsure[..., 3]
    points = np.where(scores[..., None] > 0, recording.unsure[..., :3], recording.points)
    return replace(recording, points=points, confidence=np.where(scores > 0, scores, recording.confidence))


def stabilized(points: Array, weights: Array, rate: float) -> tuple[Array, Array]:
    """Return the points (frames, points, 3) denoised and without gaps, and their weights (frames, points) for the fit.

    A point that is never seen stays NaN.
    """
    weights = weights * np.isfinite(points).all(-1)
    seen = weights.any(0)
    stride = stride_for(rate, len(points))
    samples, scores = to_samples(bridged(points[:, seen]), stride), to_samples(weights[:, seen] ** 2, stride)
    centre = samples.mean(1, keepdims=True)
    size = _SIZE * float(norm(samples - centre).mean()) or 1.0
    pose, _ = denoise_body((samples - centre) / size, _STRENGTH, scores)
    path = denoise_tracks(centre / size, PATH_STRENGTH)
    steady = np.full_like(points, np.nan)
    steady[:, seen] = to_frames((pose + path) * size, stride, len(points))
    return steady, np.ones_like(weights) * seen

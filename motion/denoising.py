"""The stabilizer's filter, for the joints of a take and for a tracker's points alike.

A plain filter has one width, so it either leaves the jitter or dulls a punch, and it eases into an outlier. Here a
smoothing spline is as stiff as the noise is large against the curve's own acceleration at that moment. Outliers get no
weight, so the spline bridges them. The weights depend on the result, so the spline is fitted a few times.

Curves are (samples, tracks, n), finite, in body sizes, and have about 30 samples a second (see `sampling`).
"""

from __future__ import annotations

import numpy as np

from .arrays import TINY, Array, norm
from .noise import FEWEST_SAMPLES, high_pass, mean_noise, noise_axes
from .series import moving_mean, ranked, widen
from .smoother import smoothest

PATH_STRENGTH = 0.4  # of the strength, for the body's path: it has less slow error than a limb has
_REFITS = 3
_NEARBY = 8  # samples on each side over which noise, speed and acceleration are averaged
_SLOW_ERROR, _MOST_SLOW_ERROR = 17.0, 0.05  # a tracker also has errors that last: this times its noise, up to a limit
_STIFFNESS, _MOST_STIFFNESS = 0.2, 2000.0  # the stiffness is about this times the slow error over the acceleration
_DRAG, _MOST_DRAG = 0.26, 45.0  # the drag grows with this times the slow error over the speed
_POSE_PULL = 0.9  # the weight of the take's usual poses for a point at rest, against a sample's 1
_AT_REST = 0.12  # of the slow error: the speed at which that weight is halved
_LOCAL_POWER = 0.6  # a sample is trusted less by this power of the noise around it
_DEPTH_POWER = 2.5  # and less by this power of the noise's excess in depth, as slow errors are more one-sided still
_OUTLIER = 3.0  # times the noise: a sample this far from the curve has half the weight
_LEAST_OUTLIER = 0.01  # body sizes
_GROSS_REACH = 24  # samples: the longest stretch that can be a gross outlier
_GROSS_DISTANCE = 0.5  # body sizes from the running median, at the stretch's furthest
_GROSS_JUMP = 0.4  # of that distance: the change of speed in one sample that marks it as no real motion


def denoise_tracks(samples: Array, strength: float = 1.0, believed: Array | bool = True) -> Array:
    """Return the curves without noise and outliers. Each track is filtered alone, by its own noise.

    Samples on which `believed` (samples, tracks) is False are bridged.
    """
    if len(samples) < FEWEST_SAMPLES or not samples.size:
        return samples.copy()
    noise = strength * mean_noise(samples)
    trust = ~_gross_outliers(samples) & believed
    fitted = _first_fit(samples, trust, noise)
    for _ in range(_REFITS - 1):
        agreement, stiffness = _spline_weights(samples, fitted, noise)
        fitted = smoothest(samples, trust * agreement, stiffness)
    return fitted


def denoise_body(points: Array, strength: float = 1.0, scores: Array | float = 1.0) -> tuple[Array, Array]:
    """Return one body's points (samples, points, 3) without noise, and a mask (samples, points) of those believed.

    The points are relative to the body's centre, and `scores` (samples, points) weighs them. They share one level of
    noise, and are drawn a little towards the poses that the rest of the take shows.
    """
    if len(points) < FEWEST_SAMPLES:
        return points.copy(), np.ones(points.shape[:2], bool)
    axes, excess = noise_axes(points)
    samples = points @ axes
    sizes = norm(high_pass(samples))
    noise = strength * float(mean_noise(samples, pooled=True))
    believed = ~_gross_outliers(samples, one_body=True)
    local_noise = (1 + 2 * moving_mean(sizes, _NEARBY) / (sizes.mean() + TINY)) / 3
    trust = believed * scores / local_noise**_LOCAL_POWER

    fitted, slow_error = _first_fit(samples, trust, noise), float(_slow_error(noise))
    for _ in range(_REFITS):
        agreement, stiffness = _spline_weights(samples, fitted, noise)
        weights = (trust * agreement)[..., None] / excess**_DEPTH_POWER
        # Drag and the usual poses take out slow errors. They would dull real motion, so both fade with speed.
        speed = _activity(fitted, 1) / slow_error
        drag = np.minimum((_DRAG / speed) ** 1.6, _MOST_DRAG)
        usual, pull = _usual_poses(fitted, slow_error)
        pull = (pull * believed / (1 + (speed / _AT_REST) ** 2) + 1e-9)[..., None]
        fitted = smoothest((weights * samples + pull * usual) / (weights + pull), weights + pull, stiffness, drag)
    return fitted @ axes.T, believed


def _slow_error(noise: Array | float) -> Array:
    """Return the likely size of the errors that last too long for the estimate of noise to see them."""
    return np.minimum(_SLOW_ERROR * noise, _MOST_SLOW_ERROR)


def _first_fit(samples: Array, trust: Array, noise: Array | float) -> Array:
    """Return a first spline that ignores brief outliers, which a running median shows and a spline would follow."""
    median = _running_median(samples, 5)
    tolerance = np.maximum(_OUTLIER * noise, _LEAST_OUTLIER) + 4 * _activity(median, 1, 2)
    # Only a jolt leads to an outlier, so a smooth punch is believed however far it goes.
    jolted = widen(norm(high_pass(samples)) > 3 * noise, 5)
    agreement = 1 / (1 + jolted * (norm(samples - median) / tolerance) ** 4)
    return smoothest(samples, trust * agreement, np.minimum(1400 * noise, 9))


def _spline_weights(samples: Array, fitted: Array, noise: Array | float) -> tuple[Array, Array]:
    """Return each sample's weight under a Cauchy loss, and the spline's stiffness there. Both are (samples, tracks)."""
    acceleration = _activity(fitted, 2)
    tolerance = np.maximum(_OUTLIER * noise, _LEAST_OUTLIER) + acceleration
    agreement = 1 / (1 + (norm(samples - fitted) / tolerance) ** 2)
    return agreement, np.minimum(_STIFFNESS * np.hypot(_slow_error(noise), 3 * noise) / acceleration, _MOST_STIFFNESS)


def _usual_poses(points: Array, error: float) -> tuple[Array, Array]:
    """Return each pose without what is both rare in the take and small, and the weight (samples, points) to give that.

    This is a Wiener filter across the joints: a principal component of the poses is kept as far as its variance
    exceeds the square of `error`. A point that it would move by more than that makes a real gesture, and is let go.
    """
    poses = (points - points.mean(0)).reshape(len(points), -1)
    covariance = poses.T @ poses / (len(poses) * error**2)
    covariance[np.diag_indices_from(covariance)] += 1 + 1e-9 * np.trace(covariance)
    unusual = np.linalg.solve(covariance, poses.T).T.reshape(points.shape)
    return points - unusual, _POSE_PULL / (1 + (norm(unusual) / error) ** 2)


def _gross_outliers(samples: Array, one_body: bool = False) -> Array:
    """Return a mask (samples, tracks) of the stretches that lie far from those around them, and start or end in a jump.

    A kick or a flip goes as far, but takes several samples to get there. The tracks of `one_body` also fail together.
    """
    if len(samples) <= 2 * _GROSS_REACH:  # too few to show which stretch is the odd one
        return np.zeros(samples.shape[:2], bool)
    despiked = _running_median(samples, 2)
    accelerations = np.pad(norm(np.diff(despiked, 2, axis=0)), ((1, 1), (0, 0)))
    jumps = accelerations - _running_median(accelerations[..., None], 4)[..., 0]
    if max(jumps.max(), 2 * jumps.mean(1).max()) < _GROSS_JUMP * _GROSS_DISTANCE:  # this spares the slow median
        return np.zeros(jumps.shape, bool)
    distances = norm(despiked - _running_median(despiked, _GROSS_REACH, step=3))
    gross = _excursions(distances, jumps)
    if one_body:
        # A whole body changes speed less readily than a hand, so half the jump is enough.
        gross |= _excursions(distances.mean(1, keepdims=True), 2 * jumps.mean(1, keepdims=True))
        gross |= gross.mean(1, keepdims=True) > 0.4
    return widen(gross, 1)


def _excursions(distances: Array, jumps: Array) -> Array:
    """Return a mask (samples, tracks) of the runs of large distances that hold a jump of a like size."""
    far = distances.T > _GROSS_DISTANCE / 2
    # The runs of all tracks are numbered as one series, so that their maxima take a single call.
    begins = np.diff(far, prepend=~far[:, :1]).ravel()
    furthest = np.maximum.reduceat(distances.T.ravel(), np.flatnonzero(begins))
    sharpest = np.maximum.reduceat(jumps.T.ravel(), np.flatnonzero(begins))
    gross = (furthest > _GROSS_DISTANCE) & (sharpest > _GROSS_JUMP * furthest)
    return gross[np.cumsum(begins) - 1].reshape(far.shape).T


def _activity(curves: Array, order: int, radius: int = _NEARBY) -> Array:
    """Return the root mean square (samples, tracks) of the speed (order 1) or acceleration (2) around each sample."""
    sizes = np.pad(norm(np.diff(curves, order, axis=0)), ((1, order - 1), (0, 0)), "edge")
    return np.sqrt(np.abs(moving_mean(sizes**2, radius))) + 1e-9


def _running_median(curves: Array, radius: int, step: int = 1) -> Array:
    """Return the median of every `step`-th sample within `radius` of each sample."""
    padded = np.pad(curves.astype(np.float32), ((radius, radius), (0, 0), (0, 0)), "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * radius + 1, 0)
    return ranked(windows[..., ::step], 0.5, -1)

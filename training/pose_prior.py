"""Fit the pose prior to good capture, and write analysis/pose_prior.npz."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from bonesetter.analysis.pose_prior import component_log_densities, part_directions
from bonesetter.analysis.take_analysis import TakeAnalysis
from bonesetter.motion import Take
from bonesetter.motion.arrays import Array
from bonesetter.motion.weights import packed
from common import ROOT, arguments, read_takes

COMPONENTS = 20
BLUR = 0.09  # radians: rigs place their joints about this differently
SAMPLES = 20_000


def directions_in(take: Take) -> dict[str, Array]:
    """Return each part's directions (samples, n), ten times a second. A take of another creature has none."""
    analysis = TakeAnalysis(take.part(slice(3, None, max(round(take.rate / 10), 1))))
    if analysis.biped is None:
        return {}
    parts = part_directions(analysis.biped.points(analysis.world), analysis.stance.up)
    return {part: values.reshape(-1, values.shape[2]) for part, values in parts.items()}


def fit_mixture(directions: Array, random: Generator, iterations: int) -> dict[str, Array]:
    """Return a mixture fitted by expectation-maximisation, with a log density of 0 at the median sample."""
    samples = random.permutation(directions)[:SAMPLES]
    seeds = samples[:COMPONENTS]
    shares = np.eye(COMPONENTS)[:, np.square(samples[:, None] - seeds).sum(2).argmin(1)]
    for _ in range(iterations):
        counts = shares.sum(1) + 1e-6
        means = (shares @ samples / counts[:, None])[:, None]
        deviations = samples - means
        covariances = (deviations * shares[..., None]).swapaxes(1, 2) @ deviations / counts[:, None, None]
        variances, axes = np.linalg.eigh(covariances + BLUR**2 * np.eye(samples.shape[1]))
        # The root evens out the weights: most capture is of walking, and a rare pose is no less possible.
        whiteners, log_weights = axes / np.sqrt(variances)[:, None], (np.log(counts) - np.log(variances).sum(1)) / 2
        densities = component_log_densities(samples, means, whiteners, log_weights)
        shares = np.exp(densities - densities.max(0))
        shares /= shares.sum(0)
    return {"means": means, "whiteners": whiteners, "log_weights": log_weights - np.median(densities.max(0))}


def main() -> None:
    options = arguments(__doc__, 30, ROOT / "analysis" / "pose_prior.npz").parse_args()
    random, parts = np.random.default_rng(options.seed), defaultdict(list)
    for take in read_takes(options.capture, options.leave_out):
        for part, directions in directions_in(take).items():
            parts[part].append(directions)
    weights = {
        f"{part}.{name}": values.astype(np.float32)
        for part, directions in parts.items()
        for name, values in fit_mixture(np.concatenate(directions), random, options.steps).items()
    }
    np.savez_compressed(options.output, **packed(weights))


if __name__ == "__main__":
    main()

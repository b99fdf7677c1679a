"""How unlikely a biped's pose is for any person, whatever this take usually does.

Each leg, each arm and the trunk is described by a few directions in the body's own axes, so a rig's bone axes and
proportions do not matter. Their density is a mixture of Gaussians, which `training/pose_prior.py` fits.
"""

from __future__ import annotations

import numpy as np

from ..motion import Pose, roles
from ..motion.arrays import Array, cross, reject, unit
from ..motion.weights import load_weights

PARTS = ("leg", "leg", "arm", "arm", "trunk")  # the order of `pose_surprise`, left before right


def part_directions(points: Array, up: Array) -> dict[str, Array]:
    """Return each kind of part's directions (frames, sides, n), from a biped's points (frames, POINTS, 3).

    The right side is mirrored onto the left.
    """
    hips, shoulders = points[:, roles.HIPS], points[:, roles.SHOULDERS]
    spine = unit(shoulders.mean(1) - hips.mean(1))

    def axes(pair: Array) -> Array:
        left = unit(pair[:, 0] - pair[:, 1])
        along = unit(reject(spine, left))
        return np.stack([left, along, cross(left, along)], -1)

    def limb(joints: Array, frame: Array) -> Array:
        bones = unit(np.diff(joints.reshape(len(points), -1, 2, 3), axis=1)) @ frame[:, None]
        bones[:, :, 1, 0] *= -1
        return bones.swapaxes(1, 2).reshape(len(points), 2, -1)

    pelvis, chest = axes(hips), axes(shoulders)
    trunk = np.stack([chest[..., 0], np.broadcast_to(up, spine.shape)], 1) @ pelvis
    return {
        "leg": limb(points[:, : roles.TOES.stop], pelvis),
        "arm": limb(points[:, roles.SHOULDERS.start : roles.HEAD], chest),
        "trunk": trunk.reshape(len(points), 1, -1),
    }


def component_log_densities(directions: Array, means: Array, whiteners: Array, log_weights: Array) -> Array:
    """Return the log densities (components, samples) of directions (samples, n) under each weighted Gaussian."""
    deviations = (directions - means) @ whiteners
    return log_weights[:, None] - np.einsum("ksn,ksn->ks", deviations, deviations) / 2


def pose_surprise(biped: roles.Biped, world: Pose, up: Array) -> Array:
    """Return the negative log density (frames, PARTS) of each part. It is 0 for the median pose of good capture."""
    weights, surprises = load_weights(__package__, "pose_prior.npz"), []
    for part, directions in part_directions(biped.points(world), up).items():
        mixture = (weights[f"{part}.{name}"] for name in ("means", "whiteners", "log_weights"))
        densities = component_log_densities(directions.reshape(-1, directions.shape[2]).astype(np.float32), *mixture)
        surprises.append(-densities.max(0).reshape(directions.shape[:2]))
    return np.hstack(surprises)


def part_of_each_bone(biped: roles.Biped, lineage: Array) -> Array:
    """Return each bone's index into `PARTS` (bones,). A bone that is in no limb belongs to the trunk."""
    tops = lineage[biped.bones[np.r_[roles.HIPS, roles.SHOULDERS]]]
    return np.where(tops.any(0), tops.argmax(0), len(PARTS) - 1)

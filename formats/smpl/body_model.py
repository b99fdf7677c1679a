"""The rest joints of a body: a standard adult's, or exact ones from the user's own SMPL, SMPL-H or SMPL-X model."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import BonesetterError
from ...motion.arrays import Array
from ...motion.input_limits import MAX_FILE_BYTES, without_nonsense
from ..files import read_bytes
from ..text import naming, well_formed
from .containers import read_arrays
from .skeletons import JOINTS_BY_COUNT, adult

_KEYS = ("v_template", "shapedirs", "J_regressor")
_MAX_BETAS = 300  # SMPL-X keeps its expressions after these
# A model's origin, which the translation moves, lies in the chest: about this far above the pelvis, in metres.
_ORIGIN_HEIGHT, _SMPL_X_ORIGIN_HEIGHT = 0.23, 0.35


@dataclass(frozen=True, eq=False)
class BodyModel:
    names: tuple[str, ...]
    joints: Array  # (joints, 3), in metres, for the mean shape
    per_beta: Array  # (joints, 3, betas): how far each shape parameter moves them

    @classmethod
    def read(cls, path: Path) -> BodyModel:
        """Read a model's .npz or .pkl."""
        with naming(path):
            arrays = read_arrays(read_bytes(path, MAX_FILE_BYTES))
            if missing := [key for key in _KEYS if key not in arrays]:
                raise BonesetterError(f"This is not an SMPL body model: it has no {missing[0]}.")
            with well_formed("as a body model"):
                vertices, shapes, regressor = (without_nonsense(arrays[key].astype(float)) for key in _KEYS)
                joints = (regressor @ vertices).reshape(len(regressor), 3)
                per_beta = np.tensordot(regressor, shapes[:, :, :_MAX_BETAS], 1).reshape(len(joints), 3, -1)
            if len(joints) not in JOINTS_BY_COUNT or not np.isfinite(joints.sum() + per_beta.sum()):
                raise BonesetterError("This model does not have the 24, 52 or 55 joints of SMPL, SMPL-H or SMPL-X.")
        return cls(JOINTS_BY_COUNT[len(joints)], joints, per_beta)


def rest_offsets(names: tuple[str, ...], is_smpl_x: bool, model: BodyModel | None, betas: Array) -> Array:
    """Return each joint's offset (joints, 3) from its parent, and the pelvis's from the model's origin, in metres.

    A joint that the model lacks, such as a finger in plain SMPL, keeps the standard adult's offset.
    """
    parents, offsets = adult(names)
    offsets[0, 1] = -_SMPL_X_ORIGIN_HEIGHT if is_smpl_x else -_ORIGIN_HEIGHT
    if model is not None:
        used = min(len(betas), model.per_beta.shape[2])
        joints = dict(zip(model.names, model.joints + model.per_beta[..., :used] @ betas[:used]))
        for joint, name in enumerate(names):
            if name in joints:
                offsets[joint] = joints[name] - (joints[names[parents[joint]]] if joint else 0)
    return offsets

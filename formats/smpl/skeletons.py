"""The joints of the SMPL family and of Human3.6M, and an adult's T-pose for them.

The T-pose has Y up, faces +Z and has its left side at +X, with the palms down, as SMPL's does. Its proportions are this
project's own round figures for a person of about 1.70 m. Nothing here is taken from the SMPL models.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from ...keypoints.recording import SMPL
from ...motion import Pose, Skeleton
from ...motion import quaternions as quat
from ...motion.arrays import Array

BODY = SMPL[:22]
FACE = ("jaw", "left_eye_smplhf", "right_eye_smplhf")
LEFT_HAND, RIGHT_HAND = (
    tuple(f"{side}_{finger}{joint}" for finger in ("index", "middle", "pinky", "ring", "thumb") for joint in (1, 2, 3))
    for side in ("left", "right")
)
SMPL_H = (*BODY, *LEFT_HAND, *RIGHT_HAND)
SMPL_X = (*BODY, *FACE, *LEFT_HAND, *RIGHT_HAND)
JOINTS_BY_COUNT = {len(names): names for names in (BODY, SMPL, SMPL_H, SMPL_X)}
HUMAN_36M = (
    *("pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle"),
    *("spine", "thorax", "neck", "head"),
    *("left_shoulder", "left_elbow", "left_wrist", "right_shoulder", "right_elbow", "right_wrist"),
)

# Each joint's parent, and its offset from there in centimetres. The right side mirrors the left.
JointTable = Mapping[str, tuple[str, tuple[float, float, float]]]
_ADULT: JointTable = {
    "pelvis": ("", (0, 0, 0)),
    "left_hip": ("pelvis", (8, -8, 0)),
    "left_knee": ("left_hip", (2, -39, 0)),
    "left_ankle": ("left_knee", (0, -40, -3)),
    "left_foot": ("left_ankle", (2, -5, 13)),
    "spine1": ("pelvis", (0, 11, -2)),
    "spine2": ("spine1", (0, 13, 0)),
    "spine3": ("spine2", (0, 7, 1)),
    "neck": ("spine3", (0, 20, -2)),
    "head": ("neck", (0, 10, 3)),
    "jaw": ("head", (0, -1, 2)),
    "left_eye_smplhf": ("head", (3, 5, 7)),
    "left_collar": ("spine3", (6, 11, -1)),
    "left_shoulder": ("left_collar", (11, 3, -1)),
    "left_elbow": ("left_shoulder", (27, 0, 0)),
    "left_wrist": ("left_elbow", (25, 0, 0)),
    "left_hand": ("left_wrist", (9, 0, 0)),
    **{
        f"left_{finger}{joint + 1}": (f"left_{finger}{joint}" if joint else "left_wrist", offset)
        for finger, offsets in {
            "index": ((9.5, 0, 2.5), (3.5, 0, 0), (2.5, 0, 0)),
            "middle": ((10, 0, 0), (3.5, 0, 0), (2.5, 0, 0)),
            "ring": ((9.5, 0, -2), (3, 0, 0), (2.5, 0, 0)),
            "pinky": ((8.5, -0.5, -4), (2, 0, -1), (2, 0, -1)),
            "thumb": ((3.5, -1.5, 2.5), (2, 0, 2.5), (2, -0.5, 1.5)),
        }.items()
        for joint, offset in enumerate(offsets)
    },
}
# Human3.6M's thorax is the base of the neck and its neck is near the nose, so the arms hang from its spine.
_ADULT_36M: JointTable = {
    **_ADULT,
    "left_hip": ("pelvis", (12, 0, 0)),
    "left_knee": ("left_hip", (0, -43, 0)),
    "left_ankle": ("left_knee", (0, -43, 0)),
    "spine": ("pelvis", (0, 23, 0)),
    "thorax": ("spine", (0, 25, 0)),
    "neck": ("thorax", (0, 9, 6)),
    "head": ("neck", (0, 11, -3)),
    "left_shoulder": ("spine", (15, 20, 0)),
}
# Where a bone ends, in centimetres, if no one child says so. Any other ends a little further on.
_TIPS = {
    "pelvis": (0, 10, 0),
    "spine3": (0, 18, 0),
    "spine": (0, 22, 0),
    "head": (0, 15, 0),
    "jaw": (0, -4, 7),
    "left_eye_smplhf": (0, 0, 2),
    "left_wrist": (9, 0, 0),
    "left_ankle": (0, -6, 14),
    "left_foot": (0, 0, 6),
}
_SOLE = 0.02  # metres under the lowest point of the bones


def adult(names: Sequence[str]) -> tuple[Array, Array]:
    """Return the joints' parents (joints,) and their offsets (joints, 3) from them, in metres."""
    table = _ADULT_36M if tuple(names) == HUMAN_36M else _ADULT
    parents, offsets = [], []
    for name in names:
        parent, offset = table[_left_twin(name)]
        parent = parent.replace("left_", "right_") if name.startswith("right_") else parent
        parents.append(names.index(parent) if parent else -1)
        offsets.append(_in_metres(name, offset))
    return np.array(parents), np.array(offsets)


def t_pose(names: Sequence[str], offsets: Array) -> Skeleton:
    """Return a skeleton with these offsets (joints, 3), in metres, whose rest pose stands on the floor."""
    parents = adult(names)[0]
    tips, heights = 0.8 * offsets, np.zeros(len(names))
    for joint, name in enumerate(names):
        children = np.flatnonzero(parents == joint)
        if len(children) == 1:
            tips[joint] = offsets[children[0]]
        elif name == "head" and "thorax" in names:  # Human3.6M's is already at the top
            tips[joint] = 0, 0.05, 0
        elif _left_twin(name) in _TIPS:
            tips[joint] = _in_metres(name, _TIPS[_left_twin(name)])
        heights[joint] = heights[parents[joint]] + offsets[joint, 1] if joint else 0
    offsets = offsets.copy()
    offsets[0] = 0, _SOLE - (heights + tips[:, 1]).min(), 0
    rest = Pose(quat.identity(len(names)), offsets)
    return Skeleton(tuple(names), parents, rest, tips, np.ones(len(names), bool), parents < 0)


def _left_twin(name: str) -> str:
    return name.replace("right_", "left_")


def _in_metres(name: str, centimetres: Sequence[float]) -> Array:
    """Return an offset that is given for the left side, on this joint's own side."""
    return np.array(centimetres) * [-0.01 if name.startswith("right_") else 0.01, 0.01, 0.01]

"""An FBX file's models as nodes, and its settings."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...motion import eulers
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.input_limits import HUGE, without_nonsense
from ..nodes.clock import Timebase
from ..nodes.tree import NO_PARENT_SCALE, ROTATION, SCALE, SCALE_BY_AXIS, TRANSLATION, WHOLE_SCALE, Node, rotation_of
from .element import Element

PROPERTIES = {TRANSLATION: "Lcl Translation", ROTATION: "Lcl Rotation", SCALE: "Lcl Scaling"}
_JOINTS = ("LimbNode", "Limb", "Root")
_ORDERS = ("XYZ", "XZY", "YZX", "YXZ", "ZXY", "ZYX", "XYZ")  # innermost first
_INHERITS = {0: SCALE_BY_AXIS, 1: WHOLE_SCALE, 2: NO_PARENT_SCALE}
_RATES = {0: 30, 1: 120, 2: 100, 3: 60, 4: 50, 5: 48, 6: 30, 7: 30, 10: 25, 11: 24, 12: 1000, 15: 96, 16: 72}
_NTSC_RATES = {8: 30, 9: 30, 13: 24, 17: 60, 18: 120}
_UNSTATED_RATE = 30.0
_TICKS, _NEWER_TICKS = 46_186_158_000, 141_120_000
Properties = dict[str, list[Any]]


def read_node(name: str, kind: str, properties: Properties) -> Node:
    """Return a model as a node, without its parent."""

    def vector(key: str, default: float = 0.0) -> Array:
        values = without_nonsense(np.array(properties.get(key, [default] * 3), float).reshape(3))
        return np.nan_to_num(values, nan=default)

    def turn(key: str) -> Array:
        return eulers.to_quaternions(np.radians(vector(key)[::-1]), (2, 1, 0)) if active else quat.IDENTITY

    active = properties.get("RotationActive", [0])[0] and not properties.get("RotationSpaceForLimitOnly", [0])[0]
    order = _ORDERS[properties.get("RotationOrder", [0])[0] if active else 0]
    values = {path: vector(key, float(path == SCALE)) for path, key in PROPERTIES.items()}
    return Node(
        name,
        values,
        is_joint=kind in _JOINTS,
        is_object=kind not in (*_JOINTS, "Null"),
        axes=tuple("XYZ".index(axis) for axis in reversed(order)),
        before=turn("PreRotation"),
        after=quat.inverse(turn("PostRotation")),
        shift=vector("RotationOffset") + vector("RotationPivot"),
        pivot_offset=vector("ScalingOffset") + vector("ScalingPivot") - vector("RotationPivot"),
        scale_pivot=vector("ScalingPivot"),
        inherits=_INHERITS.get(properties.get("InheritType", [1])[0], WHOLE_SCALE),
    )


def bound_rotations(objects: Element) -> dict[int, Array]:
    """Return each model's world rotation in the bind pose. Its own values are often only the pose that was showing."""
    poses = [pose for pose in objects.all("Pose") if pose.values[2:] == ["BindPose"]]
    matrices = {
        entry.find("Node").value(): np.nan_to_num(without_nonsense(np.array(matrix, float))).reshape(4, 4).T[:3, :3]
        for pose in poses
        for entry in pose.all("PoseNode")
        if (matrix := entry.find("Matrix").value()) is not None
    }
    return {model: rotation_of(matrix) for model, matrix in matrices.items() if np.linalg.det(matrix) > 0}


def read_timebase(root: Element, version: int) -> Timebase:
    settings, header = root.find("GlobalSettings").properties(), root.find("FBXHeaderExtension")
    mode, custom = settings.get("TimeMode", [0])[0], float(settings.get("CustomFrameRate", [0])[0])
    rate = _RATES.get(mode) or _NTSC_RATES.get(mode, 0) / 1.001 or (custom if 1e-3 < custom < 1e6 else _UNSTATED_RATE)
    newer = version >= 8000
    if header.find("FBXHeaderVersion").value(0) >= 1004:
        newer = header.find("OtherFlags", "TCDefinition").value(0 if newer else 127) != 127
    return Timebase(_NEWER_TICKS if newer else _TICKS, float(rate), 1.0)


def read_upright(root: Element) -> tuple[Array, float]:
    """Return the rotation to Y up, and the metres in one of the file's units."""
    settings = root.find("GlobalSettings").properties()
    up, front = (
        np.eye(3)[settings.get(f"{name}Axis", [axis])[0]] * np.sign(settings.get(f"{name}AxisSign", [1])[0])
        for name, axis in (("Up", 1), ("Front", 2))
    )
    axes, centimetres = np.array([np.cross(up, front), up, front]), float(settings.get("UnitScaleFactor", [1])[0])
    turn = quat.from_matrix(axes) if np.linalg.det(axes) > 0.5 else quat.IDENTITY
    return turn, centimetres / 100 if 0 < centimetres < HUGE else 0.01

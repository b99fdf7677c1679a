"""A fly's head and antennae, for any model whose template has their points. The angles are SeqIKPy's definitions."""

from __future__ import annotations

import numpy as np

from ...motion import quaternions as quat
from ...motion.arrays import Array, cross, dot, norm, reject
from ..models.model import Model
from ..typical import typical

POINTS = ("Neck", "L_Antenna_base", "R_Antenna_base", "L_Antenna_edge", "R_Antenna_edge")
_X, _Y = np.eye(3)[:2]
_STILL = 5e-5  # SeqIKPy's bound on the second difference; in any unit it amounts to 'not speeding outwards'


def indices(model: Model) -> list[int]:
    """Return the indices of `POINTS` in the model, or none if it lacks any or moves them with hinges of its own."""
    found = [model.names.index(name) for name in POINTS if name in model.names]
    return found if len(found) == len(POINTS) and model.fixed[found].all() else []


def moving(model: Model) -> Array:
    """Return a mask (points,) of the antennae, which no hinge moves and yet are not fixed."""
    return np.isin(np.arange(len(model.names)), indices(model)[1:])


def aligned(model: Model, points: Array, result: Array) -> Array:
    """Return `result`, with a fly's antennae from `points` moved and scaled onto the model's rest pose."""
    if not (found := indices(model)):
        return result
    rest, wings = model.tree.rest, [model.names.index(name) for name in ("L_wing", "R_wing") if name in model.names]
    for base, tip in zip(found[1:3], found[3:]):
        tip_scale = norm(rest[tip] - rest[base]) / typical(norm(points[:, tip] - points[:, base]))
        origin, base_scale = typical(points[:, base]), tip_scale
        if len(wings) == 2:
            reach = norm(points[:, base] - points[:, wings].mean(1))
            if len(still := np.flatnonzero(np.diff(reach, 2) < _STILL)):
                origin = typical(points[still, base])
                base_scale = norm(rest[base] - rest[wings].mean(0)) / typical(reach[still])
        result[:, base] = rest[base] + (points[:, base] - origin) * base_scale
        result[:, tip] = rest[base] + (points[:, tip] - origin) * tip_scale
    return result


def angles(model: Model, points: Array) -> dict[str, Array]:
    """Return radians by name from aligned points (frames, model points, 3), or nothing if the head is never seen."""
    found = indices(model)
    if not found or not np.isfinite(points[:, found[1:3]]).all((1, 2)).any():
        return {}
    head = points[:, found].copy()
    head[:, 0] = model.tree.rest[found[0]]
    now, at_rest = _angles(head), _angles(model.tree.rest[None, found])
    return {name: _unwrapped(value - at_rest[name] * ("pitch" in name)) for name, value in now.items()}


def _angles(points: Array) -> dict[str, Array]:
    across, forward = points[:, 1] - points[:, 2], points[:, 1:3].mean(1) - points[:, 0]
    roll = np.arctan2(across[:, 2], across[:, 1])
    result = {"head_roll": roll, "head_pitch": np.arctan2(-forward[:, 2], forward[:, 0])}
    result["head_yaw"] = np.arctan2(-across[:, 0], across[:, 1])
    level = quat.exp(np.outer(-roll, _X))
    for side, base, tip in (("L", 1, 3), ("R", 2, 4)):
        antenna = quat.rotate(level, points[:, tip] - points[:, base])
        yaw = _signed_angle(antenna, quat.rotate(level, across), _X)
        result[f"antenna_yaw_{side}"] = yaw if side == "L" else np.pi - yaw
        result[f"antenna_pitch_{side}"] = _signed_angle(quat.rotate(level, points[:, 0] - points[:, base]), antenna, _Y)
    return result


def _signed_angle(source: Array, target: Array, axis: Array) -> Array:
    """Return the signed angle from one vector to another about an axis."""
    return np.arctan2(dot(cross(source, target), axis), dot(reject(source, axis), reject(target, axis)))


def _unwrapped(values: Array) -> Array:
    values[np.isfinite(values)] = np.unwrap(values[np.isfinite(values)])
    return values

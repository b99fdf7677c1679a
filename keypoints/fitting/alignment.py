"""Bring tracked points and a template to the same orientation and size."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...errors import BonesetterError
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import TINY, Array, norm, unit
from ...motion.series import nearest_valid
from ...motion.take import lineage
from ..models.model import Model
from ..rigid import rigid_motion, spans_a_plane
from ..typical import typical
from . import fly_head

_SNAP_ANGLE = np.radians(30)  # a recording this close to the template's axes is taken to be calibrated to them
_TRAVELS = 0.35  # how far the body's points must wander, for their own spread, for the body to count as moving


@dataclass(frozen=True, eq=False)
class Aligned:
    model: Model  # with the subject's lengths, if it resizes
    points: Array  # (frames, model points, 3), in the template's space; NaN where unseen
    root: Pose | None  # (frames,): from the template's space to the world, if the body travels


def align(model: Model, points: Array) -> Aligned:
    """Return the points (frames, model points, 3) brought from the tracker's space into the template's."""
    seen = np.isfinite(points).all(-1).any(0)
    anchors = _anchors(model, points, seen)
    rest, root, size = model.tree.rest, None, _size_ratio(model, points, seen)
    if spans_a_plane(rest[anchors]):
        usual = typical(points[:, anchors])
        wander = np.nanpercentile(norm(points[:, anchors] - usual), 90, axis=0).mean()
        if model.travels or wander > _TRAVELS * norm(usual - usual.mean(0)).mean():
            points, root = _in_body_space(rest[anchors] * size, points, anchors)
        else:
            points = points @ _orientation(rest[anchors], usual)
    elif model.travels:
        raise BonesetterError("Too few points of the trunk are seen to tell where the body is: three are needed.")
    elif len(anchors):
        points, root = _relative_to_anchor(points, anchors[0], np.nansum(_lengths(model, points, seen)[1]) / seen.sum())
    if model.resizes:
        return _resized(model, points, seen, size, root)
    root = root and Pose(root.rotations, root.positions / size)
    return Aligned(model, fly_head.aligned(model, points, _scaled(model, points, seen, size)), root)


def _seen_ancestors(model: Model, seen: Array) -> Array:
    """Return each point's nearest ancestor that is ever seen, or -1."""
    above = model.tree.parents.copy()
    for point, parent in enumerate(above):
        above[point] = parent if parent < 0 or seen[parent] else above[parent]
    return above


def _lengths(model: Model, points: Array, seen: Array) -> tuple[Array, Array]:
    """Return each point's distance to its nearest seen ancestor in the template, and in the subject. NaN if none."""
    above = _seen_ancestors(model, seen)
    measured = np.where(seen & (above >= 0), typical(norm(points - points[:, above])), np.nan)
    return np.where(np.isfinite(measured), norm(model.tree.rest - model.tree.rest[above]), np.nan), measured


def _size_ratio(model: Model, points: Array, seen: Array) -> float:
    """Return the subject's size over the template's."""
    own, measured = (np.nansum(lengths) for lengths in _lengths(model, points, seen))
    return float(measured / own) if own > 0 and measured > 0 else 1.0


def _anchors(model: Model, points: Array, seen: Array) -> Array:
    """Return the points that place the body: those fixed to it and, if they lie in a line, the steadiest others."""
    anchors = np.flatnonzero(seen & model.fixed & ~fly_head.moving(model))
    others = np.flatnonzero(seen & ~model.fixed)
    if len(anchors) and model.travels:
        apart, above = norm(points[:, others] - points[:, anchors[:1]]), lineage(model.tree.parents)
        spread = np.nan_to_num(typical(np.abs(apart - typical(apart))) / (typical(apart) + TINY), nan=1)
        # A knee keeps its distance from the hip too, but lies on no trunk: the trunk is where most points hang.
        branches = np.argmax(above[:, others] & ~model.fixed[:, None], 0)
        limb = above[branches][:, seen].sum(1)
        for point in others[np.lexsort((spread, -limb))]:
            if not spans_a_plane(model.tree.rest[anchors]):
                anchors = np.append(anchors, point)
    return anchors


def _orientation(shape: Array, usual: Array) -> Array:
    """Return the rotation from a shape to the tracked points, snapped to the axes if it is nearly there."""
    turn = rigid_motion(shape, usual[None], np.ones(len(shape)))[0][0]
    square = np.round(turn * 0.5 / np.cos(np.pi / 4))
    upright = np.allclose(square @ square.T, np.eye(3)) and np.trace(square.T @ turn) > 1 + 2 * np.cos(_SNAP_ANGLE)
    return square if upright else turn


def _in_body_space(shape: Array, points: Array, anchors: Array) -> tuple[Array, Pose]:
    """Return the points in the moving body's space, and the body's pose, which holds wherever it is unseen."""
    visible = np.isfinite(points[:, anchors, 0])
    patterns, which = np.unique(visible, axis=0, return_inverse=True)
    placed = np.array([spans_a_plane(shape[pattern]) for pattern in patterns])[which.ravel()]
    if not placed.any():
        raise BonesetterError("Three points of the trunk are never seen together, so the body cannot be placed.")
    for _ in range(2):  # the subject's own shape keeps the body from jumping when a point drops out
        turns, shifts = (
            part[nearest_valid(placed)] for part in rigid_motion(shape, points[:, anchors], np.ones(len(shape)))
        )
        local = np.where(placed[:, None, None], (points - shifts[:, None]) @ turns, np.nan)
        shape = np.where(np.isfinite(own := typical(local[:, anchors])), own, shape)
    return local, Pose(quat.continuous(quat.from_matrix(turns)), shifts)


def _relative_to_anchor(points: Array, anchor: int, segment: float) -> tuple[Array, Pose | None]:
    """Return the points relative to one anchor, and its path if it travels. One point shows no rotation."""
    path = points[nearest_valid(np.isfinite(points[:, anchor, 0])), anchor]
    shifts = path - typical(path)
    if not np.percentile(norm(shifts), 90) > _TRAVELS * segment:
        return points, None
    return points - shifts[:, None], Pose(quat.identity(len(shifts)), shifts)


def _scaled(model: Model, points: Array, seen: Array, size: float) -> Array:
    """Return the points with each chain scaled to the template about its first point.

    A chain that starts on the body is pinned to the template there.
    """
    above, rest = _seen_ancestors(model, seen), model.tree.rest
    own, measured = _lengths(model, points, seen)
    usual = typical(points)
    pinned = seen & model.fixed
    shift = (rest[pinned] - usual[pinned] / size).mean(0) if pinned.any() else np.zeros(3)
    aligned = np.where(pinned[:, None], rest, points / size + shift)
    for first in np.flatnonzero(seen & ~model.fixed & (above >= 0)):
        base = above[first]
        if not pinned[base] and above[base] >= 0 and np.sum(seen & (above == base)) == 1:
            continue  # in the middle of a chain
        chain = [first]
        while len(below := np.flatnonzero(seen & (above == chain[-1]))) == 1:
            chain.append(below[0])
        # The last segment of a long chain, such as a tarsus, bends, so its measured length says little.
        rigid = chain[:-1] if len(chain) > 3 else chain
        total = np.nansum(measured[rigid])
        origin = usual[base] if pinned[base] else points[:, base, None]
        aligned[:, chain] = aligned[:, base, None] + (points[:, chain] - origin) * (
            np.nansum(own[rigid]) / total if total else 1 / size
        )
    return aligned


def _resized(model: Model, points: Array, seen: Array, size: float, root: Pose | None) -> Aligned:
    """Return the alignment with the subject's lengths in the template. Unseen parts get the overall size."""
    above, old, usual = _seen_ancestors(model, seen), model.tree.rest, typical(points)
    own, measured = _lengths(model, points, seen)
    rest = old * size
    for point, parent in enumerate(model.tree.parents):
        if model.fixed[point] and np.isfinite(usual[point]).all():
            rest[point] = usual[point]
        elif own[point] > 0:
            rest[point] = rest[above[point]] + unit(old[point] - old[above[point]]) * measured[point]
        elif parent >= 0:
            rest[point] = rest[parent] + (old[point] - old[parent]) * size
    rest[0] = rest[model.tree.parents == 0].mean(0)
    return Aligned(replace(model, tree=replace(model.tree, rest=rest)), points, root)

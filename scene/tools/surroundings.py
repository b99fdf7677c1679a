"""What the scene adds to a take: the floor that the user picked, the skin on the bones, and an unkeyed pose."""

from __future__ import annotations

from typing import Any

import bpy
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from ...errors import BonesetterError
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.take import Surface
from ..armature.rest import Rest, decompose
from ..fcurves import channels
from ..fcurves.animation import check_armature, scene_of
from ..fcurves.pose_values import pose_restorer

_STEP = 0.4  # body sizes: a surface that is further above a point than this is a ceiling to it
_POSED = 2e-3  # radians
_MOST_VERTICES = 20_000  # of one mesh, that are enough to size a body by


def surface_of(floor: Any) -> Surface:
    """Return the floor that an object gives: its mesh as it shows now, or else the endless plane of its X and Y."""
    if getattr(floor, "matrix_world", None) is None:
        raise BonesetterError(f"The floor is an object, not {floor!r}.")
    matrix = np.array(floor.matrix_world)
    if floor.type != "MESH":
        normal = np.cross(matrix[:3, 0], matrix[:3, 1])

        def plane(points: Array, up: Array, size: float) -> Array:
            if abs(normal @ up) < 0.3 * np.linalg.norm(normal):
                raise BonesetterError(f"The floor {floor.name!r} stands on its edge: turn its Z axis up.")
            return points @ up + (matrix[:3, 3] - points) @ normal / (normal @ up)

        return plane
    mesh = floor.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    corners = _vertices(mesh) @ matrix[:3, :3].T + matrix[:3, 3]
    make: Any = BVHTree.FromPolygons
    tree = make(corners.tolist(), [face.vertices[:] for face in mesh.polygons])

    def heights(points: Array, up: Array, size: float) -> Array:
        starts, down = points + _STEP * size * up, Vector((-up).tolist())
        drops = [tree.ray_cast(start, down)[3] for start in starts.reshape(-1, 3).tolist()]
        return starts @ up - np.reshape([np.inf if drop is None else drop for drop in drops], points.shape[:-1])

    return heights


def skin_points(armature: Any) -> dict[str, Array]:
    """Return, by bone name, the vertices (points, 3) that it has the greatest weight in, in the armature at rest."""
    points: dict[str, list[Array]] = {}
    for obj in (obj for obj in bpy.data.objects if obj.type == "MESH" and obj.find_armature() == armature):
        matrix = np.array(armature.matrix_world.inverted_safe() @ obj.matrix_world)
        places = _vertices(obj.data) @ matrix[:3, :3].T + matrix[:3, 3]
        names = {group.index: group.name for group in obj.vertex_groups if group.name in armature.data.bones}
        for index in range(0, len(places), len(places) // _MOST_VERTICES + 1):
            weights = [(each.weight, each.group) for each in obj.data.vertices[index].groups if each.group in names]
            if weights:
                points.setdefault(names[max(weights)[1]], []).append(places[index])
    return {name: np.array(own) for name, own in points.items()}


def _vertices(mesh: Any) -> Array:
    places = np.empty((len(mesh.vertices), 3), np.float32)
    mesh.vertices.foreach_get("co", places.reshape(-1))
    return places.astype(float)


def skin_of(rig: Any) -> dict[int, Array]:
    """Return the mesh's points (points, 3) in the space of the body bone that carries them, in the take's units."""
    skeleton, bones = rig.take.skeleton, rig.armature.data.bones
    scale = np.cbrt(abs(np.linalg.det(np.array(rig.armature.matrix_world))))
    skin: dict[int, Array] = {}
    for name, points in skin_points(rig.armature).items():
        for bone in skeleton.indices(name)[-1:]:
            (turn, head), _ = decompose(np.array(bones[skeleton.names[bone]].matrix_local))
            skin[bone] = np.vstack([skin.get(bone, points[:0]), quat.unrotate(turn, points - head) * scale])
    return skin


def unkeyed_turns(armature: Any) -> dict[int, Array]:
    """Return, for each bone that is posed away from what plays on the current frame, the turn (4,) in its own axes."""
    check_armature(armature)
    scene, bones = scene_of(armature), [armature.pose.bones[name] for name in Rest(armature).names]

    def rotations() -> Array:
        values = (np.array([getattr(bone, channels.rotation_property(bone))[:]]) for bone in bones)
        return np.vstack([channels.to_quaternions(bone.rotation_mode, own) for bone, own in zip(bones, values)])

    posed, restore_pose = rotations(), pose_restorer(armature)
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
    played = rotations()
    restore_pose()
    turns = quat.relative(played, posed)
    return {bone: turns[bone] for bone in np.flatnonzero(quat.angle(played, posed) > _POSED).tolist()}

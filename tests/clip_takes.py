"""What the tests of the clip tools share."""

from dataclasses import replace

import bpy
import numpy as np
from takes import cut, walk, world

from bonesetter.motion import Pose
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import norm, perpendicular, unit

UP = np.array([0.0, 1.0, 0.0])


def joints(take):
    return world(take.skeleton.parents, take.local)[1]


def stroll(frames=120):
    """The start of the bundled walk, which goes round a bend."""
    return cut(walk(), slice(frames))


def reaching():
    """A body on still legs whose arms are held out in front, so that they seem to push it along the floor."""
    take = cut(walk(), np.zeros(60, int))
    take.local.rotations[:] = take.skeleton.rest.rotations
    swing, world = 0.3 + 0.25 * np.sin(np.arange(60) / 5), take.world()
    for side in "LR":
        upper, lower = take.skeleton.indices([f"UpperArm.{side}", f"Forearm.{side}"])
        way = unit(world.positions[0, lower] - world.positions[0, upper])
        take.local.rotations[:, upper] = quat.between(way, np.array([0.0, 0, 1]))
        take.local.rotations[:, lower] = quat.exp(np.outer(swing, perpendicular(way)))
    return replace(take, frames=np.arange(1.0, 61))


def elsewhere(take, angle=2.0, shift=(3.0, 0.0, -4.0)):
    take = cut(take, slice(None))
    moved = Pose(quat.exp(UP * angle), np.array(shift)).carry(take.local.at(slice(None), 0))
    take.local.rotations[:, 0], take.local.positions[:, 0] = moved
    return take


def rigid_miss(points, others):
    """How far two sets of points (..., 3) are from being one rigid motion apart."""
    a, b = (each.reshape(-1, 3) - each.reshape(-1, 3).mean(0) for each in (points, others))
    u, _, v = np.linalg.svd(a.T @ b)
    return norm(a @ (u * [1, 1, np.linalg.det(u @ v)]) @ v - b).max()


def seam(points):
    """How far paths (frames, joints, 3) are from looping: in pose, and in the change of speed over the seam."""
    before, after = points[-3:], points[:3]
    u, _, v = np.linalg.svd((after[0] - after[0].mean(0)).T @ (before[-1] - before[-1].mean(0)))
    after = (after - after[0].mean(0)) @ u @ v + before[-1].mean(0)
    return norm(after[0] - before[-1]).max(), norm(after[1] - 2 * before[-1] + before[-2]).max()


def skin(armature):
    """Give an armature a mesh with a small tetrahedron on each deform bone."""
    bones = [bone for bone in armature.data.bones if bone.use_deform]
    corners = 0.04 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    points = np.concatenate([np.array(bone.head_local + bone.tail_local) / 2 + corners for bone in bones])
    faces = np.array([[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]])
    mesh = bpy.data.objects.new("Body", bpy.data.meshes.new("Body"))
    mesh.data.from_pydata(points.tolist(), [], np.concatenate([faces + 4 * n for n in range(len(bones))]).tolist())
    for number, bone in enumerate(bones):
        mesh.vertex_groups.new(name=bone.name).add(range(4 * number, 4 * number + 4), 1, "REPLACE")
    mesh.modifiers.new("Skin", "ARMATURE").object = mesh.parent = armature
    bpy.context.collection.objects.link(mesh)
    return mesh


def imported(path, frames, rate=30):
    """Import a file afresh. Return its armature, and its meshes' points (frames, points, 3) from time 0 on."""
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = rate
    if path.suffix == ".fbx":
        bpy.ops.import_scene.fbx(filepath=str(path), anim_offset=0)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path), disable_bone_shape=True)
    armature = next(each for each in bpy.data.objects if each.type == "ARMATURE")
    return armature, skin_points(range(frames))


def skin_points(frames):
    meshes, shots = [each for each in bpy.context.scene.objects if each.name.startswith("Body")], []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        posed = [each.evaluated_get(bpy.context.evaluated_depsgraph_get()) for each in meshes if each.type == "MESH"]
        shots.append([each.matrix_world @ vertex.co for each in posed for vertex in each.data.vertices])
    return np.array(shots)


def cloud_miss(points, others):
    """The furthest that any of the points (frames, points, 3) is from the nearest other on its frame."""
    return max(np.linalg.norm(a[:, None] - b, axis=2).min(1).max() for a, b in zip(points, others, strict=True))

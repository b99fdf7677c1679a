"""An armature's rest pose and inheritance, and the maths between bone channels and a `Take`.

A take is rigid: rotations and head positions, in world units. Scale only stretches the offsets between heads.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, unit
from ...motion.input_limits import MAX_DEPTH, check_size


class Rest:
    """Arrays are per bone, parents first."""

    def __init__(self, armature: Any) -> None:
        check_size(1, len(armature.data.bones))
        bones = [bone for bone in armature.data.bones if bone.parent is None]
        level = bones
        for _ in range(MAX_DEPTH):
            if not (level := [child for bone in level for child in bone.children]):
                break
            bones = bones + level
        if level:
            raise BonesetterError(f"{armature.name!r} has a chain of over {MAX_DEPTH} bones, which is the limit.")
        self.names = tuple(bone.name for bone in bones)
        number = {name: index for index, name in enumerate(self.names)}
        self.parents = np.array([number[bone.parent.name] if bone.parent else -1 for bone in bones])
        self.pose_order = [armature.pose.bones.find(name) for name in self.names]
        self.lengths = np.array([bone.length for bone in bones])
        self.connected = np.array([bone.use_connect and bone.parent is not None for bone in bones])
        self.inherits_rotation = np.array([bone.use_inherit_rotation for bone in bones]) & (self.parents >= 0)
        self.inherits_scale = np.array([not bone.inherit_scale.startswith("NONE") for bone in bones])

        matrices = np.array([bone.matrix_local for bone in bones])
        self.in_armature = quat.from_matrix(matrices[:, :3, :3])
        above = np.where((self.parents >= 0)[:, None, None], matrices[self.parents], np.eye(4))
        relative = np.linalg.inv(above) @ matrices
        self.in_parent = Pose(quat.from_matrix(relative[:, :3, :3]), relative[:, :3, 3])
        local_location = np.array([bone.use_local_location for bone in bones])
        self.location_axes = np.where(local_location[:, None, None], relative[:, :3, :3], np.eye(3))

    def rotations(self, channels: list[Array], placement: Array) -> Array:
        """Return rotations (frames, bones, 4) in the parents' spaces, from each bone's channels (frames or 1, 4).

        `placement` (frames, 4) turns the object.
        """
        local = np.empty((len(channels), len(placement), 4)).swapaxes(0, 1)
        for bone, own in enumerate(channels):
            if self.inherits_rotation[bone]:
                turned = quat.multiply(self.in_parent.rotations[bone], own)
            else:
                world = quat.multiply(quat.multiply(placement, self.in_armature[bone]), own)
                turned = quat.relative(self.world_rotation(local, self.parents[bone]), world)
            local[:, bone] = unit(turned)  # single precision is not quite of length one, which IK would try to mend
        return local

    def channel_rotation(self, local: Array, bone: int, placement: Array) -> Array:
        """Return one bone's channel rotations (frames, 4). It is the inverse of `rotations`."""
        if self.inherits_rotation[bone]:
            return quat.relative(self.in_parent.rotations[bone], local[:, bone])
        return quat.relative(quat.multiply(placement, self.in_armature[bone]), self.world_rotation(local, bone))

    def world_rotation(self, local: Array, bone: int) -> Array:
        rotation = quat.identity(len(local))
        while bone >= 0:
            rotation, bone = quat.multiply(local[:, bone], rotation), self.parents[bone]
        return rotation

    def offset(self, locations: Array, bone: int) -> Array:
        """Return a bone's head in its parent's space, before any scale, from its channel locations (frames, 3)."""
        head = self.in_parent.positions[bone, None]
        return head if self.connected[bone] else head + locations @ self.location_axes[bone].T

    def channel_location(self, offsets: Array, bone: int) -> Array:
        return (offsets - self.in_parent.positions[bone]) @ self.location_axes[bone]

    def sizes(self, scales: Array) -> Array:
        """Return each bone's scale in the armature, from even channel scales (frames, bones)."""
        sizes = scales.copy()
        for bone in np.flatnonzero(self.inherits_scale & (self.parents >= 0)):
            sizes[:, bone] *= sizes[:, self.parents[bone]]
        return sizes


def decompose(matrices: Array) -> tuple[Pose, Array]:
    """Return matrices (..., 4, 4) as poses and scales (..., 3). A mirror comes out as three negative scales."""
    axes = np.swapaxes(matrices[..., :3, :3], -1, -2).astype(float)
    sign = np.where(np.linalg.det(np.nan_to_num(axes)) < 0, -1.0, 1.0)[..., None]
    rotations = quat.from_matrix(np.swapaxes(unit(axes) * sign[..., None], -1, -2))
    return Pose(rotations, matrices[..., :3, 3].astype(float)), np.linalg.norm(axes, axis=-1) * sign

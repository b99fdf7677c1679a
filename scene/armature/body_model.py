"""Any armature as a body model, and a fit of that model as its keys."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np

from ...keypoints import Dof, Fitted, Model
from ...keypoints.fitting.as_take import world_turns
from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.take import Patch
from ..fcurves import versions
from ..fcurves.animation import check_local, rate_of
from ..fcurves.stack import hold
from ..stored.journal import is_kept
from .building import fit_scene
from .reading import Rig
from .writing import write_patches

TAIL = " tail"  # after the name of a bone with no child, for the point at its end


def model_of(armature: Any, keypoint_map: Mapping[str, str]) -> Model:
    """Return a body model of the rest pose. Each bone turns about its X, Z and Y, within its IK locks and limits."""
    skeleton = Rig(armature, frames=np.zeros(1)).take.skeleton
    names, limits, rest = skeleton.names, skeleton.limits, skeleton.rest_in_world()
    assert limits is not None
    template = dict(zip(names, rest.positions.tolist()))
    parents = {name: names[parent] for name, parent in zip(names, skeleton.parents) if parent >= 0}
    for leaf in (bone for bone, below in enumerate(skeleton.children) if not below):
        template[names[leaf] + TAIL] = rest.at(leaf).carry(Pose(quat.IDENTITY, skeleton.tips[leaf])).positions.tolist()
        parents[names[leaf] + TAIL] = names[leaf]
    if unknown := [name for name in keypoint_map.values() if name not in template]:
        skeleton.indices(unknown)
    bounds = np.clip(np.stack([limits.lower, limits.upper], -1), -np.pi, np.pi)
    # The bones that carry all the others are the body, which is placed as a whole.
    mapped = [names.index(name.removesuffix(TAIL) if name not in names else name) for name in keypoint_map.values()]
    carrying = skeleton.lineage[:, mapped or slice(None)].all(1)
    if not any(len(skeleton.children[bone]) > 1 for bone in np.flatnonzero(carrying)):  # a lone limb has no body
        carrying[:] = False
    dofs = [
        Dof(
            f"{name}_{'xyz'[axis]}",
            name,
            quat.rotate(rest.rotations[bone], np.eye(3)[axis]).tolist(),
            bounds[bone, axis].tolist(),
        )
        for bone, name in enumerate(names)
        for axis in (0, 2, 1)
        if not (carrying[bone] or limits.locked[bone, axis])
    ]
    return Model.of(template, parents, dofs, aliases=keypoint_map, travels=bool(carrying.any()))


def key_armature(armature: Any, fitted: Fitted, first_frame: int, stand_up: bool) -> None:
    """Key a fit into a new action. The one that the armature had is kept in the file."""
    check_local(armature)
    data = armature.animation_data
    old, frames = data.action if data else None, first_frame + np.arange(len(fitted.points), dtype=float)
    versions.assign_action(armature, action := bpy.data.actions.new(f"{armature.name} Fitted"))
    try:
        rig = Rig(armature, frames=frames)
        skeleton, (turns, root) = rig.take.skeleton, world_turns(fitted, stand_up)
        rest, roots = skeleton.rest_in_world().at(None), skeleton.parents < 0
        world = quat.multiply(turns[:, [fitted.model.names.index(name) for name in skeleton.names]], rest.rotations)
        local = Pose(
            np.where(roots[:, None], world, quat.relative(world[:, skeleton.parents], world)), rig.take.local.positions
        )
        local.positions[:, roots] = root.at(slice(None), None).carry(rest.at(slice(None), roots)).positions
        whole = Patch(slice(0, len(frames)), local, list(range(len(skeleton))), np.flatnonzero(roots).tolist())
        with ExitStack() as undo:
            if is_kept(armature):  # a new action has no take for a layer to lie on
                hold(undo, armature.bonesetter, "on_layer", False)
            write_patches(rig, [whole], revertible=False)
    except BaseException:
        armature.animation_data.action = old
        bpy.data.actions.remove(action)
        raise
    if old is not None and old.library is None:
        old.use_fake_user = True
    fit_scene(fitted.rate or rate_of(bpy.context.scene), frames)

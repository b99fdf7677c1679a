"""Move a control rig as a whole: key its root control, and carry every control along with the hips."""

from __future__ import annotations

import numpy as np

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.series import runs, widen
from ..armature.evaluation import evaluate
from ..armature.keying import key_channels
from ..armature.rest import decompose
from ..fcurves.animation import live_constraints
from ..fcurves.edits import Edit
from ..rigs.reading import ControlRig

_CLOSE = 2e-4  # radians, or a share of the rig's extent
_PASSES = 4  # down the rig: the root, the controls that it carries, and those that follow both


def world_poses(rig: ControlRig, frames: Array) -> tuple[Pose, Array]:
    """Return all the bones' poses (frames, bones) in the world as Blender shows them, and their scales."""
    seen = evaluate(rig.armature, frames, [])
    return decompose(seen.placement[:, None] @ seen.poses[:, rig.rest.pose_order])


def carry(rig: ControlRig, edit: Edit, motion: Pose, root: int | None, root_path: Pose | None) -> None:
    """Give the controls a rigid `motion` (frames,) in the world, and the `root` control its own path.

    Driving the body alone would leave behind the controls that are switched off, and poles.
    """
    now, scales = world_poses(rig, rig.frames)
    goal = motion.at(slice(None), None).carry(now)
    if root is not None and root_path is not None:
        goal.rotations[:, root], goal.positions[:, root] = root_path
    shaped = any(bone.custom_shape for bone in rig.bones)
    controls = np.array([not live_constraints(bone) and bool(bone.custom_shape or not shaped) for bone in rig.bones])
    controls &= rig.body.depends[rig.body.bones].any(0)
    controls[root or 0] |= root is not None
    others = rig.body.depends & ~rig.body.depends.T
    extent = rig.extent * float(np.abs(scales).mean())
    for _ in range(_PASSES):
        turned = quat.angle(now.rotations, goal.rotations) > _CLOSE
        moved = norm(now.positions - goal.positions) > _CLOSE * extent
        waiting = controls & (turned | moved).any(0)
        # A control waits for those that carry it, as they may bring it to its place.
        ready = np.flatnonzero(waiting & ~(others & waiting).any(1)).tolist()
        if not ready:
            return
        for bone in ready:
            # Close Loop changes only the ends of a take, and the keys between them stay as they are.
            for start, stop in runs(widen(turned[:, bone] | moved[:, bone], 2)):
                rows = slice(start, stop)
                poses = now.at(rows, bone), goal.at(rows, bone)
                if moved[rows, bone].any() and not rig.rest.connected[bone]:
                    _move_control(rig, edit, bone, rows, *poses, scales[rows, bone].mean(1))
                if turned[rows, bone].any():
                    _turn_control(rig, edit, bone, rows, *poses)
        controls[ready] = False
        edit.refresh()
        now, scales = world_poses(rig, rig.frames)


def _move_control(rig: ControlRig, edit: Edit, bone: int, rows: slice, now: Pose, goal: Pose, scales: Array) -> None:
    """Key a control's location so that it gets from where it is `now` to its `goal`, both (rows,) in the world."""
    own = rig.channels_of(bone, rows)
    in_parent = quat.multiply(rig.rest.in_parent.rotations[bone], own.rotations)
    shift = quat.rotate(in_parent, quat.unrotate(now.rotations, goal.positions - now.positions))
    above = scales / np.mean(rig.bones[bone].scale)
    key_channels(rig, edit, bone, rows, own.positions + shift @ rig.rest.location_axes[bone] / above[:, None])


def _turn_control(rig: ControlRig, edit: Edit, bone: int, rows: slice, now: Pose, goal: Pose) -> None:
    turn = quat.relative(now.rotations, goal.rotations)
    key_channels(rig, edit, bone, rows, quat.multiply(rig.channels_of(bone, rows).rotations, turn))

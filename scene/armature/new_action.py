"""Key a whole take on an existing armature, as a new action. A control rig is keyed on its controls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...common.wording import listing, share_of_body
from ...errors import BonesetterError
from ...motion import Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import Patch
from ...retarget.shape import Shape
from ..fcurves import channels, versions
from ..fcurves.actions import actions_of
from ..fcurves.animation import Animation, bone_path, check_armature, check_local, live_constraints
from ..fcurves.edits import Edit
from ..fcurves.keys import LINEAR, read_times_and_values
from ..fcurves.pose_values import AT_REST, pose_restorer
from ..fcurves.stack import live_strips, replaces
from ..rigs.body import is_control_rig
from ..rigs.driving import drive
from ..rigs.reading import ControlRig
from ..rigs.unkeyed import UnkeyedRig
from .reading import Rig

_CONSTANT = 1e-6  # a channel that changes by less gets one key
_POSED = 0.01  # a channel that is further than this from rest was posed on purpose
_LARGE = 0.1  # of the body's size, from a bone's head to the furthest tip below it


@contextmanager
def new_action(armature: Any, name: str, keep: bool = True) -> Iterator[Any]:
    """Yield a new, empty action, with the armature at rest under it.

    The former action is kept in the file. It and the pose come back if the block raises, or if `keep` is false.
    """
    check_armature(armature)
    check_local(armature)
    data = armature.animation_data
    if data is not None and data.use_tweak_mode:
        raise BonesetterError(f"Leave NLA tweak mode on {armature.name!r} first.")
    if data is not None and Animation(armature).stack.layer is not None:
        raise BonesetterError(f"{armature.name!r} has a Bonesetter layer: merge or remove it first.")
    former = (data.action, versions.slot_of(data)) if data else (None, None)
    restore_pose, posed = pose_restorer(armature), _posed_channels(armature)
    action, finished = bpy.data.actions.new(name), False
    try:
        versions.assign_action(armature, action)
        uses_nla, armature.animation_data.use_nla = armature.animation_data.use_nla, False
        for bone, channel, _ in posed:
            setattr(bone, channel, AT_REST[channel])
        armature.update_tag(refresh={"DATA"})
        try:
            yield action
        finally:
            armature.animation_data.use_nla = uses_nla
        finished = keep
    finally:
        if not finished:
            versions.assign_action(armature, *former)
            bpy.data.actions.remove(action)
            if data is None:
                armature.animation_data_clear()
            restore_pose()
        armature.update_tag(refresh={"DATA", "TIME"})
        bpy.context.view_layer.update()
    if finished and former[0] is not None and former[0].library is None:
        former[0].use_fake_user = True


def _posed_channels(armature: Any) -> list[tuple[Any, str, bool]]:
    """Return each bone and channel that belongs to the animator's pose, and whether the present action keys it.

    The others are part of the rig: a locked one that is not keyed, and the bend that tells IK which way a limb folds.
    """
    keyed, bones, found = {path for path, _ in Animation(armature).curves}, armature.pose.bones, []
    solvers = {bone: each for bone in bones for each in live_constraints(bone) if each.type == "IK"}
    chains = {link for bone, ik in solvers.items() for link in bone.parent_recursive[: (ik.chain_count or 256) - 1]}
    for bone in bones:
        turns_freely = not all(bone.lock_rotation) and bone not in chains
        free = {"location": not all(bone.lock_location), "scale": not all(bone.lock_scale)}
        free |= {} if bone in solvers else {channels.rotation_property(bone): turns_freely}
        for channel, is_free in free.items():
            if (is_keyed := f"{bone_path(bone.name)}.{channel}" in keyed) or is_free:
                found.append((bone, channel, is_keyed))
    return found


def cautions_for_new_action(armature: Any) -> list[str]:
    """Return warnings of what a new action would replace, and of what would keep it from playing as it is keyed."""
    warnings, curves, data = [], Animation(armature).curves, armature.animation_data
    posed = [
        bone.name
        for bone, channel, is_keyed in _posed_channels(armature)
        if not (is_keyed or live_constraints(bone))
        if not np.allclose(getattr(bone, channel)[:], AT_REST[channel], atol=_POSED)
    ]
    if posed and not live_strips(data):
        warnings.append(f"The unkeyed pose of {listing(list(dict.fromkeys(posed)), 4)} was cleared.")
    if any(
        path in AT_REST and np.ptp(read_times_and_values(curve)[:, 1]) > _POSED
        for (path, _), curve in curves.items()
        if len(curve.keyframe_points)
    ):
        warnings.append(f"The former action moved {armature.name!r} as an object. It now stays where it is.")
    if data is not None and data.use_nla and any(track.is_solo for track in data.nla_tracks):
        warnings.append("An NLA track is solo, so the new action does not play.")
    elif data is not None and not replaces(data):
        warnings.append("The new action plays rightly only with its NLA blending at Replace, and an influence of 1.")
    return warnings


def resting_rig(armature: Any) -> Rig:
    """Return the armature on one frame, for its skeleton. Call this inside `new_action`."""
    frames = np.array([float(bpy.context.scene.frame_current)])
    if is_control_rig(armature):
        return ControlRig(armature, None, as_it_is=True, frames=frames)
    return Rig(armature, frames=frames, originals=[])


def key_take(resting: Rig, take: Take) -> list[str]:
    """Fill the new action with a take of the resting rig's skeleton, and return any warnings."""
    rest = take.skeleton.rest
    turned = (quat.angle(take.local.rotations, rest.rotations) > 1e-5).any(0)
    warnings = (
        _drive_controls(resting, take, turned) if isinstance(resting, ControlRig) else _key_bones(resting, take, turned)
    )
    _hold_the_rest(resting.armature, float(take.frames[0]))
    return warnings


def _key_bones(resting: Rig, take: Take, turned: Array) -> list[str]:
    armature, rest = resting.armature, take.skeleton.rest
    moved = (norm(take.local.positions - rest.positions) > 1e-6 * norm(take.skeleton.tips).max()).any(0)
    for bone in np.flatnonzero(turned | moved).tolist():
        owner, values = resting.bones[bone], resting.to_channels(take.local, slice(0, 1), bone)
        rotations = channels.from_quaternions(owner.rotation_mode, values.rotations, None, None)
        _add_curves(owner, channels.rotation_property(owner), take.frames, rotations)
        if moved[bone]:
            _add_curves(owner, "location", take.frames, values.positions)
    held = [bone.name for bone, keyed in zip(resting.bones, turned) if keyed and live_constraints(bone)]
    return [f"Constraints on {listing(held, 4)} of {armature.name!r} act on top of the new keys."] if held else []


def _add_curves(bone: Any, channel: str, frames: Array, values: Array) -> None:
    """Key a channel that has no curves yet. Only what differs from a new key's defaults is written, for speed."""
    data = bone.id_data.animation_data
    for index, column in enumerate(values.T):
        count = len(column) if np.ptp(column) > _CONSTANT else 1
        path = bone_path(bone.name) + ("" if channel.startswith("[") else ".") + channel
        curve = versions.new_curve(data.action, versions.slot_of(data), path, index, bone.name)
        points = curve.keyframe_points
        points.add(count)
        points.foreach_set("co", np.column_stack([frames[:count], column[:count]]).astype(np.float32).ravel())
        points.foreach_set("interpolation", np.full(count, LINEAR, np.int32))
        curve.update()


def _hold_the_rest(armature: Any, frame: float) -> None:
    """Give one key to each channel that another action of the armature animates, so that none of it shows through."""
    keyed = {path for path, _ in Animation(armature).curves}
    animated = {curve.data_path for action in actions_of(armature) for curve in versions.all_curves(action)}
    unkeyed = animated - keyed
    for bone in armature.pose.bones:
        for channel in ("location", channels.rotation_property(bone), "scale"):
            if f"{bone_path(bone.name)}.{channel}" in unkeyed:
                _add_curves(bone, channel, np.array([frame]), np.array([getattr(bone, channel)[:]]))
        for name, value in bone.items():  # such as a limb's switch between IK and FK
            channel = f'["{bpy.utils.escape_identifier(name)}"]'
            if isinstance(value, int | float) and bone_path(bone.name) + channel in unkeyed:
                _add_curves(bone, channel, np.array([frame]), np.array([[value]], float))


@contextmanager
def _skin_hidden(armature: Any) -> Iterator[None]:
    """Spare Blender bending the armature's meshes each time that it is evaluated, which is most of the work."""
    shown = [obj for obj in bpy.context.view_layer.objects if obj.type == "MESH" and not obj.hide_viewport]
    selected = {obj: obj.select_get() for obj in shown if obj.library is None and obj.find_armature() == armature}
    try:
        for obj in selected:
            obj.hide_viewport = True
        yield
    finally:
        for obj in selected:
            obj.hide_viewport = False
        bpy.context.view_layer.update()
        for obj, was_selected in selected.items():
            obj.select_set(was_selected)


def _drive_controls(resting: ControlRig, take: Take, turned: Array) -> list[str]:
    """Key a control rig so that it performs the take, and return a warning if it falls short."""
    # A rig may not let a large bone follow its parent, as with a head, so one that merely has to is posed too.
    skeleton = take.skeleton
    large = Shape(skeleton).reach > _LARGE * resting.extent * abs(np.cbrt(np.linalg.det(resting.matrices[0])))
    lone = np.bincount(skeleton.parents + 1, minlength=len(skeleton) + 1)[skeleton.parents + 1] == 1
    turned = turned | large | (lone & large[skeleton.parents])
    every = list(range(len(turned)))
    patch = Patch(slice(0, len(take)), take.local, every, every)
    with _skin_hidden(resting.armature):
        rig = UnkeyedRig(resting.armature, take.frames, turned)
        with Edit(rig.animation) as edit:
            misses = drive(rig, edit, patch)[1] * turned
    size = float(np.ptp(take.part(slice(0, 1)).world().positions[0], axis=0).max())
    if misses.max() < 0.03 * size:
        return []
    (name,) = rig.take.skeleton.display_names([int(misses.argmax())], float(take.frames[0]))
    return [f"The rig cannot reach the pose everywhere: {name} is off by up to {share_of_body(misses.max() / size)}."]

"""Read an armature's take for the clip tools, and store the take that one of them returns.

A new take may have other frames and a new root bone. So all curves are first cut or resampled to its frames, and then
only what still differs from it is keyed. That one way serves plain bones, control rigs and layers.
"""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.take_analysis import TakeAnalysis
from ...clips.heading import inverted
from ...clips.root_bones import with_root_axes_turned, with_root_bone
from ...errors import BonesetterError
from ...motion import Pose, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import FRAME_TOLERANCE, Patch, rows_changed
from ...polish.tool import Tool
from ...posing.easing import patches_where
from ..armature.reading import Rig
from ..armature.rest import decompose
from ..armature.writing import editing, write_patch
from ..fcurves.edits import Edit
from ..rigs.reading import ControlRig, open_rig
from ..stored import journal
from ..tools.notes import take_in_scene
from . import lists, retiming, undo
from .carrying import carry, world_poses
from .root_bone import add_root_bone, disconnect, remove_root_bone, rest_in_other_actions, root_control

_SAME = 2e-5  # radians or body sizes: Blender holds single precision
_SAME_ON_CONTROLS = 1e-3  # likewise: IK is no more exact than this
_REACHED = 0.03  # body sizes


def open_clip(armature: Any) -> tuple[Rig, Take]:
    """Return the rig as it shows, frame by frame, and its take. A control rig's root control is the first bone."""
    rig = open_rig(armature, span=(-np.inf, np.inf), shown=True, drivable=False)
    take = replace(take_in_scene(rig), skeleton=replace(rig.take.skeleton, controls=None))
    if not isinstance(rig, ControlRig) or (root := root_control(rig)) is None:
        return rig, take
    path = world_poses(rig, rig.frames)[0].at(slice(None), root)
    rest = _rest_in_world(rig, root)
    return rig, with_root_bone(take, rig.rest.names[root], np.flatnonzero(take.skeleton.parents < 0), rest, path)


def run_clip_tool(tool: Tool, armature: Any, span: tuple[float, float], keywords: dict[str, Any]) -> int:
    """Store what a tool of the table makes of the frames in `span`, and return the number of frames that changed."""
    rig, take = open_clip(armature)
    result = tool(take, **keywords, **({"rows": take.rows(*span)} if "rows" in tool.needs else {}))
    if not isinstance(result, Take):
        return store_clip(rig, take, take.patched(result), is_new_clip=False)
    if (changed := store_clip(rig, take, result)) and tool.swaps_sides and journal.is_kept(armature):
        _save_lists(armature)
        lists.mirror_lists(armature)
    return changed


def store_take(armature: Any, take: Take, rate: float | None = None) -> None:
    """Store, for good, a take that was made from the armature's as `open_rig` reads it at this `rate`."""
    rig = open_rig(armature, rate=rate, span=(-np.inf, np.inf), shown=True, drivable=False)
    has_new_root = len(take.skeleton) > len(rig.take.skeleton)
    if has_new_root and isinstance(rig, ControlRig) and (root := root_control(rig)) is not None:
        # The take's new root bone rests in the world's axes, and the rig has a root already.
        skeleton = replace(take.skeleton, names=(rig.rest.names[root], *take.skeleton.names[1:]))
        take = replace(take, skeleton=skeleton, local=with_root_axes_turned(take, _rest_in_world(rig, root).rotations))
    store_clip(rig, rig.take, take, revertible=False)


def store_clip(rig: Rig, old: Take, new: Take, revertible: bool = True, is_new_clip: bool = True) -> int:
    """Make the armature play a new take in place of the `old` one, and return the number of frames that changed.

    In a new clip the old keys mean something else, so no earlier repair of them can be reverted by itself.
    """
    armature, added = rig.armature, ""
    is_whole = len(new) == len(old) and np.abs(new.frames - old.frames).max() < FRAME_TOLERANCE
    is_resampled = not is_whole and abs(new.rate / old.rate - 1) > 1e-6
    takes_rate = (
        is_resampled and retiming.has_own_time(armature) and (not revertible or retiming.is_only_take(armature))
    )
    frames = round(new.frames[0]) + np.arange(len(new)) * 1.0 if takes_rate else new.frames
    changed = len(new)
    if is_whole and new.skeleton.names == old.skeleton.names:
        changed = rows_changed(_differences(old, new.local))
    if not changed:
        return 0
    if new.skeleton.names[0] not in armature.data.bones:
        children = [new.skeleton.names[child] for child in new.skeleton.children[0]]
        if isinstance(rig, ControlRig):
            children = [bone.name for bone in armature.data.bones if bone.parent is None]
        added = add_root_bone(armature, new.skeleton.names[0], children, float(norm(new.skeleton.tips[0])))
    elif not isinstance(rig, ControlRig) and (freed := new.skeleton.can_move & ~old.skeleton.can_move).any():
        disconnect(armature, [new.skeleton.names[bone] for bone in np.flatnonzero(freed)])
    try:
        with editing(rig, revertible=revertible) as edit:
            edit.replaces_curves = is_new_clip
            old_times, times = edit.animation.to_action(new.frames), edit.animation.to_action(frames)
            if is_resampled:
                retiming.resample_curves(edit, old_times, times)
            elif not is_whole:
                retiming.cut_curves(edit, times)
            if not is_whole:
                retiming.lengthen_strips(edit.animation, times[-1])
            edit.refresh()
            _key_take(edit, replace(new, frames=frames))
    except BaseException:
        if added:
            remove_root_bone(armature, added)
        raise
    if added:
        rest_in_other_actions(armature, added)
    with undo.noting_timing(armature) if revertible else nullcontext():
        if is_resampled:
            _set_rate(rig, new.rate, takes_rate)
        if not is_whole:
            retiming.fit_scene_to(armature, frames)
    if revertible and added:
        undo.remember(armature, root=added)
    if revertible and is_resampled:
        undo.remember(armature, key_rate=0 if takes_rate else new.rate)
    if not is_whole and journal.is_kept(armature):
        if revertible:
            _save_lists(armature)
        lists.move_lists(armature, new.frames, frames)
        armature.bonesetter.clip.loops.clear()
    return changed


def _save_lists(armature: Any) -> None:
    """Keep the lists for Revert All, as they were before the first tool that moves them."""
    undo.remember(armature, lists=undo.remembered(armature, "lists") or lists.saved_lists(armature))


def _rest_in_world(rig: ControlRig, bone: int) -> Pose:
    return decompose(rig.matrices[len(rig.frames) // 2] @ np.array(rig.bones[bone].bone.matrix_local))[0]


def _key_take(edit: Edit, take: Take) -> None:
    """Key what differs between the armature and a take with bones of the same names."""
    rig, same = _reopened(edit, take.frames, drivable=False), _SAME
    if isinstance(rig, ControlRig):
        root = root_control(rig)
        has_path = root is not None and take.skeleton.names[0] == rig.rest.names[root]
        world, hips = take.world(), take.skeleton.names.index(rig.take.skeleton.names[0])
        motion = world.at(slice(None), hips).carry(inverted(rig.take.local.at(slice(None), 0)))
        carry(rig, edit, motion, root, world.at(slice(None), 0) if has_path else None)
        rig, same = _reopened(edit, take.frames, drivable=False), _SAME_ON_CONTROLS
    patches = _differences(rig.take, _on_skeleton_of(rig.take, take), same)
    if patches and isinstance(rig, ControlRig):
        rig = _reopened(edit, take.frames, drivable=True)
    miss = max((write_patch(rig, edit, patch).miss for patch in patches), default=0.0)
    if miss and miss > _REACHED * (size := TakeAnalysis(take).size):
        raise BonesetterError(f"The rig's controls miss the new poses by {miss / size:.0%} of the body's size.")


def _reopened(edit: Edit, frames: Array, drivable: bool) -> Rig:
    rig = open_rig(edit.animation.owner, frames=frames, shown=True, drivable=drivable)
    rig.animation = edit.animation
    return rig


def _on_skeleton_of(present: Take, take: Take) -> Pose:
    """Return the take's poses as local ones (frames, bones) for another take's bones, which it has by name."""
    numbers = {name: bone for bone, name in enumerate(take.skeleton.names)}
    bones = [numbers[name] for name in present.skeleton.names]
    local, roots = take.local.at(slice(None), bones), present.skeleton.parents < 0
    local.rotations[:, roots], local.positions[:, roots] = take.world().at(slice(None), np.array(bones)[roots])
    return local


def _differences(take: Take, local: Pose, same: float = _SAME) -> list[Patch]:
    """Return a patch for each stretch in which the poses (frames, bones) are not the take's."""
    turned = quat.angle(take.local.rotations, local.rotations) > same
    moved = (norm(take.local.positions - local.positions) > same * take.skeleton.rough_size) & take.skeleton.can_move
    return patches_where(local, turned, moved)


def _set_rate(rig: Rig, rate: float, of_scene: bool) -> None:
    """Give the scene the keys' new rate or, if it cannot take that, correct any Capture Rate."""
    render = rig.scene.render
    if of_scene:
        render.fps = round(rate)
        render.fps_base = render.fps / rate
    if journal.is_kept(rig.armature) and rig.armature.bonesetter.rate:
        rig.armature.bonesetter.rate = 0 if of_scene else rate

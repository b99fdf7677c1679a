"""A live Blender IK rig on one limb, which starts out matching the capture and ends as plain keys.

Blender turns the chain until one axis of its top bone, set by the pole angle, faces the pole. The pole is keyed on that
very axis on every frame, so no pole angle needs tuning and nothing pops.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import BonesetterError
from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, norm, reject, transform, unit
from ..motion.take import Patch
from ..posing.easing import check_whole
from ..posing.loops import still_looping
from .armature.evaluation import evaluate
from .armature.reading import Rig
from .armature.rest import decompose
from .armature.writing import write_patches
from .fcurves.animation import OWN_CONSTRAINT, Animation, NeedsBaking
from .fcurves.edits import Edit
from .stored.records import VERSION, record_of
from .tools import targets
from .tools.empties import animated_empty, remove_empty

__all__ = ["apply", "begin", "cancel"]

IK_FK_PROPERTY = "ik_fk"  # a property of the target: 1 for IK, 0 for the capture
_MATCH = np.radians(0.5)


def begin(
    armature: Any,
    bone: str,
    frame_start: float,
    frame_end: float,
    *,
    chain_length: int = 2,
    blend: float = targets.BLEND_SECONDS,
) -> Any:
    """Rig the bones above a hand or foot, and return the target control. The take's own keys are not touched.

    The edit fades over `blend` seconds outside the range.
    """
    state = record_of(armature).ik
    if state.bone:
        raise BonesetterError(f"{state.bone!r} is being edited with IK: apply or cancel that first.")
    stretch = targets.BonesInRange(armature, bone, frame_start, frame_end)
    if stretch.skeleton.controls is not None:
        raise BonesetterError("This rig has controls of its own: use its IK, or Reach and Pin.")
    if not blend >= 0:
        raise BonesetterError("The blend time cannot be negative.")
    margin = stretch.margin(blend)
    rows = slice(max(stretch.rows.start - margin, 0), stretch.rows.stop + margin)
    frames = stretch.rig.frames[rows]
    check_whole(stretch.analysis, rows)
    names = [stretch.skeleton.names[index] for index in (*stretch.chain(chain_length), stretch.bone)]
    if driven := next((name for name in names if stretch.rig.driven.get(name, "the NLA") != "the NLA"), None):
        raise NeedsBaking(f"{driven!r} is posed by {stretch.rig.driven[driven]}")
    captured = _matrices(armature, names, frames)
    record_of(armature).version = VERSION
    state.first, state.last, state.bone = math.floor(frame_start), math.ceil(frame_end), bone
    state.margin = margin * stretch.rig.step
    try:
        _build(armature, names, frames, captured, stretch.analysis.size)
        shown = _matrices(armature, names, frames)
        if (off := quat.angle(decompose(shown)[0].rotations, decompose(captured)[0].rotations).max()) > _MATCH:
            raise BonesetterError(
                f"Blender's IK would be {np.degrees(off):.1f}° off the capture: check the bones' IK limits and scales."
            )
    except BaseException:
        cancel(armature)
        raise
    return state.target


def apply(armature: Any) -> None:
    """Key the limb as it now shows over the range and its blend, and remove the rig."""
    state = _state(armature)
    edited, constraints = Rig(armature, span=(state.first, state.last), shown=True), _constraints(armature)
    rows, skeleton = edited.take.rows(state.first - state.margin, state.last + state.margin), edited.take.skeleton
    chains = (
        [bone, *bone.parent_recursive][: getattr(constraint, "chain_count", 1)] for bone, constraint in constraints
    )
    bones = skeleton.indices(bone.name for chain in chains for bone in chain)
    try:
        for _, constraint in constraints:
            constraint.mute = True
        rig = Rig(armature, frames=edited.frames, shown=True)
        write_patches(rig, still_looping(rig.take, [Patch(rows, edited.take.local.at(rows), bones, [])]))
    finally:
        for _, constraint in constraints:
            constraint.mute = False
    cancel(armature)


def cancel(armature: Any) -> None:
    """Remove the rig, which leaves the take as it was."""
    state = _state(armature)
    for bone, constraint in _constraints(armature):
        constraint.driver_remove("influence")
        bone.constraints.remove(constraint)
    for empty in (state.tail, state.pole, state.target):
        if empty is not None:
            remove_empty(empty)
    armature.bonesetter.property_unset("ik")
    armature.update_tag(refresh={"DATA", "TIME"})


def _state(armature: Any) -> Any:
    if not (state := record_of(armature).ik).bone:
        raise BonesetterError("No limb is being edited with IK.")
    return state


def _constraints(armature: Any) -> list[tuple[Any, Any]]:
    return [(bone, c) for bone in armature.pose.bones for c in bone.constraints if c.name.startswith(OWN_CONSTRAINT)]


def _matrices(armature: Any, names: list[str], frames: Array) -> Array:
    """Return the named bones' matrices (frames, bones, 4, 4), in the world."""
    seen = evaluate(armature, frames, [])
    return seen.placement[:, None] @ seen.poses[:, [armature.pose.bones.find(name) for name in names]]


def _build(armature: Any, names: list[str], frames: Array, matrices: Array, size: float) -> None:
    """Add a keyed IK target and pole to a limb, and the constraints that make it follow them."""
    state, last, end = armature.bonesetter.ik, armature.pose.bones[names[-2]], armature.pose.bones[names[-1]]
    poses, unturned = decompose(matrices)[0], quat.identity(len(frames))
    state.target = animated_empty(armature, f"{end.name} IK", frames, poses.at(slice(None), -1), 0.07 * size)
    tail = transform(matrices[:, -2], np.array([0, last.bone.length, 0, 1]))[:, :3]
    askew = norm(tail - poses.positions[:, -1]).max() > 1e-4 * size
    ik = (end if askew else last).constraints.new("IK")
    ik.name, ik.target, ik.chain_count, ik.use_stretch = (
        OWN_CONSTRAINT,
        state.target,
        len(names) - 1 + int(askew),
        False,
    )
    if askew:
        # Blender's IK places a tail, and on imported rigs the forearm's is often not where the hand begins. So the hand
        # joins the chain: with its own tail and its rotation in place, so is its head.
        tail = transform(matrices[:, -1], np.array([0, end.bone.length, 0, 1]))[:, :3]
        reach = quat.unrotate(poses.rotations[:, -1], tail - poses.positions[:, -1])
        ik.target = state.tail = animated_empty(armature, f"{end.name} IK Tail", frames, Pose(unturned, reach), 0.0)
        ik.use_rotation, state.tail.parent, state.tail.hide_select = True, state.target, True
    if len(names) > 2:
        ik.pole_angle, places = _pole(matrices, tail)
        ik.pole_target = state.pole = animated_empty(
            armature, f"{end.name} Pole", frames, Pose(unturned, places), 0.04 * size, "SPHERE"
        )
    facing = end.constraints.new("COPY_ROTATION")
    facing.name, facing.target = OWN_CONSTRAINT, state.target

    _key_blend(state.target, state.first, state.last, state.margin)
    for constraint in (ik, facing):
        driver = constraint.driver_add("influence").driver
        driver.type = "AVERAGE"  # needs no Python, so it also runs where scripts are off
        source = driver.variables.new().targets[0]
        source.id, source.data_path = state.target, f'["{IK_FK_PROPERTY}"]'


def _pole(matrices: Array, tail: Array) -> tuple[float, Array]:
    """Return the pole angle whose axis best faces the way that the limb bends, and the pole's places (frames, 3)."""
    root, middle = matrices[:, 0, :3, 3], matrices[:, 1:-1, :3, 3].mean(1)
    line = unit(tail - root)
    angles = np.radians(np.arange(-180, 180, 5))[:, None, None]
    sides = reject(unit(matrices[:, 0, :3, 0]) * np.cos(angles) + unit(matrices[:, 0, :3, 2]) * np.sin(angles), line)
    bend = reject(middle - root, line)
    facing = (unit(sides) * bend).sum((1, 2)) / (norm(bend).sum() + 1e-12)
    best = int(np.argmax(facing + 4 * np.minimum(norm(sides).min(1), 0.3)))  # an axis along the line faces nowhere
    length = np.median(norm(middle - root) + norm(tail - middle))
    return float(angles[best, 0, 0]), (root + tail) / 2 + unit(sides[best]) * 0.8 * length


def _key_blend(target: Any, first: float, last: float, margin: float) -> None:
    """Key the blend from the capture to IK and back, eased over `margin` frames on each side of the range."""
    target[IK_FK_PROPERTY] = 1.0
    target.id_properties_ui(IK_FK_PROPERTY).update(
        min=0.0, max=1.0, description="1 follows the IK controls, and 0 the capture"
    )
    for frame, value in ((first - margin - 1, 0.0), (first, 1.0), (last, 1.0), (last + margin + 1, 0.0)):
        target[IK_FK_PROPERTY] = value
        target.keyframe_insert(f'["{IK_FK_PROPERTY}"]', frame=frame)
    with Edit(animation := Animation(target)):
        for key in (curve := animation.curves[f'["{IK_FK_PROPERTY}"]', 0]).keyframe_points:
            key.interpolation, key.handle_left_type, key.handle_right_type = "BEZIER", "AUTO_CLAMPED", "AUTO_CLAMPED"
        curve.update()

"""The poses that the animator has marked as right. They are saved with the .blend file, and guide every repair."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...errors import BonesetterError
from ...motion.input_limits import HUGE
from ...motion.take import FRAME_TOLERANCE
from ...repair.guides import KeptPose
from ..armature.reading import Rig
from ..armature.writing import editing
from ..fcurves import channels
from ..fcurves.animation import bone_path, check_armature, check_local, scene_of
from . import journal
from .before import leave_before
from .records import VERSION, of_action, record_of
from .renames import follow_renames
from .rows import MENDED, POSE_PROPERTIES, remove_items, set_bones, stamp


def keep_pose(armature: Any, bones: Iterable[str], frame: float | None = None) -> None:
    """Mark the bones' pose on a frame as right. On the current one, the default, an unkeyed pose is keyed first."""
    check_armature(armature)
    check_local(armature)
    record, now = record_of(armature), scene_of(armature).frame_current_final
    frame, names = now if frame is None else frame, [bones] if isinstance(bones, str) else list(bones)
    if not names:
        raise BonesetterError("No bones are selected.")
    if not abs(frame) < HUGE:
        raise BonesetterError(f"{frame} is not a frame number.")
    standing = _standing(armature, names) if abs(frame - now) < FRAME_TOLERANCE else {}
    leave_before(armature)
    rig = Rig(armature, span=(frame, frame), originals=[])
    chosen, at = rig.take.skeleton.indices(names), rig.take.rows(frame, frame)
    for bone in chosen:
        own = [values for (name, _), values in standing.items() if name == rig.rest.names[bone]]
        if not all(np.isfinite(values).all() for values in own or rig.take.local.at(at, bone)):
            raise BonesetterError(f"{rig.rest.names[bone]!r} has no values on frame {frame:g}: pose it first.")
    _key(rig, standing, frame)

    faults = of_action(armature, record.faults).values()
    around = [row for row in faults if row.first - FRAME_TOLERANCE <= frame <= row.last + FRAME_TOLERANCE]
    # A pose that is kept inside a repair is part of that repair: it is no edit to warn about, and reverts with it.
    repaired = {name for row in around if row.status in MENDED for name in row.bones.keys()} & set(names)  # noqa: SIM118
    paths = [f"{bone_path(name)}.{channel}" for name in repaired for channel in POSE_PROPERTIES]
    journal.adopt(rig.animation, paths, float(rig.animation.to_action(np.array(frame))))
    stamp(around)
    earlier = [name for kept in listed(armature) if abs(kept.frame - frame) < FRAME_TOLERANCE for name in kept.bones]
    forget_poses(armature, frame, frame)
    record.version, mark = VERSION, record.kept.add()
    mark.action, mark.frame, mark.order = rig.animation.action, frame, max((row.order for row in faults), default=0)
    set_bones(mark, dict.fromkeys(earlier + names))
    follow_renames(armature)


def forget_poses(armature: Any, frame_start: float, frame_end: float) -> int:
    """Remove the marks in a range, and return how many there were. No key changes."""
    first, last = frame_start - FRAME_TOLERANCE, frame_end + FRAME_TOLERANCE
    return remove(armature, [index for index, mark in rows(armature).items() if first <= mark.frame <= last])


def remove(armature: Any, indices: list[int]) -> int:
    remove_items(armature.bonesetter.kept, indices)
    return len(indices)


def rows(armature: Any) -> dict[int, Any]:
    return of_action(armature, record_of(armature).kept)


def listed(armature: Any) -> list[KeptPose]:
    return [KeptPose(tuple(mark.bones.keys()), mark.frame) for mark in rows(armature).values()]


def _standing(armature: Any, names: list[str]) -> dict[tuple[str, str], list[float]]:
    """Return the bones' channels as they stand, by bone and property, before reading the rig overwrites them."""
    bones = [armature.pose.bones[name] for name in names if name in armature.pose.bones]
    return {
        (b.name, name): list(getattr(b, name)) for b in bones for name in (channels.rotation_property(b), "location")
    }


def _key(rig: Rig, standing: dict[tuple[str, str], list[float]], frame: float) -> None:
    """Key those of the standing channels that differ from their curves."""
    times, step = rig.animation.to_action(np.array([frame])), rig.step / rig.animation.scale
    with editing(rig, revertible=False) as edit:
        for (bone, name), values in standing.items():
            path = rig.path(rig.rest.names.index(bone), name)
            for index, value in enumerate(values):
                curve = rig.animation.playing(path, index)
                if curve and not abs(curve.evaluate(times[0]) - value) < 1e-6:
                    edit.write(path, index, bone, times, np.array([value]), (step, step), False)

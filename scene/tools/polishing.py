"""The tools for a take as a whole, on an armature. With no range given, they work on all of it.

Each returns the number of frames that changed, unless it says otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...analysis import contacts as finding_contacts
from ...analysis.contacts import Contact
from ...analysis.take_analysis import TakeAnalysis
from ...errors import BonesetterError
from ...finding.search import find_faults
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.take import Patch
from ...polish import ground as grounding
from ...polish import keeping_out, limits, planting, smoothing, stabilizing
from ...polish.in_sections import in_sections
from ...posing import loops
from ..armature.reading import Rig
from ..armature.rest import decompose
from ..armature.writing import write_patches
from ..fcurves.animation import check_local
from ..rigs.reading import open_rig
from .surroundings import skin_points


def find_contacts(armature: Any) -> list[Contact]:
    """When each foot is on the ground. Nothing is changed."""
    return finding_contacts.find_contacts(TakeAnalysis(open_rig(armature, shown=True).take))


def plant_feet(
    armature: Any,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    contacts: Sequence[Contact] | None = None,
) -> int:
    """Hold the feet still through the given contacts, or those that are found, and keep the body above the floor."""
    (rig, rows), held = _open(armature, frame_start, frame_end, shown=True), list[Contact]()

    def plant(analysis: TakeAnalysis, rows: slice) -> list[Patch]:
        own, (first, last) = contacts, analysis.take.frames[[0, -1]]
        if own is None:
            own = finding_contacts.find_contacts(analysis)
        elif len(analysis) < len(rig.take) or analysis.skeleton.controls:  # only a part of the take is in view
            own = [contact for contact in own if contact.first <= last and first <= contact.last]
        held.extend(own)
        return planting.plant_feet(analysis, own, rows)

    changed = _key(rig, in_sections(rig.take, rows, plant))
    if not held:
        raise BonesetterError("No foot touches the ground in this take.")
    return changed


def smooth(
    armature: Any,
    bones: Iterable[str] | None = None,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    cutoff: float | None = None,
) -> int:
    """Remove jitter from rotations and positions, above `cutoff` Hz or as the take suggests."""
    rig, rows = _open(armature, frame_start, frame_end)
    chosen = _indices(rig, bones)
    return _key(rig, in_sections(rig.take, rows, lambda part, rows: smoothing.smooth(part, chosen, rows, cutoff)))


def stabilize(
    armature: Any, frame_start: float | None = None, frame_end: float | None = None, *, strength: float = 1.0
) -> int:
    """Re-solve capture from video or depth as a whole. At a `strength` of 1, its own jitter says how firmly."""
    rig, rows = _open(armature, frame_start, frame_end)
    return _key(rig, in_sections(rig.take, rows, partial(stabilizing.stabilize, strength=strength)))


def ground(armature: Any) -> int:
    """Level a tilted floor, remove the drift of its height, and stand the body on it."""
    rig, _ = _open(armature, None, None, shown=True)
    return _key(rig, loops.still_looping(rig.take, grounding.ground(TakeAnalysis(rig.take))))


def restore_travel(armature: Any) -> int:
    """Give hips that are fixed in space their path back. Nothing changes if they travel already."""
    rig, _ = _open(armature, None, None, shown=True)
    return _key(rig, loops.still_looping(rig.take, grounding.restore_travel(TakeAnalysis(rig.take))))


def keep_out(armature: Any, frame_start: float | None = None, frame_end: float | None = None) -> int:
    """Move hands and limbs out of the trunk and out of each other. A skinned mesh gives their sizes."""
    rig, rows = _open(armature, frame_start, frame_end, shown=True)
    return _key(rig, in_sections(rig.take, rows, partial(keeping_out.keep_out, skin=_skin(rig))))


def close_loop(armature: Any) -> int:
    """Make the last frame of a take that nearly loops its first one again."""
    rig, _ = _open(armature, None, None)
    return _key(rig, loops.close_loop(TakeAnalysis(rig.take)))


def learn_limits(armature: Any, bones: Iterable[str] | None = None, *, margin: float = math.radians(5)) -> list[str]:
    """Set the pose bones' IK limits to what the good frames show, plus `margin` radians. Returns the bones set."""
    rig = Rig(armature)
    check_local(armature)
    learned = limits.learn_limits(TakeAnalysis(rig.take), find_faults(rig.take), margin)
    chosen = [bone for bone in _indices(rig, bones) if bone in learned]
    for bone in chosen:
        for axis, lower, upper in zip("xyz", *learned[bone]):
            ends = {"use_ik_limit": bool(upper < np.inf), "ik_min": max(lower, -np.pi), "ik_max": min(upper, np.pi)}
            for name, value in ends.items():
                setattr(rig.bones[bone], f"{name}_{axis}", value)
    return [rig.rest.names[bone] for bone in chosen]


def enforce_limits(
    armature: Any, bones: Iterable[str] | None = None, frame_start: float | None = None, frame_end: float | None = None
) -> int:
    """Bring bones within their IK limits."""
    rig, rows = _open(armature, frame_start, frame_end, Rig)
    chosen, held = _indices(rig, bones), rig.take.skeleton.limits
    if held is None or not held.on(chosen):
        raise BonesetterError("These bones have no IK limits: set some, or press Learn Limits.")
    return _key(rig, loops.still_looping(rig.take, limits.enforce_limits(TakeAnalysis(rig.take), chosen, rows)))


def _open(
    armature: Any, first: float | None, last: float | None, kind: Any = open_rig, shown: bool = False
) -> tuple[Rig, slice]:
    span = (-np.inf if first is None else first, np.inf if last is None else last)
    rig = kind(armature, span=None if first is None and last is None else span, shown=shown)
    return rig, rig.take.rows(*span)


def _indices(rig: Rig, bones: Iterable[str] | None) -> list[int]:
    return rig.take.skeleton.indices(rig.take.skeleton.names if bones is None else bones)


def _skin(rig: Rig) -> dict[int, Array]:
    """The mesh's points in the space of the body bone that carries them, in the take's units."""
    skeleton, bones, skin = rig.take.skeleton, rig.armature.data.bones, dict[int, Array]()
    scale = np.cbrt(abs(np.linalg.det(np.array(rig.armature.matrix_world))))
    for name, points in skin_points(rig.armature).items():
        for bone in skeleton.indices(name)[-1:]:
            (turn, head), _ = decompose(np.array(bones[skeleton.names[bone]].matrix_local))
            skin[bone] = np.vstack([skin.get(bone, points[:0]), quat.unrotate(turn, points - head) * scale])
    return skin


def _key(rig: Rig, patches: Iterable[Patch]) -> int:
    changed = np.zeros(len(rig.take), bool)

    def counted() -> Iterator[Patch]:
        for patch in patches:
            changed[patch.rows] = True
            yield patch

    write_patches(rig, counted(), keep=False)
    return int(changed.sum())

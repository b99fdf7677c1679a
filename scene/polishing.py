"""Planted feet, joint limits and smoothing on an armature. With no range given, they work on the whole take."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..errors import BonesetterError
from ..motion.take import Patch
from ..polish import contacts as finding_contacts
from ..polish import limits, planting, smoothing
from ..polish.contacts import Contact
from ..repair.finding import find_faults
from ..repair.study import Study
from .animation import check_local
from .rig import Rig
from .writing import write_patches


def find_contacts(armature: Any) -> list[Contact]:
    """When each foot is on the ground. Nothing is changed."""
    return finding_contacts.find_contacts(Study(Rig(armature).take))


def plant_feet(
    armature: Any,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    contacts: Sequence[Contact] | None = None,
) -> int:
    """Hold the feet still through the given contacts, or those that are found. Returns the frames that changed."""
    rig, study, rows = _open(armature, frame_start, frame_end)
    contacts = finding_contacts.find_contacts(study) if contacts is None else contacts
    if not contacts:
        raise BonesetterError("No foot touches the ground in this take.")
    return _key(rig, planting.plant_feet(study, contacts, rows))


def smooth(
    armature: Any,
    bones: Iterable[str] | None = None,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    cutoff: float | None = None,
) -> int:
    """Remove jitter from rotations, above `cutoff` Hz or as the take suggests. Returns the frames that changed."""
    rig, study, rows = _open(armature, frame_start, frame_end)
    return _key(rig, smoothing.smooth(study, _indices(study, bones), rows, cutoff))


def learn_limits(armature: Any, bones: Iterable[str] | None = None, *, margin: float = math.radians(5)) -> list[str]:
    """Set the pose bones' IK limits to what the good frames show, plus `margin` radians. Returns the bones set."""
    rig, study, _ = _open(armature, None, None)
    check_local(armature)
    learned = limits.learn_limits(study, find_faults(rig.take), margin)
    chosen = [bone for bone in _indices(study, bones) if bone in learned]
    for bone in chosen:
        for axis, lower, upper in zip("xyz", *learned[bone]):
            ends = {"use_ik_limit": bool(upper < np.inf), "ik_min": max(lower, -np.pi), "ik_max": min(upper, np.pi)}
            for name, value in ends.items():
                setattr(rig.bones[bone], f"{name}_{axis}", value)
    return [study.skeleton.names[bone] for bone in chosen]


def enforce_limits(
    armature: Any, bones: Iterable[str] | None = None, frame_start: float | None = None, frame_end: float | None = None
) -> int:
    """Bring bones within their IK limits. Returns the frames that changed."""
    rig, study, rows = _open(armature, frame_start, frame_end)
    chosen = _indices(study, bones)
    if study.skeleton.limits is None or not study.skeleton.limits.on(chosen):
        raise BonesetterError("These bones have no IK limits: set some, or press Learn Limits.")
    return _key(rig, limits.enforce_limits(study, chosen, rows))


def _open(armature: Any, first: float | None, last: float | None) -> tuple[Rig, Study, slice]:
    span = (-np.inf if first is None else first, np.inf if last is None else last)
    rig = Rig(armature, span=None if first is None and last is None else span)
    return rig, Study(rig.take), rig.take.rows(*span)


def _indices(study: Study, bones: Iterable[str] | None) -> list[int]:
    return study.skeleton.indices(study.skeleton.names if bones is None else bones)


def _key(rig: Rig, patches: list[Patch]) -> int:
    write_patches(rig, patches)
    return sum(patch.rows.stop - patch.rows.start for patch in patches)

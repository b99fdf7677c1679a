"""Planted feet, joint limits and smoothing on an armature. With no range given, they work on the whole take."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..analysis import contacts as finding_contacts
from ..analysis.contacts import Contact
from ..analysis.take_analysis import TakeAnalysis
from ..errors import BonesetterError
from ..finding.search import find_faults
from ..motion.take import Patch, rows_changed
from ..polish import limits, planting, smoothing
from ..posing import loops
from .armature.reading import Rig
from .armature.writing import write_patches
from .fcurves.animation import check_local


def find_contacts(armature: Any) -> list[Contact]:
    """When each foot is on the ground. Nothing is changed."""
    return finding_contacts.find_contacts(TakeAnalysis(Rig(armature).take))


def plant_feet(
    armature: Any,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    contacts: Sequence[Contact] | None = None,
) -> int:
    """Hold the feet still through the given contacts, or those that are found. Returns the frames that changed."""
    rig, analysis, rows = _open(armature, frame_start, frame_end)
    contacts = finding_contacts.find_contacts(analysis) if contacts is None else contacts
    if not contacts:
        raise BonesetterError("No foot touches the ground in this take.")
    return _key(rig, planting.plant_feet(analysis, contacts, rows))


def smooth(
    armature: Any,
    bones: Iterable[str] | None = None,
    frame_start: float | None = None,
    frame_end: float | None = None,
    *,
    cutoff: float | None = None,
) -> int:
    """Remove jitter from rotations, above `cutoff` Hz or as the take suggests. Returns the frames that changed."""
    rig, analysis, rows = _open(armature, frame_start, frame_end)
    return _key(rig, smoothing.smooth(analysis, _indices(analysis, bones), rows, cutoff))


def close_loop(armature: Any) -> int:
    """Make the last frame of a take that nearly loops its first one again. Returns the frames that changed."""
    rig, analysis, _ = _open(armature, None, None)
    write_patches(rig, patches := loops.close_loop(analysis))
    return rows_changed(patches)


def learn_limits(armature: Any, bones: Iterable[str] | None = None, *, margin: float = math.radians(5)) -> list[str]:
    """Set the pose bones' IK limits to what the good frames show, plus `margin` radians. Returns the bones set."""
    rig, analysis, _ = _open(armature, None, None)
    check_local(armature)
    learned = limits.learn_limits(analysis, find_faults(rig.take), margin)
    chosen = [bone for bone in _indices(analysis, bones) if bone in learned]
    for bone in chosen:
        for axis, lower, upper in zip("xyz", *learned[bone]):
            ends = {"use_ik_limit": bool(upper < np.inf), "ik_min": max(lower, -np.pi), "ik_max": min(upper, np.pi)}
            for name, value in ends.items():
                setattr(rig.bones[bone], f"{name}_{axis}", value)
    return [analysis.skeleton.names[bone] for bone in chosen]


def enforce_limits(
    armature: Any, bones: Iterable[str] | None = None, frame_start: float | None = None, frame_end: float | None = None
) -> int:
    """Bring bones within their IK limits. Returns the frames that changed."""
    rig, analysis, rows = _open(armature, frame_start, frame_end)
    chosen = _indices(analysis, bones)
    if analysis.skeleton.limits is None or not analysis.skeleton.limits.on(chosen):
        raise BonesetterError("These bones have no IK limits: set some, or press Learn Limits.")
    return _key(rig, limits.enforce_limits(analysis, chosen, rows))


def _open(armature: Any, first: float | None, last: float | None) -> tuple[Rig, TakeAnalysis, slice]:
    span = (-np.inf if first is None else first, np.inf if last is None else last)
    rig = Rig(armature, span=None if first is None and last is None else span)
    return rig, TakeAnalysis(rig.take), rig.take.rows(*span)


def _indices(analysis: TakeAnalysis, bones: Iterable[str] | None) -> list[int]:
    return analysis.skeleton.indices(analysis.skeleton.names if bones is None else bones)


def _key(rig: Rig, patches: list[Patch]) -> int:
    write_patches(rig, patches := loops.still_looping(rig.take, patches))
    return rows_changed(patches)

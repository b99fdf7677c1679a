"""What can be measured of an armature's take without changing a key: foot contacts and joint limits."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...analysis import contacts
from ...analysis.take_analysis import TakeAnalysis
from ...finding.search import find_faults
from ...polish import limits
from ..armature.reading import Rig
from ..fcurves.animation import check_local
from ..rigs.reading import open_rig


def find_contacts(armature: Any) -> list[contacts.Contact]:
    """Return the frames on which each foot is on the ground."""
    return contacts.find_contacts(TakeAnalysis(open_rig(armature, shown=True).take))


def learn_limits(armature: Any, bones: Iterable[str] | None = None, *, margin: float = math.radians(5)) -> list[str]:
    """Set the pose bones' IK limits to what the good frames show, plus `margin` radians. Returns the bones set."""
    rig = Rig(armature)
    check_local(armature)
    skeleton = rig.take.skeleton
    learned = limits.learn_limits(TakeAnalysis(rig.take), find_faults(rig.take), margin)
    chosen = [bone for bone in skeleton.indices(skeleton.names if bones is None else bones) if bone in learned]
    for bone in chosen:
        for axis, lower, upper in zip("xyz", *learned[bone]):
            ends = {"use_ik_limit": bool(upper < np.inf), "ik_min": max(lower, -np.pi), "ik_max": min(upper, np.pi)}
            for name, value in ends.items():
                setattr(rig.bones[bone], f"{name}_{axis}", value)
    return [rig.rest.names[bone] for bone in chosen]

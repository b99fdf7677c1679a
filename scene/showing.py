"""Take the user to a fault."""

from __future__ import annotations

import math
from typing import Any

from ..repair.fault import Fault
from . import versions
from .animation import scene_of


def show(armature: Any, fault: Fault) -> None:
    """Go to the fault's first frame and select its bones."""
    bones = armature.pose.bones
    for bone in bones:
        versions.set_selected(bone, bone.name in fault.bones)
    if fault.bones and fault.bones[0] in bones:
        armature.data.bones.active = bones[fault.bones[0]].bone
    whole = math.ceil(fault.first - 0.01)
    if whole <= fault.last + 0.01:
        scene_of(armature).frame_set(whole)
    else:
        scene_of(armature).frame_set(whole - 1, subframe=fault.first - whole + 1)

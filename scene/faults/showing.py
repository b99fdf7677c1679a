"""Take the user to a fault."""

from __future__ import annotations

import math
from typing import Any

import bpy

from ...finding.fault import Fault
from ..fcurves import versions
from ..fcurves.animation import scene_of


def show(armature: Any, fault: Fault) -> None:
    """Go to the fault's first frame, select its bones, and bring them into view."""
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
    if armature.data.bones.active is not None:
        _keep_in_view(armature.matrix_world @ bones[armature.data.bones.active.name].head)


def _keep_in_view(point: Any) -> None:
    """Centre the 3D View that was clicked in on a point, if that is near the view's edge or beyond."""
    view = getattr(bpy.context.space_data, "region_3d", None)
    if view is not None and view.view_perspective != "CAMERA" and math.isfinite(point.length):
        x, y, _, depth = view.perspective_matrix @ point.to_4d()
        if max(abs(x), abs(y)) > 0.5 * depth:
            view.view_location = point

"""The values that an armature's pose channels hold now. Blender leaves them as they are wherever no curve plays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

AT_REST = {
    "location": (0, 0, 0),
    "rotation_quaternion": (1, 0, 0, 0),
    "rotation_euler": (0, 0, 0),
    "rotation_axis_angle": (0, 0, 1, 0),
    "scale": (1, 1, 1),
}
POSE_CHANNELS = {channel: len(values) for channel, values in AT_REST.items()}


def pose_restorer(armature: Any) -> Callable[[], None]:
    """Return a function that gives the object's and every bone's channels their present values again."""
    bones, own = armature.pose.bones, {channel: getattr(armature, channel)[:] for channel in POSE_CHANNELS}
    pose = {channel: np.empty(len(bones) * width, np.float32) for channel, width in POSE_CHANNELS.items()}
    for channel, values in pose.items():
        bones.foreach_get(channel, values)

    def restore() -> None:
        for channel, values in pose.items():
            bones.foreach_set(channel, values)
            if getattr(armature, channel)[:] != own[channel]:
                setattr(armature, channel, own[channel])

    return restore

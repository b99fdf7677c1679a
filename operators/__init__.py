"""One thin operator per verb. Each calls a plain function in `scene`.

Blender reads the annotations in these modules as properties, so they do without `from __future__ import annotations`.
"""

import bpy

from . import bvh, cleaning, faults, keypoints, markers, polish, repair_range, retargeting, reviewing, targets
from .settings import BonesetterSettings, BonesetterSteps
from .tools import OPERATORS as TOOL_OPERATORS

CLASSES = (
    BonesetterSteps,
    BonesetterSettings,
    *TOOL_OPERATORS,
    *(
        value
        for module in (bvh, cleaning, faults, keypoints, markers, polish, repair_range, retargeting, reviewing, targets)
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, bpy.types.Operator) and value.__module__ == module.__name__
    ),
)

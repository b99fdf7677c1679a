"""One thin operator per verb. Each calls a plain function in `scene`.

Blender reads the annotations in these modules as properties, so they do without `from __future__ import annotations`.
"""

import bpy

from . import (
    changes,
    cleaning,
    clips,
    faults,
    keypoints,
    markers,
    polish,
    repair_range,
    retargeting,
    stepping,
    take_files,
    targets,
)
from .clip_settings import BonesetterClipSettings
from .settings import BonesetterSettings, BonesetterSteps
from .tools import OPERATORS as TOOL_OPERATORS

_MODULES = (
    changes,
    cleaning,
    clips,
    faults,
    keypoints,
    markers,
    polish,
    repair_range,
    retargeting,
    stepping,
    take_files,
    targets,
)
CLASSES = (
    BonesetterClipSettings,
    BonesetterSteps,
    BonesetterSettings,
    *TOOL_OPERATORS,
    *(
        value
        for module in _MODULES
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, bpy.types.Operator) and value.__module__ == module.__name__
    ),
)

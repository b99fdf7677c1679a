"""`Scene.bonesetter.clip`: the Clip panel's settings. Also the range that the clip tools work on."""

from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, PointerProperty

from ..clips.joining import GAPS
from ..clips.reduction.reducer import TOLERANCES
from ..clips.timing import RATES
from ..scene.armature.selection import is_armature
from ..scene.fcurves.versions import property_callback

_FACTORY_RANGE = (1, 250)


def tolerance_property(**extra: Any) -> Any:
    description = "How far a joint may move, as a share of the body's size. For an adult, 0.005 is about 5 mm"
    low, high = TOLERANCES
    return FloatProperty(
        name="Tolerance", description=description, default=0.005, min=low, max=high, step=1, precision=4, **extra
    )


def gap_property(**extra: Any) -> Any:
    description = "Seconds of new motion between the two takes. At 0, the frames and the length are chosen"
    return FloatProperty(name="Gap", description=description, min=GAPS[0], max=GAPS[1], step=10, **extra)


class BonesetterClipSettings(bpy.types.PropertyGroup):
    fps: FloatProperty(
        name="FPS", description="Frames a second to resample to", default=30, min=RATES[0], max=RATES[1], precision=2
    )
    tolerance: tolerance_property()
    gap: gap_property()
    straight: BoolProperty(name="Straight", description="Take the turn and the sideways drift out of the loop")
    next_action: PointerProperty(
        name="Action", description="The action of this armature that is to follow", type=bpy.types.Action
    )
    next_armature: PointerProperty(
        name="Armature",
        description="The other armature whose take is to follow",
        type=bpy.types.Object,
        poll=property_callback(is_armature),
    )


def clip_range(scene: Any, whole: tuple[int, int], trust_factory_range: bool = False) -> tuple[int, int]:
    """Return the part of a take that the preview range covers, or else the scene's range.

    Importers often leave the scene at Blender's 1 to 250, so that range means all of the take unless it is trusted.
    So does a range that misses the take.
    """
    first, last = scene.frame_start, scene.frame_end
    if scene.use_preview_range:
        first, last = scene.frame_preview_start, scene.frame_preview_end
    elif ((first, last) == _FACTORY_RANGE and not trust_factory_range) or first >= whole[1] or last <= whole[0]:
        return whole
    return (first, last) if first > whole[1] or last < whole[0] else (max(first, whole[0]), min(last, whole[1]))

"""`Object.bonesetter.clip`: the loops that were found, and what Revert All has to put back besides keys."""

import bpy
from bpy.props import CollectionProperty, FloatProperty, IntProperty, IntVectorProperty, PointerProperty, StringProperty


class BonesetterLoop(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action, options={"HIDDEN"})
    first: FloatProperty(options={"HIDDEN"})
    last: FloatProperty(options={"HIDDEN"})
    mismatch: FloatProperty(options={"HIDDEN"})  # in body sizes


class BonesetterClipUndo(bpy.types.PropertyGroup):
    """The scene as it was before a clip tool first changed one action."""

    action: PointerProperty(type=bpy.types.Action, options={"HIDDEN"})
    frame_range: IntVectorProperty(size=2, options={"HIDDEN"})
    fps: IntProperty(options={"HIDDEN"})
    fps_base: FloatProperty(options={"HIDDEN"})
    rate: FloatProperty(options={"HIDDEN"})  # `Object.bonesetter.rate`
    root: StringProperty(options={"HIDDEN"})  # the root bone that was added, if any
    tolerance: FloatProperty(options={"HIDDEN"})  # of the last Reduce Keys, if any
    key_rate: FloatProperty(options={"HIDDEN"})  # of the last Resample, if the scene could not take that rate


class BonesetterClip(bpy.types.PropertyGroup):
    loops: CollectionProperty(type=BonesetterLoop)
    active_loop: IntProperty(name="Loop", description="The loop that the preview range plays", default=-1)
    undo: CollectionProperty(type=BonesetterClipUndo)


CLASSES = (BonesetterLoop, BonesetterClipUndo, BonesetterClip)

"""`Object.bonesetter.clip`: the loops that were found, and what Revert All has to put back besides keys."""

import bpy
from bpy.props import CollectionProperty, FloatProperty, IntProperty, PointerProperty, StringProperty


class BonesetterLoop(bpy.types.PropertyGroup):
    action: PointerProperty(type=bpy.types.Action, options={"HIDDEN"})
    first: FloatProperty(options={"HIDDEN"})
    last: FloatProperty(options={"HIDDEN"})
    mismatch: FloatProperty(options={"HIDDEN"})  # in body sizes


class BonesetterClipUndo(bpy.types.PropertyGroup):
    """What the clip tools have changed for one action, besides its keys."""

    action: PointerProperty(type=bpy.types.Action, options={"HIDDEN"})
    timing: StringProperty(options={"HIDDEN"})  # JSON: each changed setting as it was, and as it was left
    lists: StringProperty(options={"HIDDEN"})  # JSON: the rows, contacts and kept poses before any of them was moved
    root: StringProperty(options={"HIDDEN"})  # the root bone that was added, if any
    tolerance: FloatProperty(options={"HIDDEN"})  # of the last Reduce Keys, if any
    key_rate: FloatProperty(options={"HIDDEN"})  # of the last Resample, if the scene could not take that rate


class BonesetterClip(bpy.types.PropertyGroup):
    loops: CollectionProperty(type=BonesetterLoop)
    active_loop: IntProperty(name="Loop", description="The loop that the preview range plays", default=-1)
    undo: CollectionProperty(type=BonesetterClipUndo)


CLASSES = (BonesetterLoop, BonesetterClipUndo, BonesetterClip)

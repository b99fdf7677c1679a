"""The operators for feet, limits and jitter."""

import math
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty

from .. import scene
from ..analysis.contacts import Contact
from ..common.wording import count
from ..scene.armature.selection import active_bone, armature_of, selected_bones
from ..scene.stored import contact_list
from ..scene.stored.records import of_action
from .base import FRESH, OverRange, Verb
from .settings import cutoff_property, panel_range, strength_property
from .targets import OnActiveBone


class Tool(Verb):
    noted = True

    def conclude(self, context: Any, done: str, frames: int) -> str:
        """The take's notes that this tool answers are done with."""
        self.warn_about(armature := armature_of(context))
        for index, note in reversed(of_action(armature, armature.bonesetter.notes).items()):
            if self.bl_idname.endswith(note.tool):
                armature.bonesetter.notes.remove(index)
        return f"{done}: {count(frames, 'frame')} changed"


class Polishing(Tool, OverRange):
    """Works on the whole take, unless the panel limits it to the selection."""

    def default_range(self, context: Any) -> tuple[int, int]:
        return panel_range(context) if context.scene.bonesetter.only_selection else self.whole_take(context)


class OnSomeBones:
    only_selection: BoolProperty(name="Only Selected Bones", description="Leave the other bones alone", options=FRESH)

    def bones(self, context: Any) -> list[str] | None:
        return selected_bones(armature_of(context)) if self.only_selection else None


class BONESETTER_OT_find_contacts(Verb, bpy.types.Operator):
    """List when each foot is on the ground, so that you can correct that before planting. No key is changed"""

    bl_idname = "bonesetter.find_contacts"
    bl_label = "Find Contacts"

    def run(self, context: Any) -> str:
        contacts = scene.find_contacts(armature := armature_of(context))
        contact_list.remove(armature, contact_list.rows(armature))
        contact_list.add(armature, contacts)
        return f"Found {count(len(contacts), 'contact')}"


class BONESETTER_OT_add_contact(OnActiveBone, bpy.types.Operator):
    """List the active bone, over the range set under Selected Bones, as a contact"""

    bl_idname = "bonesetter.add_contact"
    bl_label = "Add Contact"

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        contact_list.add(armature, [Contact(active_bone(armature), self.frame_start, self.frame_end)], edited=True)
        return ""


class BONESETTER_OT_remove_contact(Verb, bpy.types.Operator):
    """Take the chosen contact off the list"""

    bl_idname = "bonesetter.remove_contact"
    bl_label = "Remove Contact"
    bl_options = {"UNDO"}

    def run(self, context: Any) -> str:
        contact_list.remove(armature := armature_of(context), [armature.bonesetter.active_contact])
        return ""


class BONESETTER_OT_plant_feet(Polishing, bpy.types.Operator):
    """Stop the feet from sliding during the listed contacts, or during those that are found if none are listed"""

    bl_idname = "bonesetter.plant_feet"
    bl_label = "Plant Feet"

    def run(self, context: Any) -> str:
        contacts = contact_list.listed(armature := armature_of(context)) or None
        frames = scene.plant_feet(armature, self.frame_start, self.frame_end, contacts=contacts)
        return self.conclude(context, "Planted the feet", frames)


class BONESETTER_OT_smooth(OnSomeBones, Polishing, bpy.types.Operator):
    """Remove jitter from rotations and positions, with no lag. Impacts stay sharp and planted feet stay planted"""

    bl_idname = "bonesetter.smooth"
    bl_label = "Smooth"

    cutoff: cutoff_property(options=FRESH)

    def run(self, context: Any) -> str:
        span = self.frame_start, self.frame_end
        frames = scene.smooth(armature_of(context), self.bones(context), *span, cutoff=self.cutoff or None)
        return self.conclude(context, "Smoothed", frames)


class BONESETTER_OT_stabilize(Polishing, bpy.types.Operator):
    """Re-solve capture from video or a depth camera as a whole: no jitter, thrashing or brief swaps, and no lag"""

    bl_idname = "bonesetter.stabilize"
    bl_label = "Stabilize"

    strength: strength_property(options=FRESH)

    def run(self, context: Any) -> str:
        frames = scene.stabilize(armature_of(context), self.frame_start, self.frame_end, strength=self.strength)
        return self.conclude(context, "Stabilized", frames)


class BONESETTER_OT_ground(Tool, bpy.types.Operator):
    """Level a tilted floor, remove the drift of its height, and stand the body on it. Jumps stay jumps"""

    bl_idname = "bonesetter.ground"
    bl_label = "Ground"

    def run(self, context: Any) -> str:
        return self.conclude(context, "Stood it on the ground", scene.ground(armature_of(context)))


class BONESETTER_OT_restore_travel(Tool, bpy.types.Operator):
    """Give hips that are fixed in space their path back, from the feet and from gravity in flight"""

    bl_idname = "bonesetter.restore_travel"
    bl_label = "Restore Travel"

    def run(self, context: Any) -> str:
        frames = scene.restore_travel(armature_of(context))
        return self.conclude(context, "Restored the travel" if frames else "The hips travel already", frames)


class BONESETTER_OT_keep_out(Polishing, bpy.types.Operator):
    """Move hands and limbs out of the trunk and out of each other. A hand that rests on the body stays there"""

    bl_idname = "bonesetter.keep_out"
    bl_label = "Keep Out of Body"

    def run(self, context: Any) -> str:
        frames = scene.keep_out(armature_of(context), self.frame_start, self.frame_end)
        return self.conclude(context, "Kept the limbs out of the body", frames)


class BONESETTER_OT_close_loop(Tool, bpy.types.Operator):
    """Blend the two ends of a take that nearly loops, so that its last frame is its first again, at the same speed"""

    bl_idname = "bonesetter.close_loop"
    bl_label = "Close Loop"

    def run(self, context: Any) -> str:
        frames = scene.close_loop(armature := armature_of(context))
        self.warn_about(armature)
        return f"Closed the loop: {count(frames, 'frame')} changed" if frames else "The take loops already"


class BONESETTER_OT_learn_limits(OnSomeBones, Verb, bpy.types.Operator):
    """Set the bones' IK limits to the range that the take's good frames show, replacing any that they have"""

    bl_idname = "bonesetter.learn_limits"
    bl_label = "Learn Limits"

    margin: FloatProperty(
        name="Margin",
        description="Room beyond what the take shows",
        default=math.radians(5),
        min=0,
        max=math.pi,
        subtype="ANGLE",
    )

    def run(self, context: Any) -> str:
        names = scene.learn_limits(armature_of(context), self.bones(context), margin=self.margin)
        return f"Set the IK limits of {count(len(names), 'bone')}"


class BONESETTER_OT_enforce_limits(OnSomeBones, Polishing, bpy.types.Operator):
    """Bring the bones back within their IK limits wherever they go beyond them"""

    bl_idname = "bonesetter.enforce_limits"
    bl_label = "Enforce Limits"

    def run(self, context: Any) -> str:
        frames = scene.enforce_limits(armature_of(context), self.bones(context), self.frame_start, self.frame_end)
        return self.conclude(context, "Enforced the limits", frames)

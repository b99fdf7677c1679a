"""The operators that list foot contacts and learn joint limits."""

import math
from typing import Any

import bpy
from bpy.props import FloatProperty

from .. import scene
from ..analysis.contacts import Contact
from ..common.wording import count
from ..scene.armature.selection import active_bone, armature_of
from ..scene.stored import contact_list
from .base import Verb
from .targets import OnActiveBone
from .tools import OnSomeBones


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

"""The Clip panel's operators that are no rows of the table of tools."""

from collections.abc import Generator
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy_extras.io_utils import ExportHelper

from ..clips.reduction.reducer import TOLERANCES
from ..common.wording import count
from ..errors import BonesetterError
from ..scene.armature.selection import armature_of
from ..scene.clips import undo
from ..scene.clips.exporting import export_clip
from ..scene.clips.joining import join
from ..scene.clips.looping import find_loops, list_loops, listed_loops, use_loop
from ..scene.clips.reducing import reducing_steps
from ..scene.fcurves.animation import Animation
from .base import FRESH, Stepwise, Verb
from .clip_settings import gap_property, tolerance_property
from .tools import OverClipRange

_UNITS = [
    ("AUTO", "Automatic", "As the scene says, unless that is left at metres and the body is far too large for them"),
    ("SCENE", "Scene", "As the scene's unit scale says"),
    ("M", "Metre", "One Blender unit is a metre"),
    ("CM", "Centimetre", "One Blender unit is a centimetre"),
    ("MM", "Millimetre", "One Blender unit is a millimetre"),
    ("IN", "Inch", "One Blender unit is an inch"),
]


class WithClipSettings(Verb):
    """Properties that are not given come from the Clip panel."""

    def fill_defaults(self, context: Any) -> None:
        super().fill_defaults(context)
        for name in ("tolerance", "gap", "straight"):
            if hasattr(self.properties, name) and not self.properties.is_property_set(name):
                setattr(self, name, getattr(context.scene.bonesetter.clip, name))


class BONESETTER_OT_find_loops(Verb, bpy.types.Operator):
    """List the stretches of the take that end most nearly as they start, by pose, speed and contacts"""

    bl_idname = "bonesetter.find_loops"
    bl_label = "Find Loops"

    def run(self, context: Any) -> str:
        armature = armature_of(context)
        list_loops(armature, cycles := find_loops(armature))
        return f"Found {count(len(cycles), 'loop')}"


class OnLoop(WithClipSettings):
    index: IntProperty(
        name="Loop", description="Its place in the list, or -1 for the chosen", default=-1, options=FRESH
    )

    @classmethod
    def require(cls, context: Any) -> None:
        super().require(context)
        if not listed_loops(armature_of(context)):
            raise BonesetterError("Press Find Loops first.")

    def loop(self, context: Any) -> Any:
        armature = armature_of(context)
        loops, record = listed_loops(armature), armature.bonesetter.clip
        index = record.active_loop if self.index < 0 else self.index
        if not 0 <= index < len(loops):
            raise BonesetterError(f"There is no loop {index} in the list.")
        record.active_loop = index
        return loops[index]


class BONESETTER_OT_play_loop(OnLoop, bpy.types.Operator):
    """Set the preview range to this loop, and play it"""

    bl_idname = "bonesetter.play_loop"
    bl_label = "Play Loop"

    def run(self, context: Any) -> str:
        scene, loop = context.scene, self.loop(context)
        scene.use_preview_range = True
        scene.frame_preview_start = round(loop.first)
        scene.frame_preview_end = round(loop.last)
        scene.frame_set(scene.frame_preview_start)
        if not bpy.app.background and not context.screen.is_animation_playing:
            bpy.ops.screen.animation_play()
        return ""


class BONESETTER_OT_use_loop(OnLoop, bpy.types.Operator):
    """Trim the take to the chosen loop, and close it"""

    bl_idname = "bonesetter.use_loop"
    bl_label = "Use Loop"

    straight: BoolProperty(name="Straight", description="Take its turn and its sideways drift out", options=FRESH)

    def run(self, context: Any) -> str:
        loop = self.loop(context)
        first, last = loop.first, loop.last  # the list is cleared
        use_loop(armature_of(context), first, last, straight=self.straight)
        self.warn_about(armature_of(context))
        return f"Kept frames {first:.0f} to {last:.0f} as a loop"


class BONESETTER_OT_join(WithClipSettings, bpy.types.Operator):
    """Play another take after this one. It is moved to where the feet lead, and the gap between them is filled"""

    bl_idname = "bonesetter.join"
    bl_label = "Join"

    action: StringProperty(name="Action", description="The action of this armature that is to follow", options=FRESH)
    armature: StringProperty(name="Armature", description="The armature whose take is to follow", options=FRESH)
    gap: gap_property(options=FRESH)

    def run(self, context: Any) -> str:
        settings = context.scene.bonesetter.clip
        following = settings.next_action or settings.next_armature
        if self.action or self.armature:
            following = bpy.data.actions.get(self.action) or bpy.data.objects.get(self.armature)
        if following is None:
            raise BonesetterError("Choose the action or the armature that is to follow.")
        summary, *warnings = join(armature_of(context), following, self.gap or None)
        for warning in warnings:
            self.report({"WARNING"}, warning)
        self.warn_about(armature_of(context))
        return summary.rstrip(".")


class BONESETTER_OT_reduce_keys(WithClipSettings, Stepwise, bpy.types.Operator):
    """Keep the fewest keys that hold every joint within the tolerance, in the world. Planted feet stay still"""

    bl_idname = "bonesetter.reduce_keys"
    bl_label = "Reduce Keys"

    tolerance: tolerance_property(options=FRESH)

    def steps(self, context: Any) -> Generator[float, None, str]:
        keys = yield from reducing_steps(armature_of(context), min(max(self.tolerance, TOLERANCES[0]), TOLERANCES[1]))
        self.warn_about(armature_of(context))
        return f"Kept {keys.after:,} of {keys.before:,} keys"


class ExportsClip(OverClipRange, ExportHelper):
    bl_options = {"PRESET"}

    deform_only: BoolProperty(name="Deform Bones Only", description="Leave out the bones that move no mesh")
    reduce: FloatProperty(
        name="Reduce Keys",
        description="How far a joint may move, as a share of the body's size. At 0, every frame is keyed",
        min=0,
        max=TOLERANCES[1],
        step=1,
        precision=4,
        options=FRESH,
    )
    unit: EnumProperty(name="Unit", description="The length of one Blender unit", items=_UNITS)

    def fill_defaults(self, context: Any) -> None:
        super().fill_defaults(context)
        # The exporters bake every frame, which would undo Reduce Keys.
        if not self.properties.is_property_set("reduce"):
            self.reduce = undo.remembered(armature_of(context), "tolerance")

    def invoke(self, context: Any, event: Any) -> set[Any]:
        self.fill_defaults(context)
        armature = armature_of(context)
        name = (Animation(armature).action or armature).name
        self.filepath: str = self.filepath or bpy.path.clean_name(name) + self.filename_ext
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def run(self, context: Any) -> str:
        armature, path = armature_of(context), bpy.path.abspath(self.filepath)
        tolerance = min(max(self.reduce, TOLERANCES[0]), TOLERANCES[1]) if self.reduce else None
        options = {"deform_only": self.deform_only, "reduce": tolerance, "unit": self.unit}
        for warning in export_clip(armature, path, self.frame_start, self.frame_end, **options):
            self.report({"WARNING"}, warning)
        return f"Exported {armature.name!r}"


class BONESETTER_OT_export_fbx(ExportsClip, bpy.types.Operator):
    """Save the character as FBX, with the range as one clip that starts at 0"""

    bl_idname = "bonesetter.export_fbx"
    bl_label = "Export FBX"
    filename_ext = ".fbx"

    filter_glob: StringProperty(default="*.fbx", options={"HIDDEN"})


class BONESETTER_OT_export_gltf(ExportsClip, bpy.types.Operator):
    """Save the character as glTF, with the range as one clip that starts at 0"""

    bl_idname = "bonesetter.export_gltf"
    bl_label = "Export glTF"
    filename_ext = ".glb"

    filter_glob: StringProperty(default="*.glb", options={"HIDDEN"})

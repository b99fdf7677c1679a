"""`Scene.bonesetter`: the panel's settings, which are also the operators' defaults. They are saved with the file."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty, StringProperty

from ..errors import BonesetterError
from ..finding.search import SENSITIVITIES
from ..motion.take import check_range
from ..polish import recipe
from ..polish.table import CUTOFF, STRENGTH
from ..polish.tool import Option
from ..scene.armature.selection import armature_of, is_armature, selected_key_range
from ..scene.fcurves.versions import property_callback
from ..scene.stored.records import STATUSES
from .clip_settings import BonesetterClipSettings
from .filtering import ORDERS

_SOURCES = [
    ("FIELDS", "Frames", "The start and end given here", 0),
    ("CURRENT", "Current Frame", "The frame under the playhead", 1),
    ("PREVIEW", "Preview Range", "The timeline's preview range (press P in the timeline)", 2),
    ("KEYS", "Selected Keys", "From the first to the last selected key of the selected bones", 3),
]
_SOLVERS = [
    ("AUTO", "Automatic", "A closed form for one or two bones, and the iterative solver for more", 0),
    ("TWO_BONE", "Two-Bone", "Reach the child with the last two bones only", 1),
    ("ITERATIVE", "Iterative", "Reach the child with all of the bones", 2),
]
_CHILD_MODES = [
    ("AUTO", "Automatic", "Keep whatever about the child runs on smoothly through the range", 0),
    ("KEEP", "Keep in Place", "The child is right where it is: solve the bones to meet it", 1),
    ("FOLLOW", "Follow", "The child is only carried along: leave its keys alone", 2),
]
_BODIES = [
    ("human", "Human", "Build a human from MediaPipe's or Pose2Sim's keypoints", 0),
    ("fly", "Fruit Fly", "Build a fly with six legs, a head and antennae", 1),
    ("mouse", "Mouse Forelimb", "Build a shoulder and an elbow", 2),
    ("FILE", "Model File", "Build the body that a .json or .sdf file describes", 3),
    ("ARMATURE", "Armature", "Key an armature that you already have", 4),
]
_METHODS = [
    ("whole", "Whole Chain", "Fit all of a chain's points at once", 0),
    ("sequential", "Joint by Joint", "Fit each joint to the next point, from the body outwards", 1),
]


def solver_property(**extra: Any) -> Any:
    return EnumProperty(name="Solver", description="How the bones reach their child", items=_SOLVERS, **extra)


def child_property(**extra: Any) -> Any:
    description = "What to believe about the bone below the bad ones"
    return EnumProperty(name="Child", description=description, items=_CHILD_MODES, **extra)


def library_property(**extra: Any) -> Any:
    description = "Predict gaps from the other actions that fit this armature too, and from their mirror images"
    return BoolProperty(name="Learn from Other Actions", description=description, **extra)


def hold_property(**extra: Any) -> Any:
    description = (
        "During the repair, keep the active hand or foot on the target, or still in the world if there is none"
    )
    return BoolProperty(name="Hold Active Bone", description=description, **extra)


def sensitivity_property(**extra: Any) -> Any:
    low, high = SENSITIVITIES
    description = "Higher repairs less certain finds, and sooner takes real motion for a fault"
    return FloatProperty(name="Sensitivity", description=description, default=1.0, min=low, max=high, step=10, **extra)


def option_property(option: Option, **extra: Any) -> Any:
    """Return the property for an option of a tool. An option that the tool may choose for itself rests at 0."""
    extra |= {"name": option.name.replace("_", " ").title(), "description": option.description}
    if option.default is not None:
        extra["default"] = option.default
    if option.choices:
        items = [(value, value.replace("_", " ").title(), tooltip) for value, tooltip in option.choices]
        return EnumProperty(items=items, **extra)
    if option.kind is bool:
        return BoolProperty(**extra)
    if option.kind is str:
        return StringProperty(**extra)
    low, high = option.limits
    if option.default is None:
        low = min(low, 0)
    if option.kind is int:
        return IntProperty(min=int(low), max=int(high), **extra)
    return FloatProperty(min=low, max=high, step=10, **extra)


def frame_property(end: bool, **extra: Any) -> Any:
    name, which = ("End", "last") if end else ("Start", "first")
    return IntProperty(name=name, description=f"The {which} frame to change", default=1, **extra)


def step_properties(**extra: Any) -> dict[str, Any]:
    """Return a switch for each step of Clean Up Take."""
    return {
        name: BoolProperty(name=label, description=f"Use {label} if the take needs it", default=True, **extra)
        for name, label in recipe.LABELS.items()
    }


class BonesetterSteps(bpy.types.PropertyGroup):
    __annotations__ = step_properties()


class BonesetterSettings(bpy.types.PropertyGroup):
    steps: PointerProperty(name="Steps", description="What Clean Up Take may do", type=BonesetterSteps)
    clip: PointerProperty(type=BonesetterClipSettings, options={"HIDDEN"})
    range_source: EnumProperty(name="Range", description="Where the frames to work on come from", items=_SOURCES)
    frame_start: frame_property(end=False)
    frame_end: frame_property(end=True)
    solver: solver_property()
    child: child_property()
    hold: hold_property()
    use_library: library_property()
    sensitivity: sensitivity_property()
    target: PointerProperty(
        name="Target", description="What to reach for, aim at, be pinned to or be held on", type=bpy.types.Object
    )
    subtarget: StringProperty(name="Bone", description="A bone of the target")
    only_selection: BoolProperty(
        name="Only Selected Bones and Range", description="Work on what is set under Selected Bones, not the whole take"
    )
    cutoff: option_property(CUTOFF)
    strength: option_property(STRENGTH)
    filter_text: StringProperty(
        name="Filter",
        description="Show only the faults with this in a bone's name or in their kind",
        options={"TEXTEDIT_UPDATE"},
    )
    filter_status: EnumProperty(
        name="Show",
        description="Which faults the list shows",
        items=[("ALL", "All", "Show every fault"), *(status[:3] for status in STATUSES)],
    )
    order: EnumProperty(
        name="Sort By",
        description="The order of the list",
        items=[(key, key.title(), f"Sort the faults by {key.lower()}") for key in ORDERS],
    )
    body: EnumProperty(name="Body", description="What to fit to the keypoints", items=_BODIES)
    model_file: StringProperty(name="Model", description="A body model as a .json or .sdf file", subtype="FILE_PATH")
    armature: PointerProperty(
        name="Armature",
        description="The armature to key",
        type=bpy.types.Object,
        poll=property_callback(is_armature),
    )
    method: EnumProperty(name="Method", description="How the angles are solved", items=_METHODS)
    show_bones: BoolProperty(name="Bad Bones", description="Mark the bones that are bad on this frame", default=True)
    show_ghost: BoolProperty(
        name="Ghost and Paths", description="Show the chosen fault's original pose and its joint's paths", default=True
    )
    ghost_take: BoolProperty(
        name="Ghost of the Whole Take", description="Show the whole body as it was before any change, on every frame"
    )
    show_spans: BoolProperty(name="Timeline Spans", description="Show faults in the animation editors", default=True)


def panel_range(context: Any) -> tuple[int, int]:
    """Return the first and the last frame of the range that is set under Selected Bones."""
    scene, settings = context.scene, context.scene.bonesetter
    if settings.range_source == "CURRENT":
        return scene.frame_current, scene.frame_current
    if settings.range_source == "KEYS":
        return selected_key_range(armature_of(context))
    if settings.range_source == "PREVIEW":
        if not scene.use_preview_range:
            raise BonesetterError("There is no preview range: press P in the timeline to set one.")
        return scene.frame_preview_start, scene.frame_preview_end
    check_range(settings.frame_start, settings.frame_end)
    return settings.frame_start, settings.frame_end

"""Bonesetter for scripts that run in Blender. Every operator calls one of these functions."""

from . import ik_edit, keypoints, layers, retargeting, review
from .armature.baking import bake
from .clips.exporting import export_clip
from .clips.joining import join
from .clips.looping import find_loops, use_loop
from .clips.reducing import reduce_keys
from .faults.repairing import find_faults, repair_faults, repair_range
from .fcurves.animation import NeedsBaking
from .files.bvh import export_bvh, import_bvh
from .files.importing import import_take
from .retargeting import retarget
from .stored.kept_poses import forget_poses, keep_pose
from .tools.cleaning import CleanedUp, clean_up, clean_up_steps, revert_clean_up_step
from .tools.measuring import find_contacts, learn_limits
from .tools.running import CALLS
from .tools.solving import SolvedBone, solve_bone, solve_chain
from .tools.targets import add_target, aim, pin, reach

__all__ = [
    "CleanedUp",
    "NeedsBaking",
    "SolvedBone",
    "add_target",
    "aim",
    "bake",
    "clean_up",
    "clean_up_steps",
    "export_bvh",
    "export_clip",
    "find_contacts",
    "find_faults",
    "find_loops",
    "forget_poses",
    "ik_edit",
    "import_bvh",
    "import_take",
    "join",
    "keep_pose",
    "keypoints",
    "layers",
    "learn_limits",
    "pin",
    "reach",
    "reduce_keys",
    "repair_faults",
    "repair_range",
    "retarget",
    "retargeting",
    "revert_clean_up_step",
    "review",
    "solve_bone",
    "solve_chain",
    "use_loop",
]

# Each row of the table of tools gives a call, such as `smooth` and `plant_feet`.
globals().update(CALLS)
__all__ = sorted([*__all__, *CALLS])

"""Bonesetter for scripts that run in Blender. Every operator calls one of these functions."""

from . import ik_edit, keypoints, layers, review
from .armature.baking import bake
from .faults.repairing import find_faults, repair_faults, repair_range
from .fcurves.animation import NeedsBaking
from .files.bvh import export_bvh, import_bvh
from .stored.kept_poses import forget_poses, keep_pose
from .tools.polishing import (
    close_loop,
    enforce_limits,
    find_contacts,
    ground,
    keep_out,
    learn_limits,
    plant_feet,
    restore_travel,
    smooth,
    stabilize,
)
from .tools.solving import SolvedBone, solve_bone, solve_chain
from .tools.targets import add_target, aim, pin, reach

__all__ = [
    "NeedsBaking",
    "SolvedBone",
    "add_target",
    "aim",
    "bake",
    "close_loop",
    "enforce_limits",
    "export_bvh",
    "find_contacts",
    "find_faults",
    "forget_poses",
    "ground",
    "ik_edit",
    "import_bvh",
    "keep_out",
    "keep_pose",
    "keypoints",
    "layers",
    "learn_limits",
    "pin",
    "plant_feet",
    "reach",
    "repair_faults",
    "repair_range",
    "restore_travel",
    "review",
    "smooth",
    "solve_bone",
    "solve_chain",
    "stabilize",
]

"""Bonesetter for scripts that run in Blender. Every operator calls one of these functions."""

from . import ik_edit, keypoints, review
from .animation import NeedsBaking
from .baking import bake
from .bvh import export_bvh, import_bvh
from .polishing import enforce_limits, find_contacts, learn_limits, plant_feet, smooth
from .repairing import find_faults, repair_faults, repair_range
from .solving import SolvedBone, solve_bone, solve_chain
from .targets import add_target, aim, pin, reach

__all__ = [
    "NeedsBaking",
    "SolvedBone",
    "add_target",
    "aim",
    "bake",
    "enforce_limits",
    "export_bvh",
    "find_contacts",
    "find_faults",
    "ik_edit",
    "import_bvh",
    "keypoints",
    "learn_limits",
    "pin",
    "plant_feet",
    "reach",
    "repair_faults",
    "repair_range",
    "review",
    "smooth",
    "solve_bone",
    "solve_chain",
]

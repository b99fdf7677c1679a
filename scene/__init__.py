"""Bonesetter for scripts that run in Blender. Every operator calls one of these functions."""

from . import review
from .animation import NeedsBaking
from .baking import bake
from .importing import import_bvh
from .repairing import find_faults, repair_faults, repair_range
from .solving import SolvedBone, solve_bone, solve_chain

__all__ = [
    "NeedsBaking",
    "SolvedBone",
    "bake",
    "find_faults",
    "import_bvh",
    "repair_faults",
    "repair_range",
    "review",
    "solve_bone",
    "solve_chain",
]

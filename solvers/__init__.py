"""Inverse kinematics, batched over frames. Needs numpy only. Bones turn; they never stretch."""

from ..motion import Pose
from .between import BoneSolution, solve_between
from .goals import Goal
from .iterative import ChainSolution, solve_iterative
from .joints import Joints
from .two_bone import TwoBoneSolution, solve_two_bone

__all__ = [
    "BoneSolution",
    "ChainSolution",
    "Goal",
    "Joints",
    "Pose",
    "TwoBoneSolution",
    "solve_between",
    "solve_iterative",
    "solve_two_bone",
]

"""Put a take on another character: match the two skeletons, find a first pose, and keep the contacts."""

from .bone_map import BoneMap, Match
from .pipeline import RetargetedTake, find_map, retarget
from .recognition import UnmatchedSkeleton

__all__ = ["BoneMap", "Match", "RetargetedTake", "UnmatchedSkeleton", "find_map", "retarget"]

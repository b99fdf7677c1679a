"""Put a take on another character: match the two skeletons, find a first pose, and keep the contacts."""

from .bone_map import BoneMap, Match
from .pipeline import Retargeted, find_map, retarget

__all__ = ["BoneMap", "Match", "Retargeted", "find_map", "retarget"]

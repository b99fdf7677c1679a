"""Skeletons, takes and rotation maths. Needs numpy only."""

from .take import Pose, Skeleton, Take

__all__ = ["Pose", "Skeleton", "Take"]

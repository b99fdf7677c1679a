"""BVH files."""

from .file import Bvh

__all__ = ["Bvh"]

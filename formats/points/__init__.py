"""Files of tracked points."""

from .file import read_points, write_points

__all__ = ["read_points", "write_points"]

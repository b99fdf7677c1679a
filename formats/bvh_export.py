"""A released import path, which the bundled example used."""

from .bvh.export import from_take

__all__ = ["from_take"]

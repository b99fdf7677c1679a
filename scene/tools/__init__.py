"""The tools that are not repairs, on an armature."""

"""Whole files into Blender and out of it."""

"""Files that Bonesetter reads and writes itself. Needs no Blender."""

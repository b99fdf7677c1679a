"""What Bonesetter keeps in a .blend file."""

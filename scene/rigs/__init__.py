"""Control rigs: the body is read from the pose that Blender evaluates, and results go onto the animator's controls."""

"""The clip tools on an armature: storing whole takes, reducing keys, joining and exporting."""

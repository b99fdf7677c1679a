"""glTF 2, GLB and VRMA. All that is not a repaired curve is written back as it was read."""

GLTF = (".glb", ".gltf", ".vrma")

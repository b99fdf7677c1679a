"""FBX 7, binary and ASCII. All that is not a repaired curve is written back as it was read."""

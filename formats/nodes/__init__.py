"""What FBX and glTF share: a tree of nodes, whose channels are keyed curves."""

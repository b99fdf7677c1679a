"""An armature to a `Take` (`reading`), and a `Patch` back to its keys (`writing`)."""

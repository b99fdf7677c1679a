"""Actions, curves and keys: reading them in bulk, and changing them whole or not at all."""

"""Finding, repairing and showing the faults of what is in the scene."""

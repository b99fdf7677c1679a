"""The ways to repair a fault. `candidates` tries each that the motion allows."""

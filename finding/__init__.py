"""Find the faults in a take. Needs numpy only."""

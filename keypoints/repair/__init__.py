"""Finding the faults of tracked points, and mending them."""

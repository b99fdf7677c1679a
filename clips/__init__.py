"""From a take to a game clip: trim, loop, join, root motion, mirror, resample and key reduction. Needs numpy only."""

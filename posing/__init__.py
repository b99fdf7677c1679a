"""One weighted IK solve over a stretch of frames, and its terms. Needs numpy only."""

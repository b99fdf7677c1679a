"""What a take leads one to expect in a gap, and how surely. Needs numpy only."""

"""Key reduction that is bounded by how far joints move in the world, not by each curve's own error."""

"""Where a robot arm with a long way to go changes pose, so that it never runs into a stop."""

"""What every layer shares: the progress of long work, and pieces of sentences."""

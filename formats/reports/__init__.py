"""What a run did, as JSON, as a page and as plots."""

"""Body models: templates of named points, and the hinges between them."""

"""The ways to repair a fault. `one_fault` chooses among them."""

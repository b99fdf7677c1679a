"""From tracked points to a model's joint angles."""

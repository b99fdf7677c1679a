"""What every solver means by `reached`."""

REACH = 1e-4  # of the chain's length
ANGLE = 1e-3  # radians

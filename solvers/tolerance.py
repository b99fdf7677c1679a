"""What every solver means by `reached`, and by a jump."""

from ..motion.arrays import Array

REACH = 1e-4  # of the chain's length
ANGLE = 1e-3  # radians
LURCH = 0.7  # radians in one frame


def is_reached(distance: Array, angle: Array) -> Array:
    """Return whether a miss counts as none. `distance` is in chain lengths, and `angle` in radians."""
    return (distance <= REACH) & (angle <= ANGLE)

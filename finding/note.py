"""A remark on a take as a whole."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    kind: str  # way up, offset, heading, jitter, travel, camera, tilt, drift, height, sliding or sinking
    text: str
    tool: str  # the name, in the table of tools, of the one that mends it
    plain: bool = False  # whether no good take has this, so that Clean Up Take may act on it unasked

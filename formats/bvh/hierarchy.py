"""The HIERARCHY part of a BVH file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ...motion import Pose, Skeleton
from ...motion import quaternions as quat
from ...motion.input_limits import HUGE, MAX_BONES, MAX_DEPTH
from ..text import LineError, unique_names

_CHANNEL = re.compile(r"([xyz])(rotation|position|scale)", re.IGNORECASE | re.ASCII)


@dataclass
class Joint:
    name: str
    parent: int
    offset: tuple[float, ...] = (0.0, 0.0, 0.0)
    end: tuple[float, ...] | None = None
    turns: dict[int, int] = field(default_factory=dict)  # axis: column, in the file's order
    moves: dict[int, int] = field(default_factory=dict)


def parse_hierarchy(lines: list[str]) -> tuple[list[Joint], int]:
    """Return the joints, parents first, and the number of columns in a row."""
    joints: list[Joint] = []
    stack: list[int | None] = []  # the open blocks; None is an End Site
    opening: list[int | None] = []  # the block whose brace is due
    width = number = 0
    for number, words in _statements(lines):
        key, inside = words[0].upper(), stack[-1] if stack else -1
        if bool(opening) != (key == "{"):
            raise LineError(number, "an opening brace is missing" if opening else "this brace opens no joint")
        if key == "{":
            stack.append(opening.pop())
        elif key in ("ROOT", "JOINT") and inside is not None:
            if len(joints) == MAX_BONES or len(stack) == MAX_DEPTH:
                raise LineError(number, f"the limits are {MAX_BONES:,} joints and a depth of {MAX_DEPTH}")
            joints.append(Joint(" ".join(words[1:]) or "Joint", inside))
            opening.append(len(joints) - 1)
        elif key == "END" and stack and inside is not None:
            opening.append(None)
        elif key == "}" and stack:
            stack.pop()
        elif key == "OFFSET" and stack:
            if inside is None:
                joints[stack[-2] or 0].end = _offset(number, words)
            else:
                joints[inside].offset = _offset(number, words)
        elif key == "CHANNELS" and stack and inside is not None:
            width += _channels(number, words, joints[inside], width)
        elif key != "HIERARCHY":
            raise LineError(number, f"{words[0][:40]!r} does not belong here in a BVH hierarchy")
    if stack or opening:
        raise LineError(number, "the hierarchy ends with a joint still open")
    if not width:
        raise LineError(max(number, 1), "the hierarchy has no joint with channels")
    return joints, width


def to_skeleton(joints: list[Joint]) -> Skeleton:
    parents, offsets = np.array([joint.parent for joint in joints]), np.array([joint.offset for joint in joints])
    tips = np.zeros_like(offsets)
    for bone, joint in enumerate(joints):
        if (parents == bone).any():
            tips[bone] = offsets[parents == bone].mean(0)
        elif joint.end is not None:
            tips[bone] = joint.end
    return Skeleton(
        unique_names([joint.name for joint in joints]),
        parents,
        Pose(quat.identity(len(joints)), offsets),
        tips,
        can_turn=np.array([bool(joint.turns) for joint in joints]),
        can_move=np.array([bool(joint.moves) for joint in joints]),
    )


def _statements(lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and words of each statement. A brace is one of its own."""
    for number, line in enumerate(lines, 1):
        for part in re.split(r"([{}])", line):
            if words := part.split():
                yield number, words


def _offset(number: int, words: list[str]) -> tuple[float, ...]:
    try:
        offset = tuple(float(word.replace(",", ".")) for word in words[1:])
    except ValueError:
        offset = ()
    if len(offset) != 3 or not all(abs(value) < HUGE for value in offset):
        raise LineError(number, "OFFSET needs three finite numbers")
    return offset


def _channels(number: int, words: list[str], joint: Joint, first_column: int) -> int:
    """Enter a CHANNELS statement's columns in the joint, and return their number."""
    names = words[2:]
    if words[1:2] != [str(len(names))]:
        raise LineError(number, f"CHANNELS names {len(names)} channels, which is not the count that it gives")
    for column, name in enumerate(names, first_column):
        if not (match := _CHANNEL.fullmatch(name)):
            raise LineError(number, f"{name[:40]!r} is not a channel such as Xposition or Zrotation")
        axis = "xyz".index(match[1].lower())
        columns = {"rotation": joint.turns, "position": joint.moves}.get(match[2].lower(), {})
        if axis in columns:
            raise LineError(number, f"the channel {name} is listed twice")
        columns[axis] = column
    return len(names)

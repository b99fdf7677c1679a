"""Files that list a dictionary for each frame, as tools that work image by image write them."""

from __future__ import annotations

import re
from collections import defaultdict

import numpy as np

from .containers import Arrays
from .layouts import SmplLayout, fields_of
from .tracks import FRAME_KEYS, Group

_FRAME_IN_PREFIX = re.compile(r"((?:[^/]*/)*?)([0-9]{1,9})/(.*)", re.DOTALL)


def with_frames_stacked(arrays: Arrays, groups: dict[Group, SmplLayout]) -> Arrays | None:
    """Return the arrays with each person's single poses stacked along time, or None if the groups are not such poses.

    The first number in a group's key is its frame, and the rest of the key tells the people apart.
    """
    people: dict[str, dict[int, Group]] = defaultdict(dict)
    for group, layout in groups.items():
        parts = _FRAME_IN_PREFIX.fullmatch(group.prefix)
        if parts is None or len(fields_of(group, layout, [])[0].values) > 1:
            return None
        people[parts[1] + parts[3]][int(parts[2])] = group
    if max(map(len, people.values()), default=0) < 2:
        return None
    stacked = dict(arrays)
    for prefix, by_frame in people.items():
        frames = sorted(by_frame)
        for key in by_frame[frames[0]].arrays:
            rows = [by_frame[frame].arrays[key] for frame in frames if key in by_frame[frame].arrays]
            if len(rows) == len(frames) and len({row.shape for row in rows}) == 1:
                stacked[prefix + key] = np.concatenate(rows) if rows[0].shape[:1] == (1,) else np.stack(rows)
                for frame in frames:
                    del stacked[by_frame[frame].prefix + key]
        if not any(prefix + key in stacked for key in FRAME_KEYS):
            stacked[prefix + FRAME_KEYS[0]] = np.array(frames)
    return stacked

"""A fault's worst pose before and after, as a stick figure for the report."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...motion import Take
from ...motion.arrays import norm
from ...motion.take import Patch, forward
from ...repair import Fault

_MOST_BONES = 40


def pose_of(take: Take, patches: list[Patch], fault: Fault, up: Any) -> dict[str, Any]:
    """Return the bones at the worst frame, before and after, as lines [x1, y1, x2, y2] from 0 to 100.

    They are seen from the side that shows most. Bones with missing values are left out.
    """
    skeleton, rows = take.skeleton, take.rows(fault.first, fault.last)
    tried = np.unique(np.linspace(rows.start, rows.stop - 1, 7).astype(int))
    before, after = take.local.at(tried), take.local.at(tried)
    for patch in patches:
        inside = np.flatnonzero((tried >= patch.rows.start) & (tried < patch.rows.stop))
        for values, new, bones in zip(
            after, patch.local.at(tried[inside] - patch.rows.start), (patch.turned, patch.moved)
        ):
            values[np.ix_(inside, np.array(bones, int))] = new[:, bones]
    joints = np.array([forward(skeleton.parents, pose).positions for pose in (before, after)])
    joints = joints[:, np.nan_to_num(norm(joints[0] - joints[1])).max(1).argmax()]
    # A root that only marks the floor is no part of the figure.
    drawn = np.flatnonzero((skeleton.parents >= 0) & (norm(skeleton.rest.positions) > 0))
    drawn = drawn[
        (skeleton.parents[skeleton.parents[drawn]] >= 0)
        | (np.bincount(skeleton.parents[drawn])[skeleton.parents[drawn]] > 1)
    ]
    drawn = np.sort(drawn[np.argsort(-norm(skeleton.rest.positions[drawn]))[:_MOST_BONES]])
    ends = joints[:, np.column_stack([skeleton.parents[drawn], drawn])]  # (2, bones, 2, 3)
    if not len(known := ends[np.isfinite(ends).all(-1)]):
        return {}
    level = (known - known.mean(0)) - np.outer((known - known.mean(0)) @ up, up)
    view = np.column_stack([np.linalg.eigh(level.T @ level)[1][:, -1], -up])
    low, high = (known @ view).min(0), (known @ view).max(0)
    flat = np.round((ends @ view - (low + high) / 2) / max((high - low).max(), 1e-30) * 96 + 50).reshape(2, -1, 4)
    lines = [[line.astype(int).tolist() for line in pose if np.isfinite(line).all()] for pose in flat]
    return {"before": lines[0]} | ({"after": lines[1]} if patches else {})

"""Faults of 10 to 45 frames in real marker files, which nobody points out. Usage: marker_faults.py [SEED [ROUNDS]]

Each round puts four faults of every kind into each file, on markers of their own. The error that is left is the sum of
the distances from the file's own values, over every point that the repair changed near a fault too, as a share of the
error that was put in. In a gap, that is the error of a straight line between its bad edges. A point that is left empty
counts as its whole error. The last kind, a smooth drift out and back, has no jump to show it.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from shared import SHARED

from bonesetter.formats.points import read_points
from bonesetter.keypoints import Recording, find_point_faults, mend_points
from bonesetter.keypoints.repair.mending import place_of
from bonesetter.motion.arrays import norm, unit
from bonesetter.motion.series import bridged

FILES = ("pyomeca-upper-limb.c3d", "numediart-rolling.c3d")
KINDS = ("held", "glitch", "gap edges", "swap", "drift")
SEED, ROUNDS = (int(word) for word in (*sys.argv[1:], *("1", "6")[len(sys.argv) - 1 :]))
random = np.random.default_rng(SEED)


def offset() -> np.ndarray:
    """From 3 to 30 cm, in millimetres."""
    return unit(random.normal(size=3)) * 30 * 10 ** random.random()


def damage(points: np.ndarray, kind: str, taken: set[int]) -> tuple[slice, list[int]]:
    while True:
        length, point = random.integers(10, 46), int(random.integers(points.shape[1]))
        rows = slice(start := random.integers(1, len(points) - length - 1), start + length)
        nearest = np.argsort(norm(points[start] - points[start, point]))
        other = int(nearest[random.integers(1, 4)] if random.random() < 0.5 else random.choice(nearest[1:]))
        columns = [point, other] if kind == "swap" else [point]
        if not taken & set(columns) and np.isfinite(points[start - 1 : rows.stop, columns]).all():
            break
    taken.update(columns)
    if kind == "held":
        points[rows, point] = points[start - 1, point]
    elif kind == "glitch":  # half of them wander and shake as well
        wander = np.linspace(0, offset() / 3, length) + random.normal(0, 3, (length, 3))
        points[rows, point] += offset() + wander * (random.random() < 0.5)
    elif kind == "drift":
        points[rows, point] += np.sin(np.linspace(0, np.pi, length + 2)[1:-1, None]) ** 2 * offset()
    elif kind == "swap":
        points[rows, columns] = points[rows, columns[::-1]]
    else:  # one to four bad frames on each side of a gap, which half of the time grow towards it
        before, after, growing = *random.integers(1, 5, 2), random.random() < 0.5
        points[start : start + before, point] += offset() * (np.arange(1, before + 1)[:, None] / before) ** growing
        points[rows.stop - after : rows.stop, point] += offset() * (np.arange(after, 0, -1)[:, None] / after) ** growing
        points[start + before : rows.stop - after, point] = np.nan
    return rows, columns


def measure(name: str, truth: Recording) -> None:
    seen, wrong = truth.confidence > 0, [f for f in find_point_faults(truth) if f.severity or f.kind == "swap"]
    moved = (mend_points(truth, wrong).recording.points != truth.points).any(-1) & seen
    print(f"{name}: with no faults put in, {moved.sum() / seen.sum():.3%} of the points move")
    sums, within = defaultdict(lambda: np.zeros(2)), []
    for _ in range(ROUNDS):
        points, taken = truth.points.copy(), set()
        put = [(kind, *damage(points, kind, taken)) for kind in KINDS * 4]
        damaged = replace(truth, points=points, confidence=np.isfinite(points[..., 0]) * 1.0)
        near = np.zeros(moved.shape, bool)
        for _, rows, columns in put:
            near[max(rows.start - 45, 0) : rows.stop + 45, columns] = True
        # The file's own gaps, far from any fault, take most of the time and have no truth.
        mended = mend_points(damaged, [f for f in find_point_faults(damaged) if near[place_of(truth, f)].any()])
        before, after = norm(bridged(points) - truth.points), norm(mended.recording.points - truth.points)
        for kind, rows, columns in put:
            wide = slice(max(rows.start - 45, 0), rows.stop + 45), columns
            sums[kind] += np.nansum(np.where(np.isnan(after), before, after)[wide]), np.nansum(before[wide])
        for repair in mended.repairs:
            if repair.estimate and np.isfinite(errors := after[place_of(truth, repair.fault)]).any():
                within.append(np.nanmax(errors) <= repair.estimate)
    print(f"{name}: error left:", ", ".join(f"{kind} {left / put_in:.3f}" for kind, (left, put_in) in sums.items()))
    print(f"{name}: {np.mean(within):.0%} of {len(within)} fills stay within their estimate")


for file_name in FILES:
    measure(file_name, read_points(SHARED / "points" / file_name))

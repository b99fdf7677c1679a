"""Tell a hand's fingers apart by where they lie."""

from __future__ import annotations

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import norm, reject, unit
from .names import hints_at
from .parts import FINGERS, Parts
from .shape import Shape

_KNUCKLE = 0.3  # of the way from the wrist to the fingertip: a joint that is nearer lies in the palm
_BY_COUNT = {1: (1,), 2: (1, 3), 3: (1, 2, 4), 4: (1, 2, 3, 4)}  # which fingers a hand with so many has, but the thumb


def find_fingers(shape: Shape, hand: int) -> Parts:
    """Return the first bone of each finger, by the finger's name."""
    paths = _finger_paths(shape, hand)
    if len(paths) < 2:
        return {}
    wrist = shape.samples.at(slice(None), [hand])
    points = [quat.unrotate(wrist.rotations, shape.points(path, shape.samples) - wrist.positions) for path in paths]
    points = [np.median(each, 0) for each in points]
    # Measured along the finger, since a fist brings the tip back to the palm.
    ways = [np.cumsum(norm(np.diff(each, axis=0, prepend=0))) for each in points]
    knuckles = [min(int(np.argmax(way > _KNUCKLE * way[-1])), len(way) - 2) for way in ways]
    # A thumb is the finger that lies furthest from the others, and of two it is the one that points aside.
    middles = np.array([each[knuckle:].mean(0) for each, knuckle in zip(points, knuckles)])
    along = unit(quat.unrotate(shape.rest.rotations[0, hand], _forearm(shape, hand)))
    apart = norm(middles[:, None] - middles).sum(1) / (len(paths) - 1)
    named = np.array(["thumb" in shape.skeleton.names[path[0]].lower() for path in paths])
    thumb = int(np.argmax(apart - middles @ along + named * norm(middles).max()))
    others = [index for index in range(len(paths)) if index != thumb]
    bases = np.array([points[index][knuckles[index]] for index in others])
    towards_thumb = reject(middles[thumb] - bases.mean(0), unit(bases.mean(0)))
    spread = np.linalg.svd(bases - bases.mean(0))[2][0]
    order = np.argsort(-bases @ spread * np.sign(spread @ towards_thumb))[:4]
    fingers = {FINGERS[0]: paths[thumb][0]}
    for place, index in zip(_BY_COUNT[len(order)], order):
        fingers[FINGERS[place]] = paths[others[index]][knuckles[others[index]]]
    return fingers


def _forearm(shape: Shape, hand: int) -> np.ndarray:
    return shape.rest.positions[0, hand] - shape.rest.positions[0, shape.skeleton.parents[hand]]


def _finger_paths(shape: Shape, bone: int) -> list[list[int]]:
    """Return the chains that branch from a hand. Several may share a bone of the palm, which is left out."""
    skeleton, paths = shape.skeleton, []
    for child in skeleton.children[bone]:
        path = shape.longest_path(child)
        if any(len(skeleton.children[each]) > 1 for each in path):
            paths += _finger_paths(shape, child)
        elif shape.reach[child] > 0 and not hints_at(skeleton.names[child], "accessory"):
            paths.append(path)
    # Beside jointed fingers, a lone bone is a socket for a prop.
    jointed = [path for path in paths if len(path) > 1]
    return jointed if len(jointed) > 1 else paths

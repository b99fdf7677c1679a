"""Two bones and a hinge, by the law of cosines.

The given pose is first bent about its own hinge until it spans the distance, and then swung as one piece. Aiming each
bone at its new joint would be shorter, but it twists the two against each other, which no elbow does.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..motion import quaternions as quat
from ..motion.arrays import TINY, Array, cross, dot, norm, perpendicular, reject, unit
from .tolerance import REACH

_FLAT = 1e-6  # the sine below which two directions define no plane


@dataclass(frozen=True)
class TwoBoneSolution:
    """The limb that `solve_two_bone` gives. A bone's new rotation is its turn times its old rotation."""

    middle: Array  # (..., 3)
    end: Array  # (..., 3)
    upper_turn: Array  # (..., 4)
    lower_turn: Array  # (..., 4)
    miss: Array  # (...): from the end to the target
    reached: Array  # (...)


def solve_two_bone(
    root: Array,
    middle: Array,
    end: Array,
    target: Array,
    *,
    pole: Array | None = None,
    hinge: Array | None = None,
    invert: bool = False,
    softness: float = 0.0,
) -> TwoBoneSolution:
    """Bring the end of a limb to a target. All are points (..., 3) in one space.

    `root`, `middle` and `end` are a reference pose, which gives the lengths and the side that the joint bends to.
    `pole` is a point for the joint to face instead, and `invert` sends it to the opposite side. `hinge` is the axis
    that a straight reference bends about, by the right-hand rule. `softness` is the share of full reach over which
    the limb eases into being straight, so that a knee does not snap; it falls a little short there.
    """
    root, middle, end, target = np.broadcast_arrays(*(np.asarray(p, float) for p in (root, middle, end, target)))
    upper, lower = middle - root, end - middle
    a, b, wanted = norm(upper), norm(lower), norm(target - root)
    span = np.clip(_soften(wanted, a + b, softness), np.abs(a - b), a + b)

    axis = _first_usable(
        cross(unit(upper), unit(lower)),
        None if hinge is None else reject(unit(np.asarray(hinge, float)), unit(upper)),
        None if pole is None else cross(unit(pole - root), unit(end - root)),
        perpendicular(upper),
    )
    bend = np.arccos(np.clip((span**2 - a**2 - b**2) / np.maximum(2 * a * b, TINY), -1, 1))
    bent_by = np.arctan2(dot(cross(upper, lower), axis), dot(upper, lower))
    flex = quat.exp(axis * np.where(a * b > 0, bend - bent_by, 0)[..., None])

    # Folded flat, the limb spans nothing; it then opens at right angles to its bones.
    size = np.maximum(a + b, TINY)[..., None]
    bent = _first_usable((upper + quat.rotate(flex, lower)) / size, cross(axis, unit(upper)))
    held = _first_usable((end - root) / size, bent)
    direction = _first_usable((target - root) / size, held)
    swing = quat.multiply(quat.between(held, direction), quat.between(bent, held))

    side = cross(direction, quat.rotate(swing, axis))
    facing = side if pole is None else _first_usable(reject(unit(pole - root), direction), side)
    swivel = np.arctan2(dot(cross(side, facing), direction), dot(side, facing)) + np.pi * invert
    upper_turn = quat.multiply(quat.exp(direction * swivel[..., None]), swing)
    lower_turn = quat.multiply(upper_turn, flex)

    new_middle = root + quat.rotate(upper_turn, upper)
    new_end = new_middle + quat.rotate(lower_turn, lower)
    miss = norm(new_end - target)
    return TwoBoneSolution(new_middle, new_end, upper_turn, lower_turn, miss, miss <= REACH * (a + b))


def _soften(distance: Array, reach: Array, softness: float) -> Array:
    """Return the distance unchanged up to the soft zone, and from there easing towards full reach."""
    zone = np.maximum(softness * reach, TINY)
    into = np.maximum(distance - (reach - zone), 0)
    return np.where(into > 0, reach - zone * np.exp(-np.minimum(into / zone, 50)), distance)


def _first_usable(first: Array, *others: Array | None) -> Array:
    """Return the direction of the first of these vectors that is long enough to have one."""
    for other in others:
        if other is not None:
            first = np.where((norm(first) > _FLAT)[..., None], first, other)
    return unit(first)

"""Which axis a body really stands along, when that may not be the one that its file or scene calls up."""

from __future__ import annotations

import numpy as np

from ..motion.arrays import Array, norm
from ..motion.limbs import Limb
from ..motion.series import ranked
from ..motion.take import Pose, Take
from .take_analysis import TakeAnalysis
from .upright import rest_up

Y_UP, Z_UP = np.eye(3)[1:]
_AXES = np.vstack([np.eye(3), -np.eye(3)])
_SAMPLES = 200
_FIRST_PART = 1500  # frames
_LOW = 0.2  # body sizes above the lowest point, within which a hand or a foot may bear the body
_TALL = 0.25  # body sizes: the least height of a standing body's centre of mass
_UPRIGHT = np.cos(np.radians(40))  # of the line from the supports to the centre of mass
_OFTEN, _CLEARLY = 0.3, 2.5  # the least score of another axis, and how many times the expected one's it must be
_BEARING = 0.7  # of the hub's speed: a foot that bears the body is slower
_LYING = 0.45  # body sizes: the greatest height of the hips in a body that lies or crawls
_CRAWLED = 1.0  # body sizes: further than hips rise and fall
_AT_ZERO = 0.12  # body sizes


def way_up(analysis: TakeAnalysis, insist: bool = False) -> Array:
    """Return the axis (3,) that the body stands along. It is the expected one unless the motion clearly says otherwise.

    A body that lies, swims or flies looks like one that stands along another axis, but its feet do not bear it.
    `insist` says that it does stand, whatever its feet do.
    """
    expected = _expected_up(analysis)
    if not _legs(analysis) or len(analysis) < 8:
        return expected
    scores, bearing = _standing(analysis)
    best = _AXES[scores.argmax()]
    if scores.max() < max(_OFTEN, _CLEARLY * scores[(_AXES @ expected).argmax()]):
        return expected
    if insist or rest_up_axis(analysis) @ best > 0.9:
        return best
    borne, upside_down = bearing[scores.argmax()], best @ expected < -0.9
    hips = analysis.world.positions[:, analysis.body.hub] / analysis.size
    if np.ptp(hips @ best) > max(np.ptp(hips @ expected), _CRAWLED):  # it travels head first
        return expected
    if touches_zero(analysis, expected):  # it may lie on the floor, or stand on its hands
        return best if borne and ranked(hips @ expected, 0.5) > (_TALL if upside_down else _LYING) else expected
    return best if borne or upside_down else expected


def proper_up(analysis: TakeAnalysis, found: Array) -> Array:
    """Return the axis that a take should stand along, given the one that it does.

    Where the format states none, Y and Z are both in use, so a take that was made for either keeps it.
    """
    if analysis.take.up is None and found @ (Y_UP + Z_UP) > 0.9 and touches_zero(analysis, found):
        return found
    return _expected_up(analysis)


def world_up(analysis: TakeAnalysis) -> Array:
    """Return the axis (3,) that the take's floor is level about: the stated one, or else Y or Z."""
    expected, stance = _expected_up(analysis), analysis.stance
    # A take that has yet to be stood upright has its floor under its feet, whatever is stated.
    if stance.legs and stance.up @ expected < 0.7 and (found := way_up(analysis)) @ stance.up > 0.7:
        return found
    if analysis.take.up is not None:
        return expected
    floors = [axis for axis in (Y_UP, Z_UP) if touches_zero(analysis, axis)]
    if stance.legs and len(floors) == 1 and stance.up @ floors[0] > 0.9:
        return floors[0]
    if rest_up_axis(analysis) @ (Y_UP + Z_UP) > 0.9:
        return expected
    for world in (analysis.skeleton.rest_in_world().at(None), _samples(analysis)):
        points = analysis.body.points(world) / analysis.size
        # A body near the origin touches zero along a level axis too, but it does not rise above it there.
        y, z = (analysis.body.centre(points).mean(0) @ axis * _is_on_zero(points, axis) for axis in (Y_UP, Z_UP))
        if max(y, z) > _AT_ZERO:
            return Z_UP if z > y else Y_UP
    return Z_UP if min(stance.up @ Z_UP, way_up(analysis, insist=True) @ Z_UP) > 0.9 else expected


def is_z_up(take: Take) -> bool:
    """Return whether a take from a file that states no up axis was made with Z up, going by its first part."""
    analysis = TakeAnalysis(take.part(slice(0, _FIRST_PART)))
    return bool(proper_up(analysis, way_up(analysis)) @ Z_UP > 0.9)


def touches_zero(analysis: TakeAnalysis, axis: Array) -> bool:
    """Return whether the body's lowest point along an axis is mostly at zero, as it is on a floor there."""
    return _is_on_zero(analysis.body.points(_samples(analysis)) / analysis.size, axis)


def _is_on_zero(points: Array, axis: Array) -> bool:
    return bool(ranked(np.abs((points @ axis).min(1)), 0.7) < _AT_ZERO)


def _samples(analysis: TakeAnalysis) -> Pose:
    return analysis.world.at(slice(None, None, max(len(analysis) // _SAMPLES, 1)))


def _expected_up(analysis: TakeAnalysis) -> Array:
    if analysis.take.up is not None:
        return analysis.take.up
    return Z_UP if rest_up_axis(analysis) @ Z_UP > 0.9 else Y_UP


def _own_limbs(analysis: TakeAnalysis) -> list[Limb]:
    """Return the limbs of the largest body, which those of another beside it do not bear."""
    return [limb for limb in analysis.limbs if analysis.skeleton.lineage[analysis.body.hub, limb.end]]


def _legs(analysis: TakeAnalysis) -> list[Limb]:
    """Return the pair of limbs that hangs nearest to the hub: a person's legs, or an animal's hind legs."""
    paired = [limb for limb in _own_limbs(analysis) if limb.twin is not None]
    return sorted(paired, key=lambda limb: analysis.skeleton.lineage[:, limb.path[0]].sum())[:2]


def rest_up_axis(analysis: TakeAnalysis) -> Array:
    """Return the axis that the rest pose stands along, or zero."""
    skeleton, legs = analysis.skeleton, _legs(analysis)
    return rest_up(skeleton.rest_in_world(), legs) if legs else np.zeros(3)


def _standing(analysis: TakeAnalysis) -> tuple[Array, Array]:
    """Return for each axis how often the body stands along it, and whether the limbs that it stands on bear it.

    It stands when its centre of mass is over the ends of its lowest limbs, a leg among them. That counts for more if
    they are still.
    """
    body, ends = analysis.body, [limb.end for limb in _own_limbs(analysis)]
    legs = [ends.index(leg.end) for leg in _legs(analysis)]
    lag = min(max(round(0.15 * analysis.take.rate), 1), len(analysis) // 2)
    rows = np.arange(0, len(analysis) - lag, max(len(analysis) // _SAMPLES, 1))
    world = analysis.world.at(rows)
    points, places = body.points(world) / analysis.size, world.positions[:, ends] / analysis.size
    moves = norm(analysis.world.positions[rows + lag] - world.positions) / analysis.size + 1e-5
    scores, bearing = np.zeros(len(_AXES)), np.zeros(len(_AXES), bool)
    for index, axis in enumerate(_AXES):
        low = places @ axis < (points @ axis).min(1, keepdims=True) + _LOW
        levers = body.centre(points) - (places * low[..., None]).sum(1) / np.maximum(low.sum(1), 1)[:, None]
        stands = low[:, legs].any(1) & (levers @ axis > np.maximum(_UPRIGHT * norm(levers), _TALL))
        slowest = np.where(low, moves[:, ends], np.inf).min(1)
        scores[index] = np.mean(stands * np.where(slowest < 1.5 * moves[:, ends].min(1), 1, 0.3))
        bearing[index] = stands.any() and ranked((slowest / moves[:, body.hub])[stands], 0.4) < _BEARING
    return scores, bearing

"""Share each limb's twist along it, so that no one joint wrings the skin. No joint moves."""

from __future__ import annotations

import numpy as np

from ..motion import Pose
from ..motion import quaternions as quat
from ..motion.arrays import Array, dot, norm, reject, unit
from ..motion.limbs import Limb
from ..motion.series import smoothstep
from .figure import Figure
from .names import hints_at

_ON_THE_BONE = 0.06  # of a long bone's length: how far a twist bone may lie beside it
_UNWINDS = 0.9  # radians short of a half turn, where the way round is in doubt and the share fades out


def share_twist(figure: Figure, local: Pose, neutral: Pose) -> None:
    """Change `local` (frames, bones) in place. Twist bones may lie in a limb's chain, or hang beside it."""
    if figure.four_legged:
        return
    for limb in figure.limbs:
        _share_upper(figure, local, limb)
        _share_lower(figure, local, neutral, limb)


def _share_upper(figure: Figure, local: Pose, limb: Limb) -> None:
    """Spread an upper arm's or thigh's twist over its twist bones, from none at the top to all at the hinge."""
    chain = figure.shape.chain(limb.upper, limb.lower)
    beside = _bones_beside(figure, chain)
    if len(chain) == 2 and not beside:
        return
    turn = quat.relative(figure.idle.rotations[limb.upper], local.rotations[:, limb.upper])
    twist = _twist(turn, _axis(figure, chain, limb.upper))
    shares = {bone: (place + 1) / (len(chain) - 1) - 1 for place, bone in enumerate(chain[:-1])}
    _roll(figure, local, chain, twist, shares, {bone: along - 1 for bone, along in beside.items()})


def _share_lower(figure: Figure, local: Pose, neutral: Pose, limb: Limb) -> None:
    """Spread a hand's or foot's twist over the twist bones above it. A forearm with none takes half."""
    chain = figure.shape.chain(limb.lower, limb.end)
    beside = _bones_beside(figure, chain)
    shares = {bone: place / (len(chain) - 1) for place, bone in enumerate(chain[:-1])}
    if len(chain) == 2 and not beside:
        if limb in figure.feet or figure.skeleton.controls is not None:  # a control rig shares it out by itself
            return
        shares = {limb.lower: 0.5}
    untwisted = quat.relative(figure.idle_world.rotations[0, chain[-2]], figure.idle_world.rotations[0, limb.end])
    if not figure.rests_standing:
        untwisted = quat.relative(neutral.rotations[0, chain[-2]], neutral.rotations[0, limb.end])
    turn = quat.multiply(local.rotations[:, limb.end], quat.inverse(untwisted))
    _roll(figure, local, chain, _twist(turn, _axis(figure, chain, chain[-2])), shares, beside)


def _axis(figure: Figure, chain: list[int], bone: int) -> Array:
    """Return the way that a chain runs, in the space of one of its bones."""
    world = figure.idle_world.at(0)
    return unit(quat.unrotate(world.rotations[bone], world.positions[chain[-1]] - world.positions[chain[0]]))


def _twist(turn: Array, axis: Array) -> Array:
    angle = quat.twist_angle(turn, axis)
    return angle * smoothstep((np.pi - np.abs(angle)) / _UNWINDS)


def _bones_beside(figure: Figure, chain: list[int]) -> dict[int, float]:
    """Return the twist bones that hang from a chain without being in it, each with how far along it lies."""
    skeleton, world = figure.skeleton, figure.idle_world
    start, span = world.positions[0, chain[0]], world.positions[0, chain[-1]] - world.positions[0, chain[0]]
    found = {}
    for bone in np.flatnonzero(skeleton.lineage[chain[0]] & ~skeleton.lineage[chain[-1]] & skeleton.can_turn).tolist():
        offset = (world.positions[0, bone] - start) / norm(span)
        along = float(dot(offset, unit(span)))
        # A helper on the joint itself is only taken for a twist bone if it is named so.
        margin = -0.05 if hints_at(skeleton.names[bone], "twist") else 0.05
        if bone not in chain and norm(reject(offset, unit(span))) < _ON_THE_BONE and margin < along < 1 - margin:
            found[bone] = float(np.clip(along, 0.15, 0.9))
    return found


def _roll(
    figure: Figure, local: Pose, chain: list[int], twist: Array, shares: dict[int, float], beside: dict[int, float]
) -> None:
    """Roll bones about the limb by their shares of the twist, and turn their children back."""
    skeleton = figure.skeleton
    for bone, share in (shares | beside).items():
        if share and skeleton.can_turn[bone]:
            # A bone of the chain rolls about the line to the next joint, which then stays exactly in place.
            axis = (
                unit(figure.idle.positions[chain[chain.index(bone) + 1]])
                if bone in shares
                else _axis(figure, chain, bone)
            )
            roll = quat.exp(np.outer(share * twist, axis))
            local.rotations[:, bone] = quat.multiply(local.rotations[:, bone], roll)
            for child in skeleton.children[bone]:
                if child in chain or child in beside:
                    local.rotations[:, child] = quat.relative(roll, local.rotations[:, child])

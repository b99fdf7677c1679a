"""Whether a converted file has its joints where the original has them."""

from __future__ import annotations

import numpy as np

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from .clock import SampleTimes
from .performance import Performance, performances
from .player import Player
from .tree import NodeFile

_SAMPLES = 200  # frames that are compared
_TOLERANCE = 0.005  # of the skeleton's size


def moved_joints(cast: list[Performance], converted: NodeFile) -> list[str]:
    """Return a warning for each take whose joints are elsewhere in the converted file. Names pair them up."""
    warnings, others = [], performances(converted)
    for own in cast:
        names = [own.file.nodes[node].name for node in own.character.bones]
        twins = [other for other in others if other.clip.name == own.clip.name and set(names) <= set(_by_name(other))]
        if not twins or len(set(names)) < len(names):
            continue
        times = own.clock.times[:: max(len(own.clock.times) // _SAMPLES, 1)]
        seconds = (times - own.clock.times[0]) / own.file.timebase.ticks
        before = joint_origins(own, names, seconds)
        misses = np.nan_to_num([norm(joint_origins(twin, names, seconds) - before).max(0) for twin in twins])
        miss = misses[misses.max(1).argmin()]
        if miss.max() > _TOLERANCE * norm(np.ptp(np.nan_to_num(before[0]), axis=0)) + 1e-6:
            joint = names[miss.argmax()]
            warnings.append(
                f"The conversion moves joints in {own.clip.name}, by up to {100 * miss.max():.2g} cm ({joint})."
            )
    return warnings


def _by_name(performance: Performance) -> dict[str, int]:
    return {performance.file.nodes[node].name: node for node in performance.character.bones}


def joint_origins(performance: Performance, names: list[str], seconds: Array) -> Array:
    """Return where the named nodes are (seconds, names, 3), in metres with Y up, that long after the take starts."""
    file, character, own_clock = performance.file, performance.character, performance.clock
    times = own_clock.times[0] + seconds * file.timebase.ticks
    player = Player(file.nodes, performance.clip, SampleTimes(times, seconds, own_clock.rate, own_clock.slack))
    world = {-1: Pose(quat.identity(len(times)), np.zeros((len(times), 3)))}
    for node in character.above + character.bones:
        world[node] = world[file.nodes[node].parent].carry(player.local(node))
    nodes = map(_by_name(performance).__getitem__, names)
    origins = [world[node].positions + quat.rotate(world[node].rotations, player.placed(node).origin) for node in nodes]
    turn, metres = file.upright
    return metres * quat.rotate(turn, np.stack(origins, 1))

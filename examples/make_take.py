"""Make the bundled take: a figure who walks a curve, looks about and waves. Usage: make_take.py FOLDER

Y is up, and lengths are in metres.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.points import write_points
from bonesetter.keypoints import Recording
from bonesetter.motion import Pose, Skeleton, Take
from bonesetter.motion import quaternions as quat
from bonesetter.solvers import solve_two_bone

X, Y, Z = np.eye(3)
STRIDE_TIME, STANCE = 1.1, 0.6  # seconds per stride, and the share of it that a foot is down
SPEED, RADIUS = 0.85, 2.5


def skeleton() -> Skeleton:
    bones = {"Hips": (None, (0, 0.95, 0)), "Spine": ("Hips", (0, 0.1, 0)), "Chest": ("Spine", (0, 0.2, 0))}
    bones["Head"] = ("Chest", (0, 0.27, 0))
    tips = {"Hips": (0, 0.1, 0), "Chest": (0, 0.27, 0), "Head": (0, 0.22, 0.02)}
    for side, x in (("L", 1), ("R", -1)):
        bones[f"UpperArm.{side}"] = ("Chest", (0.19 * x, 0.19, 0))
        bones[f"Forearm.{side}"] = (f"UpperArm.{side}", (0, -0.3, 0))
        bones[f"Hand.{side}"] = (f"Forearm.{side}", (0, -0.26, 0))
        bones[f"Thigh.{side}"] = ("Hips", (0.09 * x, -0.03, 0))
        bones[f"Shin.{side}"] = (f"Thigh.{side}", (0, -0.43, 0))
        bones[f"Foot.{side}"] = (f"Shin.{side}", (0, -0.42, 0))
        tips |= {f"Hand.{side}": (0, -0.15, 0), f"Foot.{side}": (0, -0.07, 0.16)}
    names = tuple(bones)
    tips = {parent: offset for parent, offset in bones.values()} | tips
    parents = np.array([names.index(parent) if parent else -1 for parent, _ in bones.values()])
    rest = Pose(quat.identity(len(names)), np.array([offset for _, offset in bones.values()], float))
    return Skeleton(names, parents, rest, np.array([tips[name] for name in names], float), parents > -2, parents < 0)


def turn(axis: np.ndarray, angles: np.ndarray) -> np.ndarray:
    return quat.exp(np.multiply.outer(angles, axis))


def ease(share: np.ndarray) -> np.ndarray:
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def on_path(time: np.ndarray, sideways: float | np.ndarray = 0.0) -> Pose:
    heading = turn(Y, SPEED * time / RADIUS)
    return Pose(heading, RADIUS * X + quat.rotate(heading, np.multiply.outer(sideways - RADIUS + 0 * time, X)))


def walk(seconds: float = 10.0, rate: float = 30.0, seed: int = 1) -> Take:
    """The motion as it really was."""
    body, random = skeleton(), np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    local = body.rest.at(np.tile(np.arange(len(body)), (len(time), 1)))
    take = Take(body, local, np.arange(1.0, len(time) + 1), rate)
    rotations = dict(zip(body.names, np.swapaxes(local.rotations, 0, 1)))
    phase = 2 * np.pi * time / STRIDE_TIME

    def drift(size: float) -> np.ndarray:
        """No two strides are alike."""
        speeds, starts = random.uniform(0.6, 3.5, 5), random.uniform(0, 7, 5)
        return size * np.sin(np.outer(time, speeds) + starts).sum(1) / 2

    def pose(name: str, pitch: np.ndarray, yaw: np.ndarray, roll: np.ndarray) -> None:
        rotations[name][:] = quat.multiply(turn(Y, yaw), quat.multiply(turn(Z, roll), turn(X, pitch)))

    hips = on_path(time, 0.02 * np.sin(phase))
    local.positions[:, 0] = hips.positions + np.outer(0.885 - 0.018 * np.cos(2 * phase - 0.5) + drift(0.004), Y)
    pose("Hips", 0.04 + drift(0.015), -0.09 * np.cos(phase), 0.04 * np.sin(phase))
    rotations["Hips"][:] = quat.multiply(hips.rotations, rotations["Hips"])
    pose("Spine", drift(0.02), 0.08 * np.cos(phase), drift(0.01) - 0.03 * np.sin(phase))
    pose("Chest", drift(0.02), 0.07 * np.cos(phase) + drift(0.03), drift(0.015))
    pose("Head", drift(0.07), drift(0.3) - 0.06 * np.cos(phase), drift(0.03))
    for side, x in (("L", 1), ("R", -1)):
        swing = x * np.cos(phase) * (1 + drift(0.15))
        wave = (x < 0) * ease(time % 10 - 5.5) * ease(9 - time % 10)
        pose(
            f"UpperArm.{side}",
            0.4 * swing * (1 - wave) - 1.1 * wave,
            drift(0.08) + 0.6 * x * wave,
            x * (0.12 + drift(0.03) + 0.3 * wave),
        )
        bend = 0.45 - 0.2 * x * np.cos(phase - 0.5) + drift(0.05) + wave * (1 + 0.3 * np.sin(9 * time))
        rotations[f"Forearm.{side}"][:] = turn(X, -bend)
        pose(f"Hand.{side}", drift(0.08), drift(0.1), drift(0.06))
        _step(take, side, time, x)
    # Like any capture, it trembles a little.
    local.rotations[:] = quat.multiply(local.rotations, quat.exp(random.normal(0, 3e-4, local.positions.shape)))
    return take


def _step(take: Take, side: str, time: np.ndarray, x: int) -> None:
    """Plant the foot, roll it off the toes and swing it on; the knee follows by IK."""
    thigh, shin, foot = take.skeleton.indices(f"{name}.{side}" for name in ("Thigh", "Shin", "Foot"))
    delay = (x < 0) / 2
    stride, share = np.divmod(time / STRIDE_TIME - delay, 1)
    flight = (share - STANCE) / (1 - STANCE)
    place = on_path((stride + ease(flight) + delay + STANCE / 2) * STRIDE_TIME, 0.09 * x)
    pitch = 0.6 * ease((share - 0.4) / 0.28) * (1 - ease((share - 0.66) / 0.32))
    facing, toe = quat.multiply(place.rotations, turn(X, pitch)), take.skeleton.tips[foot]
    lift = 0.06 * np.sin(np.pi * np.clip(flight, 0, 1)) ** 2
    ankle = place.positions + quat.rotate(place.rotations, toe * Z) + np.outer(lift, Y) - quat.rotate(facing, toe)
    world = take.world()
    joints = (world.positions[:, bone] for bone in (thigh, shin, foot))
    leg = solve_two_bone(*joints, ankle, hinge=quat.rotate(world.rotations[:, 0], X), softness=0.01)
    upper, lower = (quat.multiply(part, world.rotations[:, 0]) for part in (leg.upper_turn, leg.lower_turn))
    for bone, parent, own in ((thigh, world.rotations[:, 0], upper), (shin, upper, lower), (foot, lower, facing)):
        take.local.rotations[:, bone] = quat.relative(parent, own)


def turned_in_world(take: Take, rows: slice, turned: list[str], held: str, vectors: np.ndarray) -> None:
    """Turn some bones by rotation vectors (rows, 3) in the world, while another keeps its orientation."""
    world, parents = take.world().rotations[rows].copy(), take.skeleton.parents
    bones = take.skeleton.indices(turned)
    world[:, bones] = quat.multiply(quat.exp(vectors)[:, None], world[:, bones])
    for bone in take.skeleton.indices([*turned, held]):
        take.local.rotations[rows, bone] = quat.relative(world[:, parents[bone]], world[:, bone])


def swivel(take: Take, rows: slice, turned: list[str], held: str, angle: float | np.ndarray) -> None:
    """Swing bones about the line to a joint, which therefore stays in place."""
    top, end = take.world().positions[rows][:, take.skeleton.indices([turned[0], held])].swapaxes(0, 1)
    axes = (end - top) / np.linalg.norm(end - top, axis=1, keepdims=True)
    turned_in_world(take, rows, turned, held, axes * np.reshape(angle, (-1, 1)))


def damaged(clean: Take) -> Take:
    """The ten-second walk as a bad day at the studio leaves it."""
    take = replace(clean, local=clean.local.copy())

    def during(start: float, seconds: float) -> slice:
        return slice(round(start * take.rate), round((start + seconds) * take.rate))

    swivel(take, during(1.3, 0.6), ["Thigh.L", "Shin.L"], "Foot.L", 1.5)
    frozen, leg = during(3.0, 0.6), take.skeleton.indices(["Thigh.R", "Shin.R", "Foot.R"])
    take.local.rotations[frozen, leg] = take.local.rotations[frozen.start - 1, leg]
    take.local.positions[during(4.8, 0.4), 0] += (0.3, 0.45, 0)
    swivel(take, during(6.8, 0.7), ["UpperArm.R", "Forearm.R"], "Hand.R", -1.7)
    turned_in_world(take, during(8.7, 0.4), ["UpperArm.L"], "Forearm.L", np.array([[0.3, 0.2, 1.3]]))
    return take


def tracked(take: Take) -> Recording:
    """The joints as a camera system reports them: by its own names, to the millimetre, and with a hole."""
    world, names = take.world(), take.skeleton.names
    tips = world.positions + quat.rotate(world.rotations, take.skeleton.tips)
    joints = {
        "Thigh": "Hip",
        "Shin": "Knee",
        "Foot": "Ankle",
        "UpperArm": "Shoulder",
        "Forearm": "Elbow",
        "Hand": "Wrist",
    }
    points = {
        side + joint: world.positions[:, names.index(f"{bone}.{side}")]
        for side in "LR"
        for bone, joint in joints.items()
    }
    points |= {f"{side}BigToe": tips[:, names.index(f"Foot.{side}")] for side in "LR"} | {
        "Head": tips[:, names.index("Head")]
    }
    points["LKnee"][40:50] = np.nan
    return Recording.of(list(points), np.stack(list(points.values()), 1).round(3), rate=take.rate)


if __name__ == "__main__":
    from_take(damaged(walk())).write(Path(sys.argv[1], "walk.bvh"))
    write_points(Path(sys.argv[1], "walk.csv"), tracked(walk(3.0)))

"""Made-up characters to retarget onto, and the bundled figure doing things with its hands."""

from dataclasses import replace

import numpy as np
from takes import walk

from bonesetter.motion import Pose, Skeleton, Take
from bonesetter.motion import quaternions as quat
from bonesetter.motion.take import forward
from bonesetter.retarget.shape import at_rest
from bonesetter.solvers import solve_two_bone

X, Y, Z = np.eye(3)
SIDES = {"L": X, "R": -X}


def from_joints(joints, tips):
    """`joints` has each bone's parent and its head in the world, and `tips` each last bone's tip from its head."""
    names = tuple(joints)
    parents = np.array([names.index(parent) if parent else -1 for parent, _ in joints.values()])
    heads = np.array([head for _, head in joints.values()], float)
    offsets = heads - np.where(parents[:, None] < 0, 0, heads[parents])
    ends = [tips[name] if name in tips else offsets[parents == bone].mean(0) for bone, name in enumerate(names)]
    movable = np.array([name in ("Root", "Hips") for name in names])
    return Skeleton(
        names, parents, Pose(quat.identity(len(names)), offsets), np.array(ends, float), parents > -2, movable
    )


def person(leg=0.7, arm=0.62, shoulders=0.22, droop=0.0, spines=3, twists="", extras=()):
    """Y is up and Z forward. `twists` is "in" the chains or "beside" them. `extras` names what else it has."""
    top = leg + 0.1
    joints, tips = {"Root": (None, 0 * X)} if "root" in extras else {}, {"Head": 0.2 * Y}
    joints["Hips"] = ("Root" if joints else None, (top + 0.05) * Y)

    def add(name, parent, step):
        joints[name] = parent, joints[parent][1] + step
        return name

    def long_bone(name, end, step):
        if twists == "beside":
            tips[add(f"{name}+", name, step / 2)] = step / 4
        return add(end, add(f"{name}+", name, step / 2), step / 2) if twists == "in" else add(end, name, step)

    chest = "Hips"
    for number in range(spines):
        chest = add(f"Spine{number}", chest, 0.36 / spines * Y)
    add("Head", add("Neck", chest, 0.14 * Y), 0.08 * Y)
    for side, out in SIDES.items():
        long_bone(add(f"Thigh.{side}", "Hips", 0.12 * out - 0.05 * Y), f"Shin.{side}", -0.52 * leg * Y)
        foot = long_bone(f"Shin.{side}", f"Foot.{side}", -0.48 * leg * Y)
        tips[add(f"Toe.{side}", foot, 0.13 * Z - 0.08 * Y) if "toes" in extras else foot] = (
            0.07 * Z if "toes" in extras else 0.16 * Z - 0.1 * Y
        )
        collar = add(f"Collar.{side}", chest, 0.03 * out + 0.1 * Y) if "collars" in extras else chest
        joints[f"UpperArm.{side}"] = collar, joints[chest][1] + shoulders * out + 0.1 * Y
        along = np.cos(droop) * out - np.sin(droop) * Y
        long_bone(f"UpperArm.{side}", f"Forearm.{side}", 0.52 * arm * along)
        hand = long_bone(f"Forearm.{side}", f"Hand.{side}", 0.48 * arm * along)
        for name, base, way in _fingers(along) if "fingers" in extras else ():
            last = add(f"{name}2.{side}", add(f"{name}1.{side}", hand, base), 0.035 * way)
            tips[last] = 0.03 * way
        if "fingers" not in extras:
            tips[hand] = 0.15 * along
        for name, parent, count in (("Lock", "Head", 9), ("Panel", "Hips", 4)):
            for number in range(count if "dressed" in extras else 0):
                parent = add(f"{name}{number}.{side}", parent, 0.02 * out - 0.1 * Y)
                tips |= {parent: -0.1 * Y} if number == count - 1 else {}
    return from_joints(joints, tips)


def _fingers(along):
    yield "Thumb", 0.03 * along + 0.03 * Z, (along + Z) / 2**0.5
    for name, aside in (("Ring", -0.01), ("Index", 0.03), ("Little", -0.03), ("Middle", 0.01)):
        yield name, 0.09 * along + aside * Z, along


def animal(body=0.6, leg=0.5):
    joints = {"Hips": (None, leg * Y), "Back": ("Hips", leg * Y + body / 2 * Z), "Chest": ("Back", leg * Y + body * Z)}
    joints |= {
        "Neck": ("Chest", (leg + 0.05) * Y + (body + 0.1) * Z),
        "Head": ("Neck", (leg + 0.15) * Y + (body + 0.2) * Z),
    }
    joints |= {"Tail": ("Hips", leg * Y - 0.08 * Z), "Tail2": ("Tail", leg * Y - 0.25 * Z)}
    tips = {"Head": 0.15 * Z, "Tail2": -0.15 * Z}
    for side, out in SIDES.items():
        for limb, parent, way in (("Hind", "Hips", Z), ("Fore", "Chest", -Z)):
            top = joints[parent][1] + 0.08 * out
            for name, down, ahead in (("1", 0, 0), ("2", 0.38, 0.14), ("3", 0.75, -0.08)):
                joints[f"{limb}{name}.{side}"] = parent, top + leg * (ahead * way - down * Y)
                parent = f"{limb}{name}.{side}"
            tips[parent] = leg * (0.08 * way - 0.25 * Y)
    return from_joints(joints, tips)


def prowl(count=90):
    """The animal crouches and sways over four feet that stay where they are."""
    skeleton, time = animal(), np.arange(count) / 30
    take = Take(skeleton, skeleton.rest.at(np.tile(np.arange(len(skeleton)), (count, 1))), time * 30 + 1, 30.0)
    standing = take.world()
    take.local.positions[:, 0] += np.outer(np.sin(2 * time), 0.06 * Z) - np.outer(np.sin(1.3 * time) ** 2, 0.1 * Y)
    for name in (name for name in skeleton.names if name[4:5] == "3"):
        end = skeleton.names.index(name)
        reach(take, end, standing.positions[:, end], rotations=standing.rotations[:, end])
    return take


def reach(take, end, places, pole=None, rotations=None):
    """Bend a limb of the take so that its end is at these places."""
    world, parents = take.world(), take.skeleton.parents
    lower, upper = parents[end], parents[parents[end]]
    solved = solve_two_bone(*(world.positions[:, bone] for bone in (upper, lower, end)), places, pole=pole)
    turns = [
        quat.multiply(turn, world.rotations[:, b])
        for turn, b in ((solved.upper_turn, upper), (solved.lower_turn, lower))
    ]
    take.local.rotations[:, upper] = quat.relative(world.rotations[:, parents[upper]], turns[0])
    take.local.rotations[:, lower] = quat.relative(*turns)
    if rotations is not None:
        take.local.rotations[:, end] = quat.relative(turns[1], rotations)


def with_hands_at(left, right=None, crouch=0.0):
    """The bundled figure stands with its wrists at these places. With `crouch`, it squats and bends over."""
    skeleton, count = walk(1.0).skeleton, 30
    take = Take(skeleton, skeleton.rest.at(np.tile(np.arange(len(skeleton)), (count, 1))), np.arange(count) + 1.0, 30.0)
    standing, bone = take.world(), skeleton.names.index
    take.local.positions[:, 0] -= (0.02 + 0.5 * crouch) * Y + 0.2 * crouch * Z
    take.local.rotations[:, bone("Spine")] = quat.exp(1.5 * crouch * X)
    for side, place in (("L", left), ("R", np.multiply(left, [-1, 1, 1]) if right is None else right)):
        take.local.rotations[:, bone(f"Shin.{side}")] = quat.exp(0.3 * X)
        take.local.rotations[:, bone(f"Forearm.{side}")] = quat.exp(-0.5 * X)
        foot = bone(f"Foot.{side}")
        reach(take, foot, standing.positions[:, foot], rotations=standing.rotations[:, foot])
        reach(take, bone(f"Hand.{side}"), np.array(place, float), pole=2 * SIDES[side] + Y - Z)
    return take


def disguised(skeleton, random):
    """The skeleton with no names, other axes for each bone, and another unit, up axis and facing."""
    take = in_other_axes(at_rest(skeleton), random, keep_rest=True)
    turn = quat.multiply(quat.exp(X * np.pi / 2 * random.integers(2)), quat.exp(Y * np.pi / 2 * random.integers(4)))
    skeleton = take.transformed(turn, random.choice([1, 100])).skeleton
    return replace(skeleton, names=tuple(f"b{bone}" for bone in range(len(skeleton))))


def in_other_axes(take, random, keep_rest=False):
    """The same motion with random axes for each bone. Unless the rest pose is kept, it then means nothing."""
    skeleton = take.skeleton
    axes = quat.exp(random.normal(size=(len(skeleton), 3)))
    above = np.where(skeleton.parents[:, None] < 0, quat.IDENTITY, axes[skeleton.parents])

    def converted(pose):
        return Pose(quat.relative(above, quat.multiply(pose.rotations, axes)), quat.unrotate(above, pose.positions))

    rest = converted(skeleton.rest)
    rest = rest if keep_rest else Pose(quat.identity(len(skeleton)), rest.positions)
    return replace(
        take,
        skeleton=replace(skeleton, rest=rest, tips=quat.unrotate(axes, skeleton.tips)),
        local=converted(take.local),
    )


def heads(take, *names):
    """The world positions (frames, 3) of each named bone."""
    positions = forward(take.skeleton.parents, take.local).positions
    return [positions[:, take.skeleton.names.index(name)] for name in names]

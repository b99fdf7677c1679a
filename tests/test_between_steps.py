"""Our tools mixed at random with what a user does between them. One checker runs after every step.

The checker has no journal. It keeps the keys that the take would have if only the user's actions had happened.
"""

import copy
import os
from dataclasses import dataclass, field

import bpy
import numpy as np
import pytest
from rigs import build
from takes import ARM, LEG, cut, damage, walk

from bonesetter import BonesetterError, scene
from bonesetter.repair import Fault
from bonesetter.scene import layers, review
from bonesetter.scene.armature.reading import Rig
from bonesetter.scene.armature.writing import editing
from bonesetter.scene.fcurves import versions
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.fcurves.keys import GENERATED, read_field, read_keys
from bonesetter.scene.stored import rewinding
from bonesetter.scene.stored.rows import MENDED

SEEDS = range(*map(int, os.environ.get("BONESETTER_SEEDS", "0 6").split()))
STEPS = 22
TAKE = damage(damage(cut(walk(), slice(48)), "pop", slice(10, 18))[0], "teleport", slice(30, 35))[0]
BONES = [ARM[0], ARM[1], LEG[0], "Hips"]


def numbered(by_channel):
    """With each bone's place in the skeleton for its data path, as a rename does not change that."""
    places = {bone.path_from_id(): place for place, bone in enumerate(rig().pose.bones)}
    return {
        (places[path.rpartition(".")[0]], path.rpartition(".")[2], index): value
        for (path, index), value in by_channel.items()
    }


def points(curves):
    return {channel: read_field(curve, "co") for channel, curve in numbered(curves).items()}


def rig():
    return bpy.data.objects[bpy.context.scene["rig"]]


def take_curves():
    animation = Animation(rig())
    return Animation(rig(), (animation.action, animation.slot)).curves


def shown_points():
    return points(Animation(rig()).curves)


def same(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)


def all_in_file():
    return {action.name: [read_keys(c).tobytes() for c in versions.all_curves(action)] for action in bpy.data.actions}


@dataclass
class Model:
    own: dict  # the take with only the user's actions
    partly_reverted: set = field(default_factory=set)  # rows, by uid
    unrepaired: dict = field(default_factory=dict)  # by a row's uid: what reverting it alone must give
    moved: set = field(default_factory=set)  # "time" or "value", if keys were moved since we changed any
    fresh: set = field(default_factory=set)  # the user's keys that no tool has been run over: (channel, frame)
    changed: bool = False


class Session:
    def __init__(self, seed, folder):
        self.random, self.folder, self.log = np.random.default_rng(seed), folder, []
        bpy.context.scene["rig"] = build(TAKE).name
        self.names = rig().pose.bones.keys()
        self.model = Model(shown_points())
        self.undo_stack = []
        repair_a_row(self)
        self.remember()

    def remember(self):
        bpy.ops.ed.undo_push()
        self.undo_stack.append(copy.deepcopy(self.model))

    def pick(self, choices):
        choices = list(choices)
        return choices[self.random.integers(len(choices))] if choices else None

    def bone(self):
        return rig().pose.bones[self.names.index(self.pick(BONES))]

    def stretch(self):
        first = round(next(iter(self.model.own.values()))[0, 0]) + int(self.random.integers(6, 30))
        return first, first + int(self.random.integers(2, 10))

    def mended(self):
        return [index for index, row in review.rows(rig()).items() if row.status in MENDED]

    def step(self):
        action = self.pick(ACTIONS)
        self.log.append(action.__name__)
        if action not in (switch_before, key, rename, undo, save_and_reopen):
            layers.show_before(rig(), False)
        before = all_in_file()
        try:
            action(self)
        except BonesetterError as error:
            self.log[-1] += f" refused: {error}"
            assert all_in_file() == before or action is key_beneath_the_layer, "a refusal changed keys"
            self.check_cause(str(error))
        self.check()
        if action is not undo:
            self.remember()

    def check_cause(self, message):
        if "moved or scaled" in message:
            assert ("time" if "in time" in message else "value") in self.model.moved
        elif "is left on its frames" in message:
            assert self.model.moved
        else:
            assert any(cause in message for cause in ("changed nothing", "replaced these curves", "merge the layer"))

    def check(self):
        model, armature = self.model, rig()
        is_copy = layers.shows_before(armature) and Animation(armature).stack.layer is None
        if is_copy:
            source = Animation(armature).stack.take
            playing = points(Animation(armature, (source.action, versions.slot_of(source))).curves)
            assert same(playing, model.own), "Before is not the take as it was"
            return
        held = points(take_curves())
        for channel, frame in model.fresh:
            wanted = model.own[channel][model.own[channel][:, 0] == frame]
            assert (held[channel] == wanted).all(1).any(), "a key of the user's is lost"
        try:
            rewind = rewinding.rewind_all(Animation(armature))
        except BonesetterError as error:
            self.check_cause(str(error))
        else:
            reverted = held | {channel: keys["co"] for channel, keys in numbered(rewind.keys).items()}
            assert same(reverted, model.own), "Revert All would not be exact"
        shown, marked = shown_points(), review.changed(armature)
        for index in self.mended():
            row = armature.bonesetter.faults[index]
            places = [armature.pose.bones.find(name) for name in row.bones.keys()]  # noqa: SIM118
            own = [channel for channel in shown if channel[0] in places]
            is_raw = all(np.array_equal(within(shown[each], row), within(model.own[each], row)) for each in own)
            assert index in marked or not is_raw or row.uid in model.partly_reverted, "a green row has no repair"

    def ran_tool(self):
        """A tool may write over the user's keys. They come back with Revert All, which is checked."""
        self.model.fresh.clear()
        self.model.changed = True


def within(keys, row):
    return keys[(keys[:, 0] >= row.first) & (keys[:, 0] <= row.last)]


def repair_a_row(session):
    first, last = session.stretch()
    index = review.add(rig(), [session.bone().name], first, last)
    before = shown_points()
    review.repair(rig(), [index], child="FOLLOW")
    after = shown_points()
    changed = {channel: keys for channel, keys in before.items() if not np.array_equal(keys, after[channel])}
    session.model.unrepaired[rig().bonesetter.faults[index].uid] = changed
    session.ran_tool()


def repair_unlisted(session):
    scene.repair_faults(rig(), [Fault((session.bone().name,), *session.stretch())], child="FOLLOW")
    session.ran_tool()


def repair_again(session):
    if (index := session.pick(session.mended())) is not None:
        review.repair_again(rig(), index, guess=1, child="FOLLOW")
        session.ran_tool()


def smooth(session):
    span = session.pick([(None, None), session.stretch()])
    scene.smooth(rig(), [session.bone().name, session.bone().name], *span, cutoff=float(session.random.uniform(2, 5)))
    session.ran_tool()


def replace_curves(session):
    path = session.bone().path_from_id("rotation_quaternion")
    with editing(opened := Rig(rig())) as edit:
        for index in range(4):
            keys = read_keys(opened.animation.curves[path, index])
            keys["co"][:, 1] *= np.linspace(0.9, 1, len(keys)) ** 2
            keys["type"] = GENERATED
            edit.replace_curve(path, index, "", keys)
    session.ran_tool()


def revert(session):
    if (index := session.pick(session.mended())) is not None:
        row = rig().bonesetter.faults[index]
        wanted, reverted = session.model.unrepaired.get(row.uid), review.revert(rig(), index)
        assert (reverted[0], row.status) == (index, "OPEN")
        if wanted is not None and len(reverted) == 1:
            shown = shown_points()
            for channel in wanted:
                assert np.array_equal(within(shown[channel], row), within(wanted[channel], row)), "Revert is not exact"
        else:
            session.model.unrepaired.clear()


def revert_part(session):
    if (index := session.pick(session.mended())) is not None:
        row = rig().bonesetter.faults[index]
        review.revert_part(rig(), index, row.bones.keys()[:1], row.first + 1, row.last + 5, keep=session.pick([0, 1]))
        session.model.partly_reverted.add(row.uid)
        session.ran_tool()


def revert_all(session):
    assert review.revert_all(rig())
    assert same(shown_points(), session.model.own)
    assert (session.mended(), len(rig().bonesetter.history), Animation(rig()).stack.layer) == ([], 0, None)
    session.model.moved.clear()
    session.model.changed = False


def remove_a_row(session):
    if (index := session.pick(review.rows(rig()))) is not None:
        review.remove(rig(), index)


def add_or_merge_layer(session):
    if Animation(rig()).stack.layer is None:
        layers.add(rig())
    else:
        layers.merge(rig())


def switch_before(session):
    if layers.shows_before(rig()) or len(rig().bonesetter.history) or Animation(rig()).stack.layer is not None:
        layers.show_before(rig(), not layers.shows_before(rig()))


def key(session):
    """Pose a bone and key it in the action that plays the take. One of its channels may keep its value."""
    bone, frame = session.bone(), session.stretch()[0]
    if (index := session.pick(session.mended())) is not None and not session.model.moved:
        row = rig().bonesetter.faults[index]
        bone, frame = rig().pose.bones[row.bones[0].name], session.pick(range(round(row.first), round(row.last) + 1))
    source = Animation(rig()).stack.take
    if Animation(rig()).stack.layer is not None:  # which may hide the key
        session.model.unrepaired.clear()
    curves = Animation(rig(), (source.action, versions.slot_of(source))).curves
    place, unchanged = rig().pose.bones.find(bone.name), session.random.integers(6)
    for index in range(4):
        curve = curves[bone.path_from_id("rotation_quaternion"), index]
        nudge = 0 if index == unchanged else session.random.uniform(0.05, 0.2)
        value = curve.keyframe_points.insert(frame, curve.evaluate(frame) + nudge).co.y
        channel = (place, "rotation_quaternion", index)
        for take in (session.model.own, *session.model.unrepaired.values()):
            if channel in take:
                take[channel][take[channel][:, 0] == frame, 1] = value
        session.model.fresh.add((channel, frame))


def key_in_before(session):
    switch_before(session)
    key(session)


def key_beneath_the_layer(session):
    layers.add(rig())
    repair_a_row(session)
    key(session)
    layers.merge(rig())


def transform_keys(session, way, apply):
    for channel, curve in numbered(take_curves()).items():
        curve.keyframe_points.foreach_set("co", apply(channel, read_field(curve, "co")).astype("f4").ravel())
    session.model.own = {channel: apply(channel, keys).astype("f4") for channel, keys in session.model.own.items()}
    for take in session.model.unrepaired.values():
        take |= {channel: apply(channel, keys).astype("f4") for channel, keys in take.items()}
    session.model.fresh.clear()
    if session.model.changed:
        session.model.moved.add(way)


def shift(session):
    if Animation(rig()).stack.take == rig().animation_data:
        frames = session.pick([-100, -3, 1, 3, 100])
        transform_keys(session, "time", lambda _, keys: keys + np.array([frames, 0]))


def scale(session):
    factor = session.pick([0.5, 2])
    transform_keys(session, "value", lambda channel, keys: keys * [1, factor if channel[1] == "location" else 1])


def rename(session):
    session.bone().name = f'bone "{len(session.log)}"'


def duplicate(session):
    """Go on with a duplicate, which has actions of its own. The first armature is deleted."""
    first = rig()
    bpy.context.view_layer.objects.active = first
    first.select_set(True)
    bpy.ops.object.duplicate()
    bpy.context.scene["rig"] = bpy.context.view_layer.objects.active.name
    bpy.data.objects.remove(first)


def switch_action(session):
    """Work on another action, and come back."""
    data = rig().animation_data
    if (action := data.action) is not None:
        slot, listed = versions.slot_of(data), review.rows(rig()).keys()
        versions.assign_action(rig(), other := action.copy())
        assert not review.rows(rig())
        scene.smooth(rig(), [session.bone().name], cutoff=2.0)
        review.revert_all(rig())
        versions.assign_action(rig(), action, slot)
        bpy.data.actions.remove(other)
        assert review.rows(rig()).keys() == listed


def delete_the_layers_track(session):
    if Animation(rig()).stack.layer is not None:
        tracks = rig().animation_data.nla_tracks
        tracks.remove(tracks["Bonesetter"])
        session.model.unrepaired.clear()
        assert not any(row.on_layer for row in review.rows(rig()).values())


def undo(session):
    if len(session.undo_stack) > 1:
        bpy.ops.ed.undo()
        session.undo_stack.pop()
        session.model = copy.deepcopy(session.undo_stack[-1])


def save_and_reopen(session):
    bpy.ops.wm.save_as_mainfile(filepath=str(session.folder / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(session.folder / "a.blend"))
    session.undo_stack.clear()


OURS = [repair_a_row] * 4 + [smooth, revert, add_or_merge_layer, switch_before] * 2
OURS += [repair_unlisted, repair_again, replace_curves, revert_part, revert_all, remove_a_row]
USERS = [key, key, key_in_before] * 2 + [key_beneath_the_layer]
USERS += [shift, scale, rename, duplicate, switch_action, delete_the_layers_track, undo, save_and_reopen]
ACTIONS = OURS + USERS


@pytest.mark.parametrize("seed", SEEDS)
def test_no_key_is_lost_and_nothing_is_misreported(blender, tmp_path, seed):
    session = Session(seed, tmp_path)
    try:
        for _ in range(STEPS):
            session.step()
    finally:
        print(*session.log, sep="\n")

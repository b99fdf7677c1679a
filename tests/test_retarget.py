"""Retargeting without Blender: the map, the first pose and the contacts."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from characters import (
    X,
    Y,
    Z,
    animal,
    disguised,
    from_joints,
    heads,
    in_other_axes,
    person,
    prowl,
    reach,
    with_hands_at,
)
from takes import cut, cycle, walk

from bonesetter import BonesetterError
from bonesetter.analysis import sections
from bonesetter.formats.bone_map import read_map, write_map
from bonesetter.formats.bvh import Bvh
from bonesetter.motion import quaternions as quat
from bonesetter.motion.arrays import cross, dot, norm
from bonesetter.retarget import BoneMap, Match, find_map, retarget
from bonesetter.retarget.shape import at_rest

EVERYTHING = ("root", "toes", "collars", "fingers")
BONES = {
    "thigh": "Thigh",
    "shin": "Shin",
    "foot": "Foot",
    "upper arm": "UpperArm",
    "forearm": "Forearm",
    "hand": "Hand",
}
FINGERS = {"thumb": "Thumb1", "index finger": "Index1", "middle finger": "Middle1", "little finger": "Little1"}


def degrees(a, b):
    return np.degrees(np.arctan2(norm(cross(a, b)), dot(a, b)))


def directions(take):
    pairs = [("Thigh", "Shin"), ("Shin", "Foot"), ("UpperArm", "Forearm"), ("Forearm", "Hand")]
    return np.stack([np.subtract(*heads(take, f"{b}.{side}", f"{a}.{side}")) for a, b in pairs for side in "LR"], 1)


def rotations(take, name):
    return take.world().rotations[:, take.skeleton.names.index(name)]


@pytest.mark.parametrize("seed", range(12))
def test_the_map_finds_itself_without_names(seed):
    random = np.random.default_rng(seed)
    extras = [extra for extra in (*EVERYTHING, "dressed") if random.random() < 0.6]
    sizes = random.uniform([0.5, 0.4, 0.14, 0], [1.0, 0.8, 0.26, 1.2])
    skeleton = person(*sizes, spines=random.integers(1, 6), twists=["", "in", "beside"][seed % 3], extras=extras)
    found = {match.part: match for match in find_map(walk(3.0), disguised(skeleton, random)).matches}
    for side in ("left", "right"):
        for part, name in (BONES | FINGERS if "fingers" in extras else BONES).items():
            wanted = f"{name}.{side[0].upper()}"
            assert skeleton.names[int(found[f"{side} {part}"].target[1:])] == wanted
            assert found[f"{side} {part}"].source == (wanted if part in BONES else "")
    assert skeleton.names[int(found["head"].target[1:])] == "Head"


def test_a_body_that_faces_neither_way_is_a_doubt_unless_names_tell():
    skeleton = person()
    skeleton = replace(skeleton, tips=skeleton.tips * [1, 1, 0])
    assert find_map(walk(3.0), skeleton).doubts == ()
    (doubt,) = find_map(walk(3.0), disguised(skeleton, np.random.default_rng(0))).doubts
    assert "left and right are a guess" in doubt


def test_what_cannot_be_matched_names_the_missing_part():
    skeleton = person()
    hung_on_neck = np.where(
        [name == "UpperArm.R" for name in skeleton.names], skeleton.names.index("Hand.L"), skeleton.parents
    )
    with pytest.raises(BonesetterError, match="character has no arms"):
        retarget(walk(1.0), replace(skeleton, parents=hung_on_neck))
    with pytest.raises(BonesetterError, match="character has no front legs"):
        retarget(prowl(), skeleton)


@pytest.mark.parametrize("twists", ["", "in"])
@pytest.mark.parametrize("meaningless", [False, True])
def test_limbs_point_as_in_the_take_and_bend_about_their_hinges(twists, meaningless):
    take, skeleton = walk(4.0), person(droop=0.7, twists=twists, extras=EVERYTHING)
    result = retarget(in_other_axes(take, np.random.default_rng(1)) if meaningless else take, skeleton).take
    assert degrees(directions(result), directions(take)).mean() < 4
    along = np.cos(0.7) * X - np.sin(0.7) * Y
    for names, hinge in (
        (("Thigh.L", "Shin.L", "Foot.L"), X),
        (("UpperArm.L", "Forearm.L", "Hand.L"), np.cross(along, Z)),
    ):
        top, middle, end = heads(result, *names)
        carried = quat.rotate(rotations(result, names[0] + "+" if twists else names[0]), hinge)
        assert degrees(cross(middle - top, end - middle), carried).max() < 1
    for name in ("Head", "Hips"):
        assert degrees(*(quat.rotate(rotations(each, name), Z) for each in (result, take))).mean() < 8


def test_a_take_comes_back_on_its_own_skeleton():
    take = walk(4.0)
    assert norm(retarget(take, take.skeleton).take.world().positions - take.world().positions).max() < 0.02


def test_units_and_axes_make_no_difference():
    take, skeleton = walk(2.0), person(extras=EVERYTHING)
    other = disguised(skeleton, np.random.default_rng(3))
    plain, turned = retarget(take, skeleton).take, retarget(take.transformed(quat.exp(X * np.pi / 2), 100), other).take
    spans = [norm(each.world().positions[:, :, None] - each.world().positions[:1, None]) for each in (plain, turned)]
    assert np.allclose(spans[0] / spans[0].max(), spans[1] / spans[1].max(), atol=1e-4)


def test_planted_feet_stay_planted_and_flat_on_the_characters_floor():
    take = walk(5.0)
    result = retarget(take, person(leg=0.5, extras=EVERYTHING)).take
    (own,), (ankle,) = heads(take, "Foot.L"), heads(result, "Foot.L")
    planted = np.convolve(norm(np.gradient(own, axis=0)) > 1e-3, np.ones(3), "same") == 0
    assert planted.sum() > 10
    assert norm(np.gradient(ankle, axis=0))[planted].max() < 1e-4
    assert np.abs(ankle[planted, 1] - 0.1).max() < 1e-3
    assert degrees(quat.rotate(rotations(result, "Foot.L"), Y), Y)[planted].max() < 0.5
    toes = heads(result, "Toe.L")[0] + quat.rotate(rotations(result, "Toe.L"), 0.07 * Z)
    assert toes[:, 1].min() > 0.015


def test_hands_that_meet_still_meet():
    result = retarget(with_hands_at([0.03, 1.25, 0.35]), person(shoulders=0.3, arm=0.5)).take
    assert norm(np.subtract(*heads(result, "Hand.L", "Hand.R"))).max() < 0.07


@pytest.mark.parametrize(
    ("place", "crouch", "bone"), [([0.14, 0.1, 0.03], 0, "Thigh.L"), ([0.02, 0.12, 0.0], 0.6, "Shin.L")]
)
@pytest.mark.parametrize("arm", [0.42, 0.8])
def test_a_hand_stays_on_the_hip_or_the_knee(place, crouch, bone, arm):
    take = with_hands_at(heads(with_hands_at(X, crouch=crouch), bone)[0][0] + place, crouch=crouch)
    gaps = [np.subtract(*heads(each, "Hand.L", bone)) for each in (take, retarget(take, person(0.85, arm, 0.26)).take)]
    assert np.allclose(gaps[0], place, atol=1e-3)
    assert norm(gaps[0] - gaps[1]).max() < 0.05


def test_a_short_arm_still_reaches_the_floor():
    take = with_hands_at([0.3, 0.06, 0.35], crouch=1.0)
    result = retarget(take, person(leg=0.85, arm=0.4)).take
    assert heads(take, "Hand.L")[0][:, 1].max() < 0.08
    assert heads(result, "Hand.L")[0][:, 1].max() < 0.1
    assert np.abs(heads(result, "Foot.L")[0][:, 1] - 0.1).max() < 0.005


def test_arms_stay_out_of_a_fat_body():
    take, skeleton = with_hands_at([0.24, 0.87, 0.0]), person(leg=0.85, arm=0.56, shoulders=0.19)
    ring = np.linspace(0, 2 * np.pi, 40)
    skin = {skeleton.names.index("Spine0"): np.column_stack([0.33 * np.cos(ring), 0 * ring, 0.22 * np.sin(ring)])}
    slim, fat = (heads(retarget(take, skeleton, skin=each).take, "Hand.L")[0][:, 0] for each in (None, skin))
    assert slim.max() < 0.27
    assert fat.min() > 0.32


@pytest.mark.parametrize("twists", ["in", "beside"])
def test_a_twist_bone_takes_its_share(twists):
    take = with_hands_at([0.4, 1.3, 0.35])
    hand = take.skeleton.names.index("Hand.L")
    take.local.rotations[:, hand] = quat.exp(np.outer(np.linspace(0, 1.2, len(take)), Y))
    result = retarget(take, person(twists=twists)).take
    turned = [quat.angle(*rotations(result, name)[[0, -1]]) for name in ("Forearm.L", "Forearm.L+", "Hand.L")]
    assert np.allclose(turned, [0, 0.6, 1.2], atol=0.02)


def test_fingers_curl_as_in_the_take():
    take = retarget(with_hands_at([0.4, 1.3, 0.35]), person(extras=EVERYTHING)).take
    take.local.rotations[:, take.skeleton.names.index("Index1.L")] = quat.exp(-0.9 * Z)
    result = retarget(take, person(arm=0.5, droop=0.8, extras=["fingers"])).take
    for finger in ("Index", "Middle", "Thumb"):
        own, theirs = (np.subtract(*heads(each, f"{finger}2.L", f"{finger}1.L")) for each in (take, result))
        assert degrees(own, theirs).max() < 2


def rebuilt(skeleton, parents=(), more=()):
    """The skeleton with other parents for some bones, and further bones, each with its parent and its head."""
    names, places = skeleton.names, at_rest(skeleton).world().positions[0]
    joints = {name: (names[up] if up >= 0 else None, at) for name, up, at in zip(names, skeleton.parents, places)}
    joints |= {name: (parent, joints[name][1]) for name, parent in dict(parents).items()} | dict(more)
    return from_joints(joints, dict(zip(names, skeleton.tips)) | dict.fromkeys(dict(more), 0.02 * Y))


def movable(skeleton):
    return replace(skeleton, can_move=skeleton.can_turn)


@pytest.mark.parametrize("loose", [("Foot",), ("Thigh", "Collar", "UpperArm")])
def test_a_body_in_pieces_moves_as_a_whole_one(loose):
    whole = person(extras=EVERYTHING)
    pieces = movable(rebuilt(whole, {f"{name}.{side}": "Root" for name in loose for side in "LR"}))
    skin = {bone: np.outer([0.2, 0.8], tip) for bone, tip in enumerate(whole.tips) if bone}
    wanted, result = (retarget(walk(1.0), each, skin=skin).take for each in (whole, pieces))
    assert result.skeleton is pieces
    assert norm(result.world().positions - wanted.world().positions).max() < 1e-6
    assert find_map(walk(1.0), pieces, skin=skin) == find_map(walk(1.0), whole)


def test_a_game_rigs_helpers_go_with_its_hands_and_feet():
    plain = person(extras=["root"])
    left, right, foot = (each[0] for each in heads(at_rest(plain), "Hand.L", "Hand.R", "Foot.L"))
    helpers = {"a": ("Root", right), "b": ("a", left), "c": ("Root", foot), "camera": ("Root", Y)}
    result = retarget(walk(1.0), movable(rebuilt(plain, more=helpers))).take
    assert np.allclose(heads(result, *helpers), [*heads(result, "Hand.R", "Hand.L", "Foot.L"), [Y] * len(result)])
    assert quat.angle(rotations(result, "b"), rotations(result, "Hand.L")).max() < 1e-6


def test_a_fist_does_not_pass_for_longer_fingers():
    plain = person(extras=["fingers"])
    places = at_rest(plain).world().positions[0]
    knuckles = {name: places[bone] for bone, name in enumerate(plain.names) if name[-3:-1] == "1."}
    joints = {
        name: (plain.names[up] if up >= 0 else None, at) for name, up, at in zip(plain.names, plain.parents, places)
    }
    palmed = {}
    for name, (parent, at) in joints.items():
        if name in knuckles and "Thumb" not in name:
            palmed[f"Palm{name}"] = parent, 0.6 * joints[parent][1] + 0.4 * at
        palmed[name] = f"Palm{name}" if f"Palm{name}" in palmed else parent, at
    take = at_rest(from_joints(palmed, dict(zip(plain.names, plain.tips))))
    take.local.rotations[:, take.skeleton.indices(["Index1.L", "Index2.L"])] = quat.exp(-1.6 * Z)
    assert Match("left index finger", "Index1.L", "Index1.L") in find_map(take, plain).matches


def test_large_hands_meet_at_their_fingertips():
    take, skeleton = with_hands_at([0.16, 1.25, 0.3]), person()
    for side, out in (("L", X), ("R", -X)):
        hand = take.skeleton.names.index(f"Hand.{side}")
        now = rotations(take, f"Hand.{side}")
        turned = quat.multiply(quat.between(quat.rotate(now, take.skeleton.tips[hand]), -out), now)
        take.local.rotations[:, hand] = quat.relative(rotations(take, f"Forearm.{side}"), turned)
    skin = {skeleton.names.index(f"Hand.{side}"): np.array([0.3 * out]) for side, out in (("L", X), ("R", -X))}
    result = retarget(take, skeleton, skin=skin).take
    assert norm(np.subtract(*heads(result, "Hand.L", "Hand.R"))) == pytest.approx(0.58, abs=0.06)


def test_large_hands_stay_above_the_floor():
    take, skeleton = with_hands_at([0.3, 0.1, 0.35], crouch=1.0), person()
    result = retarget(take, skeleton, skin={skeleton.names.index("Hand.L"): np.array([0.4 * X])}).take
    tips = heads(result, "Hand.L")[0] + quat.rotate(rotations(result, "Hand.L"), 0.4 * X)
    assert tips[:, 1] == pytest.approx(0, abs=0.02)


def test_an_elbow_that_the_take_has_in_the_floor_comes_out():
    take = with_hands_at([0.04, 1.2, 0.2])
    take.local.rotations[:, 0], take.local.positions[:, 0] = quat.exp(-np.pi / 2 * X), 0.1 * Y
    for side in "LR":
        hand = take.skeleton.names.index(f"Hand.{side}")
        reach(take, hand, take.world().positions[:, hand] - 0.15 * Y, pole=-9 * Y)
    assert heads(take, "Forearm.L")[0][:, 1].max() < -0.05
    assert heads(retarget(take, person(arm=0.7)).take, "Forearm.L")[0][:, 1].min() > -0.01


def test_a_long_take_is_worked_in_sections(monkeypatch):
    take, skeleton, results, peaks = walk(40.0), person(extras=EVERYTHING), [], []
    for _ in ("whole", "in sections"):
        tracemalloc.start()
        results.append(retarget(take, skeleton).take)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        monkeypatch.setattr(sections, "MARGIN", 120)
        monkeypatch.setattr(sections, "_POSES", 1)
    assert peaks[1] < 0.6 * peaks[0]
    assert np.array_equal(results[1].frames, take.frames)
    assert norm(results[0].world().positions - results[1].world().positions).max() < 0.005


def test_a_distorted_take_and_a_level_trunk_are_warned_of():
    take, skeleton = walk(1.0), person()
    take = replace(take, local=take.local.copy())
    take.local.positions[:, take.skeleton.names.index("Forearm.L")] *= 3
    skeleton.rest.rotations[skeleton.names.index("Spine0")] = quat.exp(1.5 * X)
    distorted, level = retarget(take, skeleton, find_map(walk(1.0), person())).warnings
    assert "One of the take's arms is 1." in distorted
    assert "trunk is not upright" in level


@pytest.mark.parametrize("depth", [0.12, 0.4])
def test_a_character_with_a_take_stands_on_that_takes_floor(depth):
    character = walk(1.0)
    sunk = character.skeleton.rest.copy()
    sunk.positions[0] -= depth * Y
    result = retarget(walk(1.0), replace(character, skeleton=replace(character.skeleton, rest=sunk))).take
    assert np.allclose(heads(result, "Foot.L")[0][:, 1], heads(character, "Foot.L")[0][:, 1], atol=0.03)


def test_a_loop_stays_one():
    take = cycle()
    result = retarget(take, person(leg=0.5)).take
    assert quat.angle(result.local.rotations[0], result.local.rotations[-1]).max() < 2e-3


def test_four_legs_go_onto_four_legs():
    take, skeleton = prowl(), animal(body=0.9, leg=0.35)
    result = retarget(take, disguised(skeleton, np.random.default_rng(0)))
    assert {
        match.part: skeleton.names[int(match.target[1:])] for match in result.bone_map.matches if match.target
    }.items() >= {"left shin": "Hind2.L", "right hand": "Fore3.R", "tail": "Tail", "head": "Head"}.items()
    result = retarget(take, skeleton).take
    for name in ("Hind3.L", "Fore3.R"):
        paw = heads(result, name)[0] + quat.rotate(rotations(result, name), skeleton.tips[skeleton.names.index(name)])
        assert np.ptp(paw, axis=0).max() < 2e-3
        assert np.abs(paw[:, 1]).max() < 2e-3
    assert np.ptp(heads(result, "Hips")[0][:, 1]) == pytest.approx(0.07, abs=0.01)


def test_a_long_tail_stays_above_the_floor():
    take = prowl()
    take.local.rotations[:, take.skeleton.names.index("Tail")] = quat.exp(-1.3 * X)
    result = retarget(take, animal(leg=0.25)).take
    tip = heads(result, "Tail2")[0] + quat.rotate(rotations(result, "Tail2"), -0.15 * Z)
    assert 0 < tip[:, 1].min() < 0.02


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_a_few_frames_and_missing_values_will_do(frames):
    take = cut(walk(1.0), slice(frames))
    take.local.rotations[-1, 5] = np.nan
    result = retarget(take, at_rest(person()))
    assert len(result.take) == frames
    assert np.isfinite(result.take.world().positions).all()
    assert any("missing values on 1 frame" in warning for warning in result.warnings)


def test_a_map_is_saved_loaded_and_obeyed(tmp_path):
    take, skeleton = walk(1.0), person()
    found = find_map(take, skeleton)
    write_map(tmp_path / "map.json", found.with_sides_swapped())
    swapped = read_map(tmp_path / "map.json")
    assert swapped.with_sides_swapped() == found
    assert Match("left hand", "Hand.L", "Hand.R") in swapped.matches
    ahead, behind = (heads(retarget(take, skeleton, each).take, "Hips")[0][-1, 2] for each in (found, swapped))
    assert ahead > 0.3
    assert behind == pytest.approx(-ahead, abs=0.1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("left shin", "Shin.L", ""), "gives the character no left shin"),
        (("left shin", "Shin.L", "Shim.L"), "did you mean 'Shin.L'"),
        (("left shin", "Shin.L", "Forearm.L"), "does not hang from its left thigh"),
    ],
)
def test_a_wrong_map_is_refused(row, message):
    rows = [row if match.part == row[0] else match for match in find_map(walk(1.0), person()).matches]
    with pytest.raises(BonesetterError, match=message):
        retarget(walk(1.0), person(), BoneMap.from_rows(rows))


def test_version_1_of_the_map_is_read_and_others_are_refused(tmp_path):
    data = {"format": "bonesetter-map", "version": 1, "bones": [{"part": "head", "source": "a", "target": None}]}
    (path := tmp_path / "map.json").write_text(json.dumps(data))
    assert read_map(path).matches == (Match("head", "a", ""),)
    for change, message in (
        ({"version": 2}, "reads version 1"),
        ({"bones": [3]}, "Row 1"),
        ({"format": 0}, "not a map"),
    ):
        path.write_text(json.dumps(data | change))
        with pytest.raises(BonesetterError, match=message):
            read_map(path)


@pytest.mark.parametrize(
    ("take", "character"),
    [("clean/bandai-kick", "finished/kaykit-cheer"), ("finished/khronos-fox-run", "finished/m2m-horse-trot")],
)
def test_real_skeletons_are_matched_without_a_doubt(shared, take, character):
    result = retarget(*(Bvh.read(shared / "takes" / f"{name}.bvh").take() for name in (take, character)))
    assert result.warnings == []
    assert all(
        match.target.lower().endswith("l") for match in result.bone_map.matches if "left" in match.part and match.target
    )

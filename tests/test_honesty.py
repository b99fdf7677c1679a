"""A repair's row says what really happened, and only a repair that passes its check is green."""

import base64
import json
import zlib
from pathlib import Path

import bpy
import make_take
import numpy as np
import pytest
from rigs import build, curves, keys, retime, shown
from takes import ARM, LEG, cut, damage, error, patched, thrashing, walk

from bonesetter import BonesetterError
from bonesetter.common.progress import finish
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.motion import quaternions as quat
from bonesetter.repair import Fault, find_faults, repair_faults
from bonesetter.repair.one_fault import Options
from bonesetter.repair.pipeline import clean_steps
from bonesetter.scene import review
from bonesetter.scene.fcurves.keys import read_keys

ops = bpy.ops.bonesetter
HERE = Path(__file__).parent


def statuses(armature):
    return [row.status for row in armature.bonesetter.faults]


def test_a_found_range_is_widened_to_its_jump_and_the_row_covers_it():
    truth = walk()
    take, bones = damage(truth, "pop", slice(100, 130))
    ((_, repair),) = finish(clean_steps(take, [Fault(tuple(bones), 101, 122, "pop")], Options(), 1.0))
    assert (repair.fault.first, repair.fault.last, set(repair.fault.bones)) == (101, 130, set(ARM))
    assert repair.patch.rows == slice(100, 130)
    assert error(patched(take, [repair]), truth, slice(100, 130)) < 0.01
    assert not repair.review


@pytest.mark.parametrize("kind", ["pop", "teleport", "flip"])
def test_a_repair_that_leaves_the_fault_there_is_not_green(kind):
    take, bones = damage(walk(), kind, slice(100, 140))
    assert repair_faults(take, [Fault(tuple(bones), 101, 112)])[0].review
    assert not repair_faults(take, [Fault(tuple(bones), 101, 140)])[0].review


def test_a_wider_range_spares_an_ignored_row(blender):
    armature = build(damage(walk(), "pop", slice(100, 130))[0])
    ops.find_faults()
    armature.bonesetter.faults[0].last = 120
    review.ignore(armature, review.add(armature, ARM[:2], 121, 130))
    before = keys(armature, (101, 120))
    ops.repair_faults()
    assert keys(armature, (101, 120)) == before


def test_a_bone_that_was_never_seen_does_not_block_the_others(run, tmp_path):
    truth = cut(walk(), slice(150))
    take = damage(truth, "pop", slice(60, 75))[0]
    take.local.rotations[:, take.skeleton.indices("Hand.L")] = np.nan
    from_take(take).write(tmp_path / "a.bvh")
    status, _, said = run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh")
    assert (status, "warning" in said, "Hand.L" in said) == (0, True, True)
    assert [fault.bones for fault in find_faults(Bvh.read(tmp_path / "b.bvh").take())] == [("Hand.L",)]


def test_a_locked_curve_does_not_block_the_other_rows(blender):
    armature = build(make_take.damaged(walk()))
    curves(armature)['pose.bones["Hips"].location', 0].lock = True
    ops.find_faults()
    ops.repair_faults()
    assert statuses(armature) == ["REPAIRED", "REPAIRED", "REVIEW", "REPAIRED", "REPAIRED"]
    assert "unlock" in armature.bonesetter.faults[2].review


def test_find_and_repair_all_converge_on_what_cannot_be_mended(blender):
    take = thrashing(walk(), 2.5, 4)
    take.local.rotations[:, take.skeleton.indices("Hand.L")] = np.nan
    armature = build(take)
    ops.find_faults()
    ops.repair_faults()
    assert "REVIEW" in statuses(armature)
    assert review.search(armature) == []


def test_suggestions_are_listed_and_left_alone(blender):
    """Whatever the classifier makes of these, some sensitivity puts one of them just under the line."""
    take = walk()
    for start, angle in zip(range(20, 280, 15), np.geomspace(0.03, 0.3, 18)):
        make_take.swivel(take, slice(start, start + 8), ARM[:2], ARM[2], angle)
    armature = build(take)
    level = next(s for s in (0.25, 0.5, 1, 2, 4) if any(f.suggested for f in find_faults(take, s, suggestions=True)))
    review.search(armature, sensitivity=level)
    index = statuses(armature).index("SUGGESTED")
    row = armature.bonesetter.faults[index]
    inside = np.arange(row.first, row.last + 1)
    before = shown(armature, inside)
    review.repair(armature, sensitivity=level)
    assert (row.status, np.array_equal(shown(armature, inside), before)) == ("SUGGESTED", True)
    assert 0.5 < row.confidence < 1
    review.repair(armature, [index])
    assert row.status in ("REPAIRED", "REVIEW")
    assert not np.array_equal(shown(armature, inside), before)


@pytest.fixture
def repaired(blender):
    armature = build(make_take.damaged(walk()))
    original = keys(armature)
    ops.find_faults()
    ops.repair_faults()
    return armature, original


def scale_locations(armature):
    for (path, _), curve in curves(armature).items():
        points = read_keys(curve)["co"] * [1, 100 if path.endswith("location") else 1]
        curve.keyframe_points.foreach_set("co", points.astype("f4").ravel())


@pytest.mark.parametrize("change", [(1, 100), (1, 2), (2, -1), None])
def test_revert_refuses_once_the_keys_were_moved_or_scaled(repaired, change):
    armature, _ = repaired
    retime(armature, *change) if change else scale_locations(armature)
    before = keys(armature)
    with pytest.raises(BonesetterError, match="moved or scaled"):
        review.revert(armature, 2)
    assert keys(armature) == before


def test_revert_still_works_after_other_tools(repaired):
    armature, _ = repaired
    ops.smooth()
    ops.plant_feet()
    assert review.revert(armature, 2) == [2]
    assert [fault.kind for fault in review.search(armature)] == ["teleport"]


def test_rows_follow_a_renamed_bone(repaired):
    armature, original = repaired
    armature.data.bones["Thigh.L"].name = 'Left "thigh"'
    assert 'Left "thigh"' in review.rows(armature)[0].bones
    assert review.changed(armature) == []
    for index in range(5):
        review.revert(armature, index)
    armature.data.bones['Left "thigh"'].name = "Thigh.L"
    assert keys(armature) == original
    assert review.rows(armature)[0].bones.keys() == LEG[:2]


def test_a_file_from_format_version_1_opens_whole_and_reverts(blender):
    """`make_version_1.py` wrote it, with the release that defined that version."""
    bpy.ops.wm.open_mainfile(filepath=str(HERE / "stored" / "version-1.blend"))
    armature = bpy.data.objects["Rig"]
    rows = review.rows(armature)
    assert [(row.status, row.first, row.last, row.confidence) for row in rows.values()] == [
        ("REPAIRED", 11, 18, 1),
        ("IGNORED", 30, 32, 1),
    ]
    assert (len(armature.bonesetter.contacts) > 0, review.changed(armature)) == (True, [])
    stored = json.loads(rows[0].originals)["curves"][0]
    review.revert(armature, 0)
    assert zlib.decompress(base64.b64decode(stored["keys"])) in keys(armature)[stored["path"], stored["index"]]
    assert [fault.kind for fault in review.search(armature)] == ["pop"]

    bpy.ops.wm.open_mainfile(filepath=str(HERE / "stored" / "version-1.blend"))
    retime(bpy.data.objects["Rig"], 1, 12)
    with pytest.raises(BonesetterError, match="moved or scaled"):
        review.revert(bpy.data.objects["Rig"], 0)


def test_a_fault_list_from_format_version_1_is_repaired(run, tmp_path):
    from_take(damage(cut(walk(), slice(40)), "pop", slice(10, 18))[0]).write(tmp_path / "a.bvh")
    assert (
        run("repair", tmp_path / "a.bvh", "-o", tmp_path / "b.bvh", "--faults", HERE / "stored" / "version-1.json")[0]
        == 0
    )
    assert run("find", tmp_path / "b.bvh")[0] == 0


def test_every_action_and_armature_is_searched_and_repaired(run, tmp_path):
    good = cut(walk(), slice(90))
    one, two = build(good, "One"), build(damage(good, "pop", slice(40, 52))[0], "Two")
    spare = build(damage(good, "flip", slice(20, 30))[0], "Gone")
    spare.animation_data.action.name, spare.animation_data.action.use_fake_user = "Spare", True
    bpy.data.objects.remove(spare)
    active = [each.animation_data.action.name for each in (one, two)]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    status, listed, _ = run("find", tmp_path / "a.blend", "--json")
    found = {(row["armature"], row["action"], row["kind"]) for row in json.loads(listed)["takes"][0]["faults"]}
    assert (status, found) == (1, {("One", "Spare", "flip"), ("Two", active[1], "pop")})
    (tmp_path / "f.json").write_text(listed)
    for flags in ([], ["--faults", tmp_path / "f.json"]):
        assert run("repair", tmp_path / "a.blend", "-o", tmp_path / "b.blend", *flags)[0] == 0
        assert run("find", tmp_path / "b.blend")[::2] == (0, f"{tmp_path / 'b.blend'}: no faults in 3 takes\n")
        assert [bpy.data.objects[name].animation_data.action.name for name in ("One", "Two")] == active


def test_keys_that_do_not_play_get_a_warning(run, tmp_path):
    build(cut(walk(), slice(40))).pose.bones["Head"].rotation_mode = "XYZ"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    assert (
        "Keys of Head do not play, because the bones are in another rotation mode"
        in run("find", tmp_path / "a.blend")[2]
    )


@pytest.mark.parametrize(
    "name", ["changes-beyond-report", "root-half-turn-stays", "root-half-turn-in-flip", "spike-every-10"]
)
def test_every_change_lies_in_a_reported_row(run, shared, tmp_path, name):
    source = shared / "cases" / "takes" / f"{name}.bvh"
    assert run("repair", source, "-o", tmp_path / "b.bvh", "--report", tmp_path / "r.json")[0] == 0
    before, after = (Bvh.read(path).take() for path in (source, tmp_path / "b.bvh"))
    changed = quat.angle(before.local.rotations, after.local.rotations) > 1e-6
    assert changed.any()
    for row in json.loads((tmp_path / "r.json").read_text())["takes"][0]["faults"]:
        changed[before.rows(row["first"], row["last"]), before.skeleton.indices(row["bones"])] = False
    assert not changed.any()

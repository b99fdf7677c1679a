import bpy
import make_take
import numpy as np
import pytest
from rigs import build, curves, keys, select, shown
from takes import ARM, damage, walk

from bonesetter.common.progress import finish
from bonesetter.formats.bvh.export import from_take
from bonesetter.operators.filtering import shown_rows
from bonesetter.scene import review
from bonesetter.scene.faults.ghost import ghost_of

ops = bpy.ops.bonesetter


@pytest.fixture
def armature(blender):
    return build(make_take.damaged(walk()))


def statuses(armature):
    return [row.status for row in armature.bonesetter.faults]


def test_repair_range_is_one_undo_step(armature):
    select(armature, ARM[:2])
    before = keys(armature)
    bpy.ops.ed.undo_push()
    assert ops.repair_range("EXEC_DEFAULT", True, frame_start=205, frame_end=225, solver="TWO_BONE") == {"FINISHED"}
    assert keys(armature) != before
    bpy.ops.ed.undo()
    assert keys(bpy.data.objects["Rig"]) == before


@pytest.mark.parametrize(
    ("source", "span"), [("CURRENT", (7, 7)), ("PREVIEW", (20, 24)), ("KEYS", (31, 34)), ("FIELDS", (70, 72))]
)
def test_the_range_comes_from_the_panel(armature, source, span):
    select(armature, ARM[2:])
    scene, before = bpy.context.scene, keys(armature, span)
    scene.frame_set(7)
    scene.use_preview_range, scene.frame_preview_end, scene.frame_preview_start = True, 24, 20
    scene.bonesetter.range_source, scene.bonesetter.frame_start, scene.bonesetter.frame_end = source, 70, 72
    curve = curves(armature)['pose.bones["Hand.R"].rotation_quaternion', 1]
    for state in (source == "KEYS",):
        curve.keyframe_points[30].select_control_point = curve.keyframe_points[33].select_control_point = state
    ops.repair_range()
    assert [key.co.x for key in curve.keyframe_points if key.type == "GENERATED"] == list(range(span[0], span[1] + 1))
    assert keys(armature, span) == before


def test_disabled_operators_say_why(blender):
    with pytest.raises(RuntimeError, match="no armature"):
        ops.repair_range()
    armature = build(walk())
    select(armature, [])
    with pytest.raises(RuntimeError, match="No bones are selected"):
        ops.repair_range()
    select(armature, ARM)
    with pytest.raises(RuntimeError, match="reversed"):
        ops.repair_range(frame_start=9, frame_end=3)
    with pytest.raises(RuntimeError, match="Find Faults first"):
        ops.repair_faults()
    armature.animation_data_clear()
    with pytest.raises(RuntimeError, match="no action"):
        ops.find_faults()


def test_find_ignore_repair_save_and_revert(armature, tmp_path):
    bpy.context.scene.frame_end, bpy.context.view_layer.objects.active = 10, None
    before = keys(armature)
    ops.find_faults()
    ops.ignore_fault(index=2)
    ignored = shown(armature, [150])
    ops.repair_faults()
    assert statuses(armature) == ["REPAIRED", "REPAIRED", "IGNORED", "REPAIRED", "REPAIRED"]
    assert np.array_equal(shown(armature, [150]), ignored)
    ops.find_faults()
    assert len(armature.bonesetter.faults) == 5

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    armature = bpy.data.objects["Rig"]
    assert review.changed(armature) == []
    for index in (3, 0, 4, 1):
        ops.revert_fault(index=index)
    assert keys(armature) == before


def test_choosing_a_row_goes_there(armature):
    ops.find_faults()
    armature.bonesetter.active = 1
    assert bpy.context.scene.frame_current == 91
    select(
        armature,
        [
            bone.name
            for bone in bpy.context.object.pose.bones
            if getattr(bone, "select", None) or getattr(bone.bone, "select", None)
        ],
    )
    assert {bone.name for bone in bpy.context.selected_pose_bones} == {"Thigh.R", "Shin.R", "Foot.R"}


def test_added_and_resized_rows_revert_in_order(armature):
    select(armature, ARM)
    before = keys(armature)
    ops.add_fault(frame_start=10, frame_end=15)
    armature.bonesetter.faults[0].last = 20
    untouched, resized = keys(armature, (10, 20)), keys(armature, (10, 15))
    ops.repair_fault()
    assert keys(armature, (10, 20)) == untouched
    assert keys(armature, (10, 15)) != resized
    select(armature, ARM)
    ops.add_fault(frame_start=18, frame_end=25)
    ops.repair_fault()
    assert review.revert(armature, 0) == [0, 1]
    assert keys(armature) == before
    ops.remove_fault(index=0)
    assert statuses(armature) == ["OPEN"]


def test_edited_keys_are_noticed_and_left_alone(armature):
    ops.find_faults()
    curves(armature)['pose.bones["Hips"].location', 0].keyframe_points[148].co.y += 0.1
    assert review.changed(armature) == [2]
    assert review.repair(armature).skipped == [2]
    assert statuses(armature)[2] == "OPEN"


def test_cancelled_work_changes_nothing(armature):
    review.search(armature)
    before, work = keys(armature), review.repairing(armature, None, "AUTO", "AUTO", 1.0)
    progress = [next(work) for _ in range(5)]
    assert progress == sorted(progress)
    assert (keys(armature), statuses(armature)) == (before, ["OPEN"] * 5)
    assert len(finish(work).repairs) == 5


def test_the_list_sorts_and_filters(armature):
    ops.find_faults()
    ops.ignore_fault(index=0)
    settings = bpy.context.scene.bonesetter
    settings.order = "KIND"
    assert shown_rows(armature, settings) == [1, 0, 3, 4, 2]
    settings.filter_text, settings.filter_status = "THIGH", "OPEN"
    assert shown_rows(armature, settings) == [1]


def test_the_ghost_is_the_original_pose(armature):
    ops.find_faults()
    original = shown(armature, [45], ["Shin.L"])[0, 0, :3, 3]
    ops.repair_fault(index=0)
    ghost = ghost_of(armature, 0)
    assert np.allclose(ghost.path_before[ghost.frames == 45], original, atol=1e-4)
    assert np.allclose(ghost.path_after[ghost.frames == 45], shown(armature, [45], ["Shin.L"])[0, 0, :3, 3], atol=1e-4)


def test_a_list_from_a_newer_release_is_refused(armature):
    armature.bonesetter.version = 99
    with pytest.raises(RuntimeError, match="newer"):
        ops.find_faults()


def test_import_matches_blenders_and_lists_the_gaps(blender, tmp_path):
    from_take(walk(2, 120)).write(tmp_path / "good.bvh")
    from_take(damage(walk(2, 120), "dropout", slice(50, 60))[0]).write(tmp_path / "holed.bvh")
    bpy.ops.import_anim.bvh(filepath=str(tmp_path / "good.bvh"))
    names = list(walk().skeleton.names)
    expected = shown(bpy.context.object, [1, 50, 61, 240], names)[..., 3]
    ops.import_bvh(filepath=str(tmp_path / "holed.bvh"))
    armature, scene = bpy.context.object, bpy.context.scene
    assert (scene.render.fps, scene.frame_start, scene.frame_end) == (120, 1, 240)
    assert np.allclose(shown(armature, [1, 50, 61, 240], names)[..., 3], expected, atol=1e-4)
    assert [(row.first, row.last) for row in armature.bonesetter.faults] == [(51, 60)]
    ops.repair_faults()
    assert np.isfinite(shown(armature, np.arange(49, 62, 0.5))).all()

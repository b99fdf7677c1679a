"""Suggestions, and the switch for a fault's other side."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from rigs import build, keys, shown
from takes import ARM, cut, damage, walk

from bonesetter import BonesetterError
from bonesetter.repair import Fault
from bonesetter.scene import review
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.stored.records import add_row

ops = bpy.ops.bonesetter
TRUTH = cut(walk(), slice(120))


def listed(armature):
    return [(row.status, row.first, row.last) for row in review.rows(armature).values()]


def test_a_repair_that_does_not_win_is_a_suggestion_and_is_done_when_asked_for(blender, capfd):
    armature = build(TRUTH)
    raw = keys(armature)
    row = add_row(Animation(armature), Fault(tuple(ARM), 40, 80, "stray", confidence=0.5))
    ops.repair_faults()
    assert "left 1 as a suggestion" in capfd.readouterr().out
    assert (row.status, keys(armature), len(armature.bonesetter.history)) == ("SUGGESTED", raw, 0)
    assert row.review
    assert review.preview(armature, 0).patch.turned
    ops.repair_fault(index=0)
    assert row.status in ("REPAIRED", "REVIEW")
    assert keys(armature) != raw
    review.revert(armature, 0)
    assert keys(armature) == raw


@pytest.mark.parametrize("repaired_first", [False, True])
def test_the_other_side_is_repaired_instead_and_the_switch_goes_back(blender, repaired_first):
    frames, truth = [10, 45, 55, 100], shown(build(TRUTH, "Truth"), [10, 45, 55, 100])
    take, bones = damage(TRUTH, "flip", slice(0, 120))
    local = take.local.copy()
    local.rotations[40:60] = TRUTH.local.rotations[40:60]
    armature = build(replace(take, local=local))
    add_row(Animation(armature), Fault(tuple(bones), 41, 60, "flip"))
    if repaired_first:
        review.repair(armature, [0])
    state, first_keys = listed(armature), keys(armature)
    wrong = np.abs(shown(armature, frames) - truth).max()
    ops.other_side(index=0)
    assert [row[1:] for row in listed(armature)] == [(1, 40), (61, 120)]
    assert np.abs(shown(armature, frames) - truth).max() < 0.15 * wrong
    assert review.other_side(armature, 1) == [0]
    assert (listed(armature), keys(armature)) == (state, first_keys)


def test_a_row_with_no_sharp_edge_has_no_other_side(blender):
    armature = build(TRUTH)
    add_row(Animation(armature), Fault(tuple(ARM[:1]), 40, 50, "stray"))
    review.repair(armature, [0])
    before = listed(armature), keys(armature)
    with pytest.raises(BonesetterError, match="no sharp edge"):
        review.other_side(armature, 0)
    assert (listed(armature), keys(armature)) == before

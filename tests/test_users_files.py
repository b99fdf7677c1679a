"""Files as people really have them, and reports that say what is true of them."""

import json
import re
import struct
from dataclasses import replace
from pathlib import Path

import ezc3d
import make_take
import numpy as np
import pytest
from node_files import glb
from takes import damage, walk

from bonesetter import BonesetterError
from bonesetter.cli import main
from bonesetter.finding.fault import Fault
from bonesetter.finding.search import find_faults
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.points import read_points, write_points
from bonesetter.formats.points.file import open_points, save_points
from bonesetter.formats.reports.outcome import tally, with_ranking
from bonesetter.formats.reports.page import render
from bonesetter.formats.reports.report import describe, take_entry
from bonesetter.keypoints import Recording, find_point_faults, mend_points
from bonesetter.motion import quaternions as quat
from bonesetter.repair.one_fault import NOT_REPAIRED, Options
from bonesetter.repair.pipeline import clean

WALK = make_take.tracked(walk(3))


@pytest.fixture(autouse=True)
def in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(name, text):
    Path(name).write_text(text)
    return open_points(Path(name))


def numbered(frames):
    return "frame,a_x,a_y,a_z\n" + "".join(f"{frame},{row + 1},2,3\n" for row, frame in enumerate(frames))


def test_a_raw_take_in_the_output_folder_is_not_replaced(capsys):
    for name in ("shoot/take1.bvh", "shoot/day2/take1.bvh"):
        from_take(walk(0.5)).write(Path(name))
    raw = Path("shoot/day2/take1.bvh").read_bytes() + b"\n"
    Path("shoot/day2/take1.bvh").write_bytes(raw)
    assert main(["repair", "shoot", "-o", "shoot/day2"]) == 2
    assert "--overwrite-input" in capsys.readouterr().err
    assert Path("shoot/day2/take1.bvh").read_bytes() == raw
    assert main(["repair", "shoot", "-o", "shoot/day2", "--overwrite-input"]) == 0


def test_earlier_outputs_in_an_input_folder_are_replaced_until_someone_edits_them():
    from_take(walk(0.5)).write(Path("shoot/a/take1.bvh"))
    words = ["repair", "shoot", "-o", "shoot/clean"]
    assert [main(words), main(words)] == [0, 0]
    Path("shoot/clean/a/take1.bvh").write_text("edited")
    assert [main([*words, "--skip-existing"]), main(words)] == [0, 2]


@pytest.mark.parametrize(
    ("frames", "first", "rows", "warning"),
    [
        (["img7.png", "img8.png", "img9.png"], 1, [0, 1, 2], "line 2: no frame number"),
        ([4, 4.5, 5, 6], 4, [0, 1, 2, 4], "steps of 0.5"),
        ([1, 2, 2, 3, 6], 1, [0, 1, 2, 3, 6], "line 4: no frame number"),
        ([1, 2, 2, 4, 5], 1, [0, 1, 2, 3, 4], "line 4: no frame number"),
        ([1, "inf", "inf", 4], 1, [0, 1, 2, 3], "line 3: no frame number"),
        ([7, 7, 7], 7, [0, 1, 2], "nor in 1 more"),
        ([1, 2, 3, 1, 2, 3], 1, [0, 1, 2, 3, 4, 5], "line 5: no frame number"),
        ([11, 12, 1300000, 14, 16], 11, [0, 1, 2, 3, 5], "line 4: no frame number"),
        ([11, 12, 1, 14, 15], 11, [0, 1, 2, 3, 4], "line 4: no frame number"),
        ([11, 12, 13, 1400000], 11, [0, 1, 2, 3], "line 5: the clock jumps by 1,399,987 frames"),
        ([10, 1001, 1002, 1003], 1000, [0, 1, 2, 3], "taken for a mistake"),
        ([10000, 1001, 1002, 1003], 1000, [0, 1, 2, 3], "line 2: no frame number"),
        ([1, 2, 900001, 900002], 1, [0, 1, 2, 3], "taken for a mistake"),
        ([1, 2, 301, 302], 1, [0, 1, 300, 301], "taken for a gap"),
    ],
)
def test_odd_frame_numbers_are_read_with_a_warning(frames, first, rows, warning):
    source = opened("a.csv", numbered(frames))
    recording = source.recording
    assert (recording.first_frame, len(recording)) == (first, rows[-1] + 1)
    assert recording.points[rows, 0, 0].tolist() == list(range(1, len(rows) + 1))
    assert warning in " ".join(source.warnings)


def test_a_row_that_is_added_beside_a_mistyped_number_gets_its_own():
    source = opened("a.csv", numbered([11, 12, 13, 14, 15, 1600, 18, 19, 20]))
    save_points(Path("b.csv"), mend_points(source.recording).recording, source, Path("a.csv"))
    assert re.findall(r"^\d+", Path("b.csv").read_text(), re.MULTILINE)[4:8] == ["15", "1600", "17", "18"]


def test_rows_that_were_sorted_anew_keep_their_frames():
    recording = opened("a.csv", numbered([3, 1, 2])).recording
    assert (recording.first_frame, recording.points[:, 0, 0].tolist()) == (1, [2, 3, 1])


@pytest.mark.parametrize("rest", ["1,2,3,4,5,6.1", "1,2,3,4,-", "1,2,3,4\n"])
def test_a_last_row_that_is_cut_short_ends_in_a_gap(rest):
    source = opened("a.csv", "a_x,a_y,a_z,b_x,b_y,b_z,frame\n1,2,3,4,5,6.125,1\n" + rest)
    assert source.recording.confidence.tolist() == [[1, 1], [1, 0]]
    assert "line 3: the last row is cut short" in source.warnings[-1]


def test_a_quoted_trc_keeps_its_unit_and_rate():
    write_points(Path("a.trc"), replace(WALK, rate=25.0, unit="cm"))
    rows = [line.split("\t") for line in Path("a.trc").read_text().splitlines()]
    back = opened("b.trc", "".join("\t".join(f'"{cell}"' for cell in row) + "\n" for row in rows)).recording
    assert (back.unit, back.rate, back.names) == ("cm", 25, WALK.names)


@pytest.mark.parametrize("title_at", [0, 1, 3])
def test_a_nexus_table_is_read_under_a_title(title_at):
    lines = ["Trajectories", "50", ",,Ann:Hip,,", "Frame,Sub Frame,X,Y,Z", ",,mm,mm,mm", "7,0,1,2,3", "8,0,4,5,6"]
    lines.insert(title_at, "Gait lab: session 3,,,,")
    source = opened("a.csv", "\n".join([*lines, "End of export"]))
    recording = source.recording
    assert (recording.names, recording.rate, recording.unit, recording.first_frame) == (("Ann:Hip",), 50, "mm", 7)
    assert (recording.points.ravel().tolist(), source.extras) == ([1, 2, 3, 4, 5, 6], [])
    assert source.warnings == ["Not taken for frames: 1 row of text, from line 9."]


def test_a_row_of_units_gives_the_unit():
    recording = opened("a.csv", "time,a_x,a_y,a_z\n(s),(mm),(mm),(mm)\n0,1,2,3\n0.1,4,5,6\n").recording
    assert (recording.unit, recording.rate, len(recording)) == ("mm", 10, 2)


@pytest.mark.parametrize("number", ["1,360", "1.360"])
def test_a_thousands_separator_is_not_read_as_a_decimal_mark(number):
    with pytest.raises(BonesetterError, match=r"line 3: .* thousands separator"):
        opened("a.csv", f"a_x;a_y;a_z\n90;998;6\n90;{number};6\n")
    assert opened("a.csv", f"a_x;a_y;a_z\n0,5;998;6\n90;{number};6\n").recording.points[1, 0, 1] == 1.36
    with pytest.raises(BonesetterError, match=r"line 2: .* thousands separator"):
        opened("a.csv", f"a_x;a_y;a_z\n{'82.2' if ',' in number else '82,2'};{number};6\n")


def test_unnamed_markers_of_a_trc_shift_no_other():
    write_points(Path("a.trc"), Recording.of("abc", WALK.points[:, :3], rate=30, unit="m"))
    text = Path("a.trc").read_text()
    source = opened("b.trc", text.replace("\tb\t", "\t\t"))
    assert np.array_equal(source.recording.points, WALK.points[:, [0, 2]])
    with pytest.raises(BonesetterError, match="line 4: no marker has a name"):
        opened("c.trc", re.sub(r"\t[abc](?=\t)", "\t", text))


def c3d_with_forces(gap):
    """The bytes of a file with 2 analog channels of 7 samples a frame."""
    file, points = ezc3d.c3d(), WALK.points * 1000
    points[gap, 5] = np.nan
    for group, key, value in (("POINT", "LABELS", WALK.names), ("POINT", "RATE", [30]), ("ANALOG", "RATE", [210])):
        file["parameters"][group][key]["value"] = value
    file["parameters"]["ANALOG"]["LABELS"]["value"] = ["Fy", "Fz"]
    file["data"]["points"] = np.dstack([points, np.ones(points.shape[:2])]).T
    file["data"]["analogs"] = np.arange(-700.0, 14 * len(points) - 700).reshape(1, 2, -1)
    file.add_parameter("PROCESSING", "Bodymass", 70.0)
    file.add_parameter("PROCESSING", "Bodymasz", 71.0)
    file.write("whole.c3d")
    return bytearray(Path("whole.c3d").read_bytes())


@pytest.mark.parametrize("quirk", ["channels for samples", "wrong point count", "parameter twice"])
def test_a_c3d_with_a_quirk_is_repaired_as_one_without(quirk):
    data = c3d_with_forces(slice(10, 14))
    if quirk == "parameter twice":
        data = data.replace(b"Bodymasz", b"Bodymass")
    else:
        struct.pack_into("<H", data, 4 if quirk == "channels for samples" else 2, 2)
    Path("odd.c3d").write_bytes(data)
    assert [main(["repair", f"{name}.c3d", "-o", f"out/{name}.c3d"]) for name in ("whole", "odd")] == [0, 0]
    start = 512 * (struct.unpack_from("<H", data, 16)[0] - 1)
    assert Path("out/odd.c3d").read_bytes() == data[:start] + Path("out/whole.c3d").read_bytes()[start:]
    assert read_points("out/odd.c3d").confidence.all()


def test_a_c3d_whose_length_fits_no_layout_is_refused_or_warned_of():
    data = c3d_with_forces(slice(0))
    Path("long.c3d").write_bytes(data + 2 * data)
    assert "longer than its" in open_points(Path("long.c3d")).warnings[0]
    struct.pack_into("<H", data, 4, 2)
    Path("cut.c3d").write_bytes(data[:-2000])
    with pytest.raises(BonesetterError, match="length bears out neither"):
        read_points("cut.c3d")


def test_a_c3d_of_an_unknown_processor_is_refused():
    data = c3d_with_forces(slice(0))
    data[515] = 1
    Path("odd.c3d").write_bytes(data)
    with pytest.raises(BonesetterError, match="processor type"):
        read_points("odd.c3d")


def test_the_shared_c3d_quirks(shared):
    recording = read_points(shared / "cases/second/analog-count-per-sample.c3d")
    assert recording.confidence.all()
    assert np.median(np.linalg.norm(np.diff(recording.points, axis=0), axis=-1)) < 1
    path = shared / "cases/second/parameter-twice.c3d"
    recording, theirs = read_points(path), ezc3d.c3d(str(path))
    columns = [theirs["parameters"]["POINT"]["LABELS"]["value"].index(name) for name in recording.names]
    assert np.allclose(recording.points, theirs["data"]["points"][:3].T[:, columns], equal_nan=True)


@pytest.mark.parametrize("filtered", [False, True])
@pytest.mark.parametrize("one_mean", [False, True])
@pytest.mark.parametrize("length", [1, 2, 12, 50])
def test_points_that_are_mean_filled_from_the_first_frame_do_not_stay(length, one_mean, filtered):
    points = WALK.points.copy()
    mean = points[length:, 4:6].mean(0)
    points[:length, 4:6] = mean.mean(1, keepdims=True) if one_mean else mean
    if filtered:
        padded, weights = np.pad(points, ((3, 3), (0, 0), (0, 0)), "edge"), np.hanning(9)[1:-1] / 4
        points = sum(weight * padded[shift : shift + len(points)] for shift, weight in enumerate(weights))
    mended = mend_points(Recording.of(WALK.names, points, rate=30))
    assert mended.spikes[:length, 4:6].all()
    assert not mended.spikes[length + 4 :].any()


@pytest.mark.parametrize(
    "motion",
    [np.sin(np.linspace(0, 4 * np.pi, 100)), np.r_[np.hanning(9), np.zeros(50)], 1 - np.exp(-np.arange(20) / 4)],
    ids=["swings", "taps", "leaves at the very end"],
)
def test_a_point_that_really_rests_near_its_mean_is_no_fill(motion):
    points = WALK.points[:1] + np.r_[np.zeros(2000), motion][:, None, None] * [0.2, 0, 0]
    points += np.random.default_rng(0).normal(0, 1e-4, points.shape)
    assert not [fault for fault in find_point_faults(Recording.of(WALK.names, points, rate=30)) if fault.first == 1]


@pytest.mark.parametrize("flag", ["stabilize", "ground", "restore-travel", "loop", "smooth", "keep-out", "plant-feet"])
def test_a_bone_that_was_never_seen_blocks_no_tool_and_gets_no_values(flag, capsys):
    take = walk(2.2)
    bone = take.skeleton.names.index("Forearm.L")
    take = take.patched([])
    take.local.rotations[:, bone] = np.nan
    from_take(take).write(Path("a.bvh"))
    Path("none.json").write_text("[]")
    status = main(["repair", "a.bvh", "-o", "b.bvh", "--faults", "none.json", f"--{flag}"])
    assert status == 0, capsys.readouterr().err
    missing = np.isnan(Bvh.read(Path("b.bvh")).take().local.rotations).any(2)
    assert (missing == (np.arange(missing.shape[1]) == bone)).all()


def entry_with(*rows, **others):
    rows = [vars(Fault(("a",), first, last, severity=1.0)) | extra for first, last, extra in rows]
    status = "review" if rows else "clean"
    return take_entry(Path("a"), status) | {"first": 1, "last": 100, "rate": 30, "faults": rows} | others


def test_takes_whose_worst_faults_are_alike_are_ranked_by_how_much_is_wrong():
    doubt = {"method": "filled", "review": "it is long"}
    takes = [entry_with((1, 2, doubt), (5, 6, doubt)), entry_with((1, 40, doubt), (31, 60, {"severity": 0.5}))]
    figures = [(entry["severity"], entry["review_share"]) for entry in map(with_ranking, takes)]
    assert figures == [(0.04, 0.04), (0.5, 0.4)]
    assert re.findall(r'href="#t(\d)"', render(takes)) == ["1", "0"]


def test_shaky_takes_are_ranked_by_how_much_they_shake():
    def severity(noise):
        take = walk(6.0).patched([])
        turns = np.random.default_rng(0).standard_t(3, take.local.positions.shape) * noise
        take.local.rotations[:] = quat.multiply(take.local.rotations, quat.exp(turns))
        return max((fault.severity for fault in find_faults(take) if fault.kind == "shaky"), default=0)

    assert 0 < 1.3 * severity(0.2) < severity(0.4) < 1


def test_only_a_take_with_nothing_to_say_is_clean():
    note = {"kind": "jitter", "text": "It trembles.", "tool": "stabilize"}
    entries = [entry_with(), entry_with(notes=[note]), entry_with(polished=9), entry_with(suggestions=[{}])]
    assert [with_ranking(entry)["status"] for entry in entries] == ["clean", "noted", "polished", "noted"]


def test_the_tally_counts_every_repair_that_was_written():
    rows = [(1, 100, {"method": "stabilized", "review": "look"}), (1, 2, {"method": NOT_REPAIRED, "review": "long"})]
    assert tally(entry_with(*rows)) == "2 faults, 1 repaired, 2 in need of review"


def test_a_list_that_names_no_armature_is_for_the_character_that_plays_first(capsys):
    def two_characters(document):
        count = len(document["nodes"])
        copies = json.loads(json.dumps(document["nodes"]))
        for node in copies:
            node["children"] = [child + count for child in node.get("children", [])]
        document["nodes"] += [*copies, {"name": "Anna", "children": [0]}, {"name": "Ben", "children": [count]}]
        document["scenes"] = [{"nodes": [2 * count, 2 * count + 1]}]
        document["skins"] = [{"joints": list(range(start, start + count))} for start in (0, count)]
        for channel in document["animations"][0]["channels"]:
            channel["target"]["node"] += count

    Path("a.glb").write_bytes(glb({"First": walk(1), "Second": walk(1)}, edit=two_characters))
    Path("list.json").write_text('[{"bones": ["Thigh.L"], "first": 10, "last": 14}]')
    assert main(["repair", "a.glb", "-o", "b.glb", "--faults", "list.json", "--report", "r.json"]) == 0
    assert "taken for Ben's" in capsys.readouterr().err
    assert json.loads(Path("r.json").read_text())["takes"][0]["faults"][0]["armature"] == "Ben"


def test_a_rejected_repair_is_reported_as_a_suggestion():
    take = damage(walk(2), "pop", slice(20, 30))[0]
    faults, ((_, repair),) = clean(take, [Fault((take.skeleton.names[4],), 21, 30)], Options(), 1.0)
    rejected = replace(repair, fault=replace(repair.fault, suggested=True), review="it would add a jolt")
    entry = with_ranking(describe(Path("a.bvh"), take, faults, [(0, rejected)], {}))
    assert (entry["status"], tally(entry)) == ("noted", "no faults; 1 suggestion left alone")
    assert not {"estimate", "review"} & set(json.loads(json.dumps(entry))["suggestions"][0])
    assert "Not repaired: it would add a jolt." in render([entry])

"""Point files keep their clocks and all else, in the layouts that labs and trackers write."""

import struct
from dataclasses import replace

import c3d
import ezc3d
import make_take
import numpy as np
import pytest
from takes import walk

from bonesetter import BonesetterError
from bonesetter.formats.models import parse_model
from bonesetter.formats.points import c3d_file, read_points, write_points
from bonesetter.formats.points.file import open_points, save_points
from bonesetter.formats.points.tables import parse_csv
from bonesetter.formats.sdf import parse_sdf
from bonesetter.keypoints import BUILT_IN, Recording, fit, mend_points
from bonesetter.keypoints.recording import SMPL

WALK = make_take.tracked(walk(1.2))
NAMES, MM = WALK.names, (WALK.points * 1000).round(1)
WRIST = NAMES.index("RWrist")


def cells(row, blank=""):
    """A frame of the walk, with the right wrist lost on rows 10 to 13."""
    return [blank if 10 <= row < 14 and n == WRIST else f"{v:.1f}" for n, point in enumerate(MM[row]) for v in point]


def thrice(words):
    return [word for word in words for _ in range(3)]


def nexus(rows):
    head = [["Devices"], [1000], ["", "", "Plate"], ["Frame", "Sub Frame", "Fx"], ["", "", "N"], [241, 0, 9.5], []]
    head += [["Trajectories"], [30], ["", "", *(cell for name in NAMES for cell in (f"Ann:{name}", "", ""))]]
    head += [["Frame", "Sub Frame", *"XYZ" * len(NAMES)], ["", "", *["mm"] * MM[0].size]]
    return [*head, *([241 + row, 0, *cells(row)] for row in rows), [], ["Model Outputs"], [30]]


def motive(rows):
    facts = ["Format Version", 1.23, "Take Notes", '"a, b"', "Export Frame Rate", 30, "Length Units", "Millimeters"]
    head = [facts, [], ["", "Type", *["Rigid Body"] * 3, *["Marker"] * MM[0].size]]
    head += [["", "Name", *thrice(["Box", *NAMES])], ["", "ID", *[1] * (3 + MM[0].size)]]
    head += [["", "", *["Position"] * (3 + MM[0].size)], ["Frame", "Time (Seconds)", *"XYZ" * (1 + len(NAMES))]]
    return [*head, *([241 + row, f"{8 + row / 30:.6f}", 1, 2, 3, *cells(row)] for row in rows)]


def qualisys(rows, headed=False):
    head = [["NO_OF_FRAMES", len(rows)], ["FREQUENCY", 30], ["EVENT", "Step", 250, 8.3], ["MARKER_NAMES", *NAMES]]
    head += [["TRAJECTORY_TYPES", *["Measured"] * len(NAMES)]]
    head += [["Frame", "Time", *(f"{name} {axis}" for name in NAMES for axis in "XYZ")]] * headed
    return [*head, *([241 + row, f"{8 + row / 30:.5f}", *cells(row, "0.000")] for row in rows)]


def deeplabcut(rows):
    head = [["scorer", *["DLC_3D"] * MM[0].size], ["individuals", *["Ann"] * MM[0].size]]
    head += [["bodyparts", *thrice(NAMES)], ["coords", *"xyz" * len(NAMES)]]
    return [*head, *([241 + row, *cells(row)] for row in rows)]


def prefixed(rows):
    head = ["frame", "note", *(f"body_{name}_{axis}" for name in NAMES for axis in "xyz")]
    return [head, *([241 + row, '"left, then ""right"""', *cells(row)] for row in rows)]


def long(rows):
    lines = ([241 + row, "", name, *cells(row)[3 * n : 3 * n + 3]] for row in rows for n, name in enumerate(NAMES))
    return [["frame", "timestamp", "keypoint", *"xyz"], *lines]


def trc(rows):
    head = [["PathFileType", 4], ["DataRate", "NumFrames", "Units"], [30, len(rows), "mm"]]
    head += [["Frame#", "Time", *(cell for name in NAMES for cell in (name, "", ""))], ["", "", "X1"], []]
    return [*head, *([241 + row, f"{8 + row / 30:.4f}", *cells(row)] for row in rows)]


LAYOUTS = {
    "nexus.csv": nexus,
    "motive.csv": motive,
    "qualisys.tsv": qualisys,
    "headed.tsv": lambda rows: qualisys(rows, headed=True),
    "deeplabcut.csv": deeplabcut,
    "prefixed.csv": prefixed,
    "long.csv": long,
    "markers.trc": trc,
}


def saved(path, rows):
    delimiter = "," if path.suffix == ".csv" else "\t"
    text = "".join(delimiter.join(map(str, line)) + "\r\n" for line in LAYOUTS[path.name](rows))
    path.write_bytes(text.encode("utf-8-sig"))
    return path


def repaired(path, name=None):
    source, target = open_points(path), path.with_name(name or f"new-{path.name}")
    return target, save_points(target, mend_points(source.recording).recording, source, path)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_read_fitted_and_changed_only_where_it_is_repaired(name, tmp_path):
    recording = read_points(path := saved(tmp_path / name, range(len(MM))))
    assert (recording.first_frame, np.argwhere(recording.confidence == 0).tolist()) == (
        241,
        [[row, WRIST] for row in range(10, 14)],
    )
    assert np.nanmax(np.abs(recording.points - MM)) == 0
    stated = name not in ("deeplabcut.csv", "prefixed.csv", "long.csv")
    assert (recording.rate, recording.unit) == ((30, "mm") if stated else (None, ""))
    assert np.nanmean(fit(recording, BUILT_IN["human"](), method="sequential").residuals) < 20
    target, _ = repaired(path)
    old, new = (file.read_bytes().splitlines(True) for file in (path, target))
    assert (len(old), sum(a != b for a, b in zip(old, new))) == (len(new), 4)
    assert np.abs(read_points(target).points - MM).max() < 15


@pytest.mark.parametrize("name", LAYOUTS)
def test_skipped_rows_are_a_gap_and_come_back_with_their_clock(name, tmp_path):
    path = saved(tmp_path / name, [*range(20), *range(23, len(MM))])
    assert np.isnan(read_points(path).points[20:23]).all()
    back = open_points(repaired(path)[0])
    assert np.abs(back.recording.points - MM).max() < 25
    assert (back.recording.first_frame, back.warnings) == (241, [])
    assert back.recording.start in (None, 8)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a_x,a_y,a_z\n1,2,3\n,,\n,,\n1,2,4\n,,\n", [0, 3]),
        ("a_x,a_y,a_z\n1,2,3\n\n1,2,4\n\n1,2,5\n", [0, 1, 2]),
        ("time,a_x,a_y,a_z\n2,1,2,3\n2.1,1,2,3\n2.2,1,2,3\n2.5,1,2,3\n2.6,1,2,3\n", [0, 1, 2, 5, 6]),
        ("frame,a_x,a_y,a_z\n0,1,2,3\n5,1,2,3\n10,1,2,3\n20,1,2,3\n", [0, 1, 2, 4]),
    ],
)
def test_rows_keep_their_place_in_time(text, rows):
    recording = parse_csv(text)
    assert (np.flatnonzero(recording.confidence).tolist(), len(recording)) == (rows, rows[-1] + 1)
    assert (recording.rate, recording.start) == ((10, 2) if text.startswith("time") else (None, None))


def test_decimal_commas_and_scores_stay(tmp_path):
    lines = ["a_x;a_y;a_z;a_score", *(f"{n},25;2,50;3,00;{'0,1' if n == 5 else '0,9'}" for n in range(1, 12))]
    lines[5] = "9,99;9,99;9,99;0,1"
    (tmp_path / "a.csv").write_text("\n".join(lines))
    target, warnings = repaired(tmp_path / "a.csv")
    new = target.read_text().split("\n")
    assert (new[5][0], new[5][4:], new[:5], new[6:]) == ("5", ";2,50;3,00;0,1", lines[:5], lines[6:])
    assert "score as gaps" in warnings[0]


@pytest.mark.parametrize("form", ["csv", "tsv", "trc", "npz", "C3D"])
def test_a_conversion_keeps_the_clock_and_says_what_it_drops(form, tmp_path):
    target, warnings = repaired(saved(tmp_path / "motive.csv", range(len(MM))), f"UP.{form}")
    back = read_points(target)
    assert (back.first_frame, back.rate, back.start) == (241, 30, 8)
    assert form == "csv" or "Box Position" in warnings[-1]
    assert sorted(file.name for file in tmp_path.iterdir()) == [f"UP.{form}", "motive.csv"]


def test_a_guessed_unit_or_rate_is_warned_of(tmp_path):
    warnings = write_points(tmp_path / "a.c3d", Recording.of(NAMES, WALK.points))
    assert ("--rate" in warnings[0], "--unit" in warnings[1], read_points(tmp_path / "a.c3d").unit) == (True, True, "m")
    assert write_points(tmp_path / "a.trc", Recording.of(NAMES, MM, rate=30, unit="mm")) == []


def test_trc_rows_are_whole_when_the_last_marker_is_missing(tmp_path):
    write_points(tmp_path / "a.trc", Recording.of("ab", np.array([[[1, 2, 3], [np.nan] * 3]]), rate=30, unit="m"))
    assert (tmp_path / "a.trc").read_text().split("\n")[6].split()[2:] == ["1", "2", "3", *["NaN"] * 3]


def test_c3d_as_another_library_reads_it(tmp_path):
    points = np.random.default_rng(0).normal(size=(3, 300, 3))
    points[1, 7] = np.nan
    names = ["Knöchel", *(f"m{n}" for n in range(299))]
    write_points(tmp_path / "a.c3d", replace(Recording.of(names, points, rate=59.94, unit="m"), up="+Y"))
    theirs, ours = ezc3d.c3d(str(tmp_path / "a.c3d")), read_points(tmp_path / "a.c3d")
    assert np.argwhere(theirs["data"]["meta_points"]["residuals"][0].T < 0).tolist() == [[1, 7]]
    assert np.allclose(theirs["data"]["points"][:3].T, points, equal_nan=True)
    assert (list(ours.names), ours.rate, ours.up) == (names, 59.94, "+Y")


def test_a_c3d_holds_more_frames_than_its_header_can_count(tmp_path):
    points = np.arange(1.0, 210_001).reshape(-1, 1, 3)
    write_points(tmp_path / "a.c3d", replace(Recording.of("a", points, rate=100, unit="mm"), first_frame=70_001))
    back = read_points(tmp_path / "a.c3d")
    assert (back.first_frame, np.array_equal(back.points, points)) == (70_001, True)


@pytest.mark.parametrize("integers", [False, True])
def test_a_c3d_keeps_every_other_byte(integers, tmp_path):
    file, points = ezc3d.c3d(), MM.copy()
    points[10:14, WRIST] = np.nan
    for group, key, value in (("POINT", "LABELS", NAMES), ("POINT", "RATE", [30]), ("ANALOG", "RATE", [60])):
        file["parameters"][group][key]["value"] = value
    file["parameters"]["ANALOG"]["LABELS"]["value"] = ["Fz"]
    file["data"]["points"] = np.dstack([points, np.ones(points.shape[:2])]).T
    file["data"]["analogs"] = np.arange(2.0 * len(points))[None, None]
    file["header"]["points"]["first_frame"] = 240
    file.add_event([0, 8.5], "Left", "Foot Strike")
    file.write(str(path := tmp_path / "a.c3d"))
    if integers:
        data = path.read_bytes()
        start = 512 * (struct.unpack_from("<H", data, 16)[0] - 1)
        words = np.frombuffer(data, "<f4", len(points) * (4 * len(NAMES) + 2), start)
        head = data[:start].replace(struct.pack("<f", -1), struct.pack("<f", 1))
        path.write_bytes(head + np.nan_to_num(words).round().astype("<i2").tobytes())
    target, warnings = repaired(path)
    old, new = (np.frombuffer(each.read_bytes(), np.uint8) for each in (path, target))
    assert (len(old), warnings, read_points(target).first_frame) == (len(new), [], 241)
    assert 0 < (old != new).sum() <= 4 * 16
    assert np.abs(read_points(target).points - MM).max() < 15
    assert "the analog channels; the events" in repaired(path, "a.trc")[1][-1]


def test_dec_floats_are_the_librarys():
    values = np.random.default_rng(0).normal(0, 900, 50).astype(np.float32)
    assert np.array_equal(c3d.c3d.DEC_to_IEEE_BYTES(c3d_file._to_dec(values).tobytes()), values)
    assert np.array_equal(c3d_file._from_dec(c3d_file._to_dec(values)), values)


def test_arrays_keep_their_other_entries_and_their_precision(tmp_path):
    points = WALK.points.astype(np.float32)
    points[10:14, WRIST] = np.nan
    np.savez(tmp_path / "a.npz", **dict(zip(NAMES, points.swapaxes(0, 1))), trial=7)
    back = np.load(repaired(tmp_path / "a.npz")[0])
    assert (back["trial"], back["RWrist"].dtype) == (7, np.float32)
    assert np.abs(back["RWrist"] - WALK.points[:, WRIST]).max() < 0.015


def test_smpl_joints_are_named_and_its_parameters_are_not(tmp_path):
    model = BUILT_IN["human"]()
    joints = [model.names[model.point_named(name) or 1] for name in SMPL]
    points = np.stack([WALK.points[:, NAMES.index(j)] if j in NAMES else np.nan * MM[:, 0] for j in joints], 1)
    for count in (22, 24):
        assert np.nanmean(fit(points[:, :count], model, method="sequential").residuals) < 0.02
    assert Recording.from_arrays(np.random.default_rng(0).normal(size=(30, 24, 3))).names[0] == "point_0"
    np.savez(tmp_path / "a.npz", poses=np.ones((30, 72)), trans=np.ones((30, 3)))
    with pytest.raises(BonesetterError, match="SMPL's parameters"):
        read_points(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("version", "pose", "frame", "axis"),
    [
        ("1.4", ">0 0 1 0 0 1.5707963", "", (1, 0, 0)),
        ("1.6", ">0 0 1 0 0 1.5707963", "", (0, 1, 0)),
        ("1.7", ">0 0 1 0 0 1.5707963", 'expressed_in="a"', (1, 0, 0)),
        ("1.9", 'rotation_format="quat_xyzw">0 0 1 0 0 0.7071 0.7071', "", (0, 1, 0)),
    ],
)
def test_sdf_axes_follow_the_version_and_their_frame(version, pose, frame, axis):
    model = parse_sdf(
        f"""<sdf version="{version}"><model><link name="a"/><link name="b"><pose {pose}</pose></link>
        <joint name="j" type="revolute"><parent>a</parent><child>b</child><axis><xyz {frame}>1 0 0</xyz></axis></joint>
        </model></sdf>"""
    )
    assert np.allclose(model.tree.axes, [axis], atol=1e-6)


def test_a_model_names_its_points_in_any_case():
    text = """{"template": {"Top": [0, 0, 0], "End": [0, 0, 1]}, "chains": {"a": {"keypoints": ["top", "END"],
        "dofs": [{"name": "swing", "at": "TOP", "axis": [1, 0, 0], "bounds": [-1, 1], "stage": 1}]}}}"""
    assert (parse_model(text).dofs[0].at, parse_model(text).dofs[0].fitted_to) == ("Top", "End")


def test_the_shared_cases_have_the_gaps_that_they_should(shared):
    for name, gaps in {"empty-rows.csv": 150, "trc-clock.trc": 120, "nexus-layout.csv": 4, "y-up.c3d": 0}.items():
        assert (read_points(shared / "cases/points" / name).confidence == 0).sum() == gaps

import contextlib
import re

import numpy as np
import pytest
from takes import error, walk

from bonesetter import BonesetterError
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.bvh.export import from_take
from bonesetter.formats.fault_list import dump_faults, parse_faults
from bonesetter.repair import Fault, repair_faults

HEAD = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Zrotation Xrotation Yrotation Xposition Yposition Zposition
  JOINT Left Arm
  {
    OFFSET 0 1.5 0
    CHANNELS 0
    JOINT Left Arm
    {
      OFFSET 2 0 0
      CHANNELS 1 Zrotation
      End Site
      {
        OFFSET 1 0 0
      }
    }
  }
}
ROOT Prop {
  OFFSET 5 5 5
  CHANNELS 1 Yposition
}
MOTION
Frames: 10
Frame Time: 0.04
"""
ROWS = [f"90 0 0 {row}.5 2 3 {10 * row} 7\n" for row in range(10)]
TEXT = HEAD + "".join(ROWS)


def test_channels_in_any_order_and_number():
    take = Bvh(TEXT).take()
    assert take.skeleton.names == ("Hips", "Left Arm", "Left Arm.001", "Prop")
    assert take.rate == 25
    assert np.allclose(take.world().positions[1], [[1.5, 2, 3], [0, 2, 3], [0, 4, 3], [5, 7, 5]])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(".", ","),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace("Frames: 10", "Frames: 1000000000"),
        lambda text: re.sub(r"ROOT|JOINT|OFFSET|CHANNELS|MOTION|Fram|Site|\wrot", lambda m: m[0].swapcase(), text),
    ],
)
def test_files_as_people_save_them(change, tmp_path):
    (tmp_path / "a.bvh").write_bytes(change(TEXT).encode())
    take, plain = Bvh.read(tmp_path / "a.bvh").take(), Bvh(TEXT).take()
    assert (take.skeleton.names, take.rate) == (plain.skeleton.names, plain.rate)
    assert all(np.array_equal(a, b) for a, b in zip(take.local, plain.local))


@pytest.mark.parametrize("word", ["nan", "NaN", "-nan(ind)", "1.#QNAN0", "-1.#IND00", "inf", "-1.#INF", "3.4e38"])
def test_nonsense_is_a_gap_and_repairing_it_changes_nothing_else(word):
    file = Bvh(TEXT.replace(" 40 ", f" {word} ").replace("\n", "\r\n"))
    (repair,) = repair_faults(file.take())
    assert (repair.fault.bones, repair.fault.first, repair.fault.last) == (("Left Arm.001",), 5, 5)
    file.apply(repair.patch)
    before, value, after = re.split(r"(?<=4\.5 2 3 )(\S+)", file.text())
    assert before + "40" + after == TEXT.replace("\n", "\r\n")
    assert float(value) == pytest.approx(40, abs=0.5)


def test_a_short_row_is_a_gap_with_a_warning():
    file = Bvh(TEXT.replace(ROWS[4], "90 0 0\n"))
    assert file.motion.warnings == ["line 32: the row is short, so it is read as a gap."]
    for repair in repair_faults(file.take()):
        file.apply(repair.patch)
    assert np.allclose(Bvh(file.text()).motion.values(), Bvh(TEXT).motion.values(), atol=0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no MOTION line"),
        (HEAD, "line 27: .* no rows"),
        (TEXT.replace(" 7\n", "\n"), "line 28: the row has 7 values, but the header has 8"),
        (TEXT.replace(" 40 ", " 40 1 "), "line 32: the row has 9"),
        (TEXT.replace(" 40 ", " forty "), "line 32: 'forty' is not a number"),
        (TEXT.replace("0.04", "0"), "line 27: .*Frame Time"),
        (TEXT.replace("0 1.5 0", "0 nan 0"), "line 8: OFFSET"),
        (TEXT.replace("CHANNELS 0", "CHANNELS 2"), "line 9: CHANNELS"),
        (TEXT.replace("1 Zrotation", "1 Wrotation"), "line 13: 'Wrotation'"),
        (TEXT.replace("}\nMOTION", "MOTION"), "still open"),
        ("JOINT a\n{\n" * 300 + "MOTION\n", "depth of 250"),
        ("ROOT a\n{\n}\n" * 2001 + "MOTION\n", "2,000 joints"),
    ],
    ids=lambda value: value[:20],
)
def test_broken_files_name_the_line_and_the_cause(text, message):
    with pytest.raises(BonesetterError, match=message):
        Bvh(text)


def test_export_round_trip():
    take = Bvh(from_take(walk()).text()).take()
    order = [take.skeleton.names.index(name) for name in walk().skeleton.names]
    assert np.allclose(take.world().positions[:, order], walk().world().positions, atol=1e-5)
    assert error(Bvh(from_take(take).text()).take(), take) < 1e-5


def test_fault_lists_round_trip():
    takes = {"a.bvh": [Fault(('"Arm"', "骨"), 3, 4.2, "pop", 0.5, "Why.")]}
    assert parse_faults(dump_faults(takes)) == takes
    version_1 = """{"format": "bonesetter-faults", "version": 1,
        "takes": [{"file": "a", "faults": [{"bones": ["b"], "first": 1, "last": 2}]}]}"""
    assert parse_faults(version_1) == {"a": [Fault(("b",), 1, 2)]}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        "[1]",
        "[" * 10**5,
        '[{"bones": "a", "first": 1, "last": 2}]',
        '[{"bones": ["a"], "first": NaN, "last": 2}]',
        '[{"bones": ["a"], "first": 3, "last": 2}]',
        '{"format": "bonesetter-faults", "version": 2}',
    ],
    ids=range(8),
)
def test_broken_fault_lists_are_refused(text):
    with pytest.raises(BonesetterError):
        parse_faults(text)


def test_mangled_files_are_read_or_refused():
    random, words, read = np.random.default_rng(0), re.split(r"(\s+)", TEXT), 0
    for _ in range(400):
        mangled = list(words)
        for index in random.integers(len(words), size=2):
            mangled[index] = random.choice([*words, "", "-1", "1e999", "\0", "²"])
        with contextlib.suppress(BonesetterError):
            repair_faults(Bvh("".join(mangled)).take())
            read += 1
    assert 0 < read < 400

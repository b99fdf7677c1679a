"""Text files in the encodings that people save them in, and outputs that appear whole or not at all."""

from pathlib import Path
from unittest.mock import Mock

import bpy
import numpy as np
import pytest

from bonesetter.errors import BonesetterError
from bonesetter.formats.bvh import Bvh
from bonesetter.formats.encoding import Encoding, decode
from bonesetter.formats.fault_list import read_faults
from bonesetter.formats.files import replacing
from bonesetter.formats.points.file import open_points, save_points
from bonesetter.scene.fcurves.edits import Edit
from bonesetter.scene.keypoints import import_points

EXAMPLES = Path(__file__).parents[1] / "examples"
SAVED_AS = [
    ("", "cp1252", "Poignét"),
    ("", "cp932", "左ひじ"),
    ("", "utf-8", "左ひじ"),
    ("\ufeff", "utf-8", "Poignét"),
    ("\ufeff", "utf-16-le", "Poignét"),
    ("\ufeff", "utf-16-be", "左ひじ"),
]


@pytest.mark.parametrize(("mark", "codec", "name"), SAVED_AS)
def test_a_bvh_keeps_its_names_and_its_bytes(tmp_path, mark, codec, name):
    data = (mark + (EXAMPLES / "walk.bvh").read_text().replace("Forearm.L", name)).encode(codec)
    (tmp_path / "in.bvh").write_bytes(data)
    bvh = Bvh.read(tmp_path / "in.bvh")
    bvh.write(tmp_path / "out.bvh")
    assert name in bvh.take().skeleton.names
    assert (tmp_path / "out.bvh").read_bytes() == data


@pytest.mark.parametrize(("mark", "codec", "name"), SAVED_AS)
def test_a_table_keeps_its_names_and_its_bytes(tmp_path, mark, codec, name):
    data = (mark + (EXAMPLES / "walk.csv").read_text().replace("LWrist", name)).encode(codec)
    (tmp_path / "in.csv").write_bytes(data)
    source = open_points(tmp_path / "in.csv")
    save_points(tmp_path / "out.csv", source.recording, source, tmp_path / "in.csv")
    assert name in source.recording.names
    np.testing.assert_array_equal(source.recording.points, open_points(EXAMPLES / "walk.csv").recording.points)
    assert (tmp_path / "out.csv").read_bytes() == data


def test_blender_imports_a_western_table_whole_or_not_at_all(tmp_path, blender, monkeypatch):
    (tmp_path / "in.csv").write_text("a_x,a_y,a_z,Poignét_x,Poignét_y,Poignét_z\n1,2,3,4,5,6\n", "cp1252")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Edit, "write_all", Mock(side_effect=[None, MemoryError]))
        import_points(tmp_path / "in.csv")
    assert not [*bpy.data.objects, *bpy.data.actions, *bpy.data.collections]
    assert [empty.name for empty in import_points(tmp_path / "in.csv")] == ["a", "Poignét"]


@pytest.mark.parametrize(
    ("codec", "name"),
    [*(("cp1252", name) for name in ("Tête", "Höft", "Mão", "Größe")), *(("cp932", name) for name in ("首", "右肩"))],
)
def test_one_short_name_tells_the_code_page(codec, name):
    for text in (f"a_x,a_y,a_z,{name}_x,{name}_y,{name}_z\n1,2,3,4,5,6\n", f"Frame#\tTime\tHip\t\t\t{name}\n1\t0\t1\n"):
        assert decode(text.encode(codec))[0] == text


def test_a_fault_list_from_powershell_is_read(tmp_path):
    (tmp_path / "list.json").write_text('[{"bones": ["Poignét"], "first": 1, "last": 2}]', "utf-16")
    assert read_faults(tmp_path / "list.json")[""][0].bones == ("Poignét",)


def test_ascii_is_utf_8_and_any_bytes_come_back():
    assert decode(b"HIERARCHY\n") == ("HIERARCHY\n", Encoding())
    for seed in range(20):
        data = np.random.default_rng(seed).bytes(50 * seed)
        text, encoding = decode(data)
        assert encoding.encode(text) == data


def test_side_files_are_put_back_when_the_main_file_cannot_be_replaced(tmp_path):
    (tmp_path / "take.gltf").mkdir()
    (tmp_path / "take.bin").write_text("old")
    with pytest.raises(BonesetterError, match="cannot write"), replacing(tmp_path / "take.gltf") as draft:
        for file in (draft, draft.with_name("take.bin"), draft.with_name("skin.png")):
            file.write_text("new")
    assert (tmp_path / "take.bin").read_text() == "old"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["take.bin", "take.gltf"]

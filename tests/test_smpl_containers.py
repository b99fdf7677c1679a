"""Pickles, joblib's and PyTorch's files are read as arrays, and nothing in one is run."""

import io
import os
import pickle
import subprocess
import zipfile
import zlib
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from smpl.make_fixtures import FRAME_IDS, numbers

from bonesetter import BonesetterError
from bonesetter.formats.smpl.containers import read_arrays
from bonesetter.formats.smpl.file import SmplFile
from bonesetter.formats.smpl.tracks import Overrides

FOLDER = Path(__file__).with_name("smpl")
POSES, TRANS = numbers()


def saved(save, *arrays, **named):
    save(stream := io.BytesIO(), *arrays, **named)
    return stream.getvalue()


@pytest.mark.parametrize("name", ["gvhmr.pt", "gvhmr-legacy.pt"])
def test_what_pytorch_writes(name):
    arrays = read_arrays((FOLDER / name).read_bytes())
    assert np.array_equal(arrays["smpl_params_global/body_pose"], POSES[:, 3:66])
    assert np.array_equal(arrays["smpl_params_global/transl"], TRANS)
    assert arrays["smpl_params_global/betas"].shape == (4, 10)
    assert arrays["net_outputs/half"].tolist() == arrays["net_outputs/brain"].tolist() == [1.5, -2]
    assert arrays["net_outputs/size"].tolist() == [4, 72]


@pytest.mark.parametrize("ending", ["", "-zlib", "-gzip", "-bz2", "-xz", "-lzma"])
def test_what_joblib_writes(ending):
    arrays = read_arrays((FOLDER / f"wham{ending}.pkl").read_bytes())
    assert np.array_equal(arrays["1/pose_world"], POSES)
    assert np.array_equal(arrays["1/frame_ids"], FRAME_IDS)
    assert arrays["0/notes/0/a"] == 1


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol(protocol):
    tree = {"big": POSES.astype(">f8"), "f": np.asfortranarray(TRANS), "text": np.array(["é", "骨"]), "raw": b"\xff"}
    tree |= {"rate": np.float32(30), "rows": TRANS.tolist(), "empty": np.zeros((0, 3)), "flag": np.array([True])}
    tree["transposed"] = POSES.reshape(4, 24, 3).transpose(1, 0, 2)
    arrays = read_arrays(pickle.dumps(OrderedDict(tree, inner={np.int64(7): (1, 2)}, others={3}), protocol))
    assert all(np.array_equal(arrays[key], value) for key, value in tree.items())
    assert arrays["inner/7"].tolist() == [1, 2]


def test_an_array_from_python_2():
    data = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\ntcnumpy\ndtype\n"
        b"(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\x00\\x00\\x80?'\ntb."
    )
    assert read_arrays(data)["joints"].tolist() == [1.0]


@pytest.mark.parametrize("function", [os.mkdir, subprocess.call, eval, np.load, getattr])
def test_any_other_name_is_refused_in_every_container(tmp_path, function):
    class Call:
        def __reduce__(self):
            return function, (str(tmp_path / "made"),)

    plain, torch = pickle.dumps({"poses": Call()}), io.BytesIO()
    with zipfile.ZipFile(torch, "w") as archive:
        archive.writestr("a/data.pkl", plain)
    boxed = np.array({"a": Call()})
    for data in (plain, zlib.compress(plain), torch.getvalue(), saved(np.save, boxed), saved(np.savez, poses=boxed)):
        with pytest.raises(BonesetterError, match=rf"\.{function.__name__}', which is no array"):
            read_arrays(data)
    assert not list(tmp_path.iterdir())


def test_a_small_file_cannot_ask_for_much():
    doubled, cycle = [np.zeros(10**5)], []
    for _ in range(4):
        doubled = [doubled] * 60
    cycle.append(cycle)
    for data, cause in (
        (zlib.compress(bytes(10**8), 9), "unpacks to over"),
        (pickle.dumps(doubled), "unpacks to over"),
        (pickle.dumps(cycle), "nested over"),
        (b"\x80\x02})" + b"\x85" * 10**4 + b"Ns.", "neither text nor a number"),
        (b"\x80\x05\x96" + (2**40).to_bytes(8, "little"), "not well-formed"),
    ):
        with pytest.raises(BonesetterError, match=cause):
            read_arrays(data)


def test_damaged_files_are_refused_or_read():
    seeds = [(FOLDER / name).read_bytes() for name in ("gvhmr.pt", "gvhmr-legacy.pt", "wham.pkl", "tram.npy")]
    seeds += [saved(np.savez, poses=POSES, trans=TRANS), pickle.dumps({"smpl_poses": POSES, "smpl_trans": TRANS}, 0)]
    random, outcomes = np.random.default_rng(0), set()
    for seed in seeds * 50:
        broken = bytearray(seed[: random.integers(1, len(seed))] if random.random() < 0.1 else seed)
        for at in random.integers(0, len(broken), 2):
            broken[at] = random.integers(256)
        try:
            outcomes.add(bool(SmplFile(read_arrays(bytes(broken)), Overrides()).tracks))
        except BonesetterError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_a_model_with_chumpy_arrays_and_a_sparse_regressor():
    def instance(module, name, state):
        return f"c{module}\n{name}\n)".encode() + b"\x81" + pickle.dumps(state, 2)[2:-1] + b"b"

    sparse = {
        "_shape": (2, 3),
        "data": np.array([5.0, 6]),
        "indices": np.array([1, 0]),
        "indptr": np.array([0, 1, 1, 2]),
    }
    chumpy = instance("chumpy.ch", "Ch", {"x": TRANS, "_dirty_vars": set()})
    arrays = read_arrays(b"(Va\n" + chumpy + b"Vb\n" + instance("scipy.sparse.csc", "csc_matrix", sparse) + b"d.")
    assert np.array_equal(arrays["a"], TRANS)
    assert arrays["b"].tolist() == [[0, 0, 6], [5, 0, 0]]


def test_arrays_of_any_shape_under_known_keys_are_refused_or_go_round(tmp_path):
    layouts = [
        {"poses": (4, 165), "trans": (4, 3), "pose_body": (4, 63), "pose_hand": (4, 90), "betas": (16,), "fps": ()},
        {"poses": (4, 87), "Rh": (4, 3), "Th": (4, 3), "frame_ids": (4,), "shapes": (4, 10)},
        {"body_pose": (4, 21, 3), "global_orient": (4, 1, 3), "transl": (4, 3), "left_hand_pose": (4, 45)},
        {"smpl_poses": (4, 72), "smpl_trans": (4, 3), "smpl_scaling": (1,)},
        {"motion": (2, 22, 3, 4), "lengths": (2,)},
    ]
    shapes = [(), (1,), (4,), (0, 3), (1, 3), (4, 3), (72,), (1, 72), (1, 4, 72), (4, 24, 3, 3), (4, 3, 3), (4, 17, 3)]
    random, read = np.random.default_rng(0), 0
    for layout in layouts * 30:
        arrays = {}
        for key, shape in layout.items():
            shape = shapes[random.integers(len(shapes))] if random.random() < 0.2 else shape
            values = np.cumsum(1 + random.random(shape)).reshape(shape)
            if random.random() < 0.1:
                values = np.where(random.random(shape) < 0.7, random.choice([np.nan, np.inf, 0, -1e30]), values)
            with np.errstate(all="ignore"):
                arrays[key] = values.astype(random.choice(["f8", "f4", "f4", "f4", "f2", "i8", "u1", "U3"]))
        try:
            file = SmplFile(arrays, Overrides())
        except BonesetterError:
            continue
        take, read = file.tracks[0].take.patched([]), read + 1
        take.local.rotations[:, :3], take.local.positions[:, 0] = [0.6, 0.8, 0, 0], 1
        file.write(tmp_path / "a.npz", {file.tracks[0]: take})
        assert len(SmplFile.read(tmp_path / "a.npz").tracks[0].take) == len(take)
    assert read > 30

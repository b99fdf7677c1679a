"""Remake the files beside this script, which only PyTorch and joblib can write. The tests need neither.

Each holds `numbers()` in one tool's layout.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

FRAME_IDS = np.array([3, 4, 5, 8])


def numbers():
    """Axis-angle poses (4, 72) and translations (4, 3)."""
    return 0.3 * np.sin(np.arange(288, dtype="f4")).reshape(4, 72), np.arange(12, dtype="f4").reshape(4, 3) / 10


def main(folder):
    import joblib
    import torch

    poses, trans = numbers()
    whole, moves = torch.from_numpy(poses), torch.from_numpy(trans.T.copy()).T  # views, with offsets and strides
    world = {"global_orient": whole[:, :3], "body_pose": whole[:, 3:66], "transl": moves}
    world["betas"] = torch.zeros(1, 10).expand(4, 10)
    extras = {"half": torch.tensor([1.5, -2]).half(), "brain": torch.tensor([1.5, -2]).bfloat16()}
    extras |= {"weight": torch.nn.Parameter(torch.ones(2)), "none": torch.zeros(0, 3), "size": whole.shape}
    gvhmr = {"smpl_params_incam": world | {"transl": -moves}, "smpl_params_global": world, "net_outputs": extras}
    torch.save(gvhmr, folder / "gvhmr.pt")
    torch.save(gvhmr, folder / "gvhmr-legacy.pt", _use_new_zipfile_serialization=False)

    wham = defaultdict(dict)
    for person in np.arange(2):
        wham[person] |= {"pose": -poses[:, :72], "trans": -trans, "pose_world": np.asfortranarray(poses)}
        wham[person] |= {"trans_world": trans + person, "frame_ids": FRAME_IDS, "notes": np.array([{"a": 1}, None])}
    joblib.dump(wham, folder / "wham.pkl")
    for method in ("zlib", "gzip", "bz2", "xz", "lzma"):
        joblib.dump(wham, folder / f"wham-{method}.pkl", compress=(method, 3))

    x, y, z = whole.reshape(4, 24, 3).unbind(-1)
    skew = torch.stack([0 * x, -z, y, z, 0 * x, -x, -y, x, 0 * x], -1).reshape(4, 24, 3, 3)
    tram = {"pred_rotmat": torch.matrix_exp(skew), "pred_trans": moves[:, None], "frame": torch.from_numpy(FRAME_IDS)}
    np.save(folder / "tram.npy", tram | {"pred_shape": torch.zeros(4, 10)})


if __name__ == "__main__":
    main(Path(__file__).parent)

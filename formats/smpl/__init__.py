"""What video and text-to-motion tools write: SMPL parameters and joint positions, in pickles, arrays and JSON."""

from ...errors import BonesetterError

PICKLES = (".pkl", ".pt", ".pth")
SMPL_FILES = (*PICKLES, ".npy", ".npz", ".json")


class NoMotionError(BonesetterError):
    """The file is not damaged, but holds something else."""

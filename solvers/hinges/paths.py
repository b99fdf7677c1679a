"""The cheapest way through a few options on every frame."""

from __future__ import annotations

import numpy as np

from ...motion.arrays import Array


def cheapest_path(costs: Array, changes: Array) -> Array:
    """Return the option (frames,) to take on each frame, for the least sum of `costs` and `changes`.

    `costs` is (options, frames) and `changes` (from, to, frames - 1). This is Viterbi's search, with neighbouring
    stretches joined in pairs so that no loop runs over the frames.
    """
    options, frames = costs.shape
    size = 1 << max(frames - 2, 0).bit_length()
    # Stretches on which nothing may change pad the length to a power of two.
    stretches = np.empty((options, options, size), np.float32)
    stretches[..., frames - 1 :] = np.where(np.eye(options), 0, np.inf)[..., None]
    stretches[..., : frames - 1] = changes + costs[:, 1:]
    halves = []
    while stretches.shape[-1] > 1:
        halves.append((early := stretches[..., ::2].copy(), late := stretches[..., 1::2].copy()))
        stretches = (early[:, :, None] + late).min(1)
    path, span = np.empty(size + 1, int), size
    path[::size] = divmod(int((stretches[..., 0] + costs[:, :1]).argmin()), options)
    for early, late in reversed(halves):
        ends, each = path[::span], np.arange(early.shape[-1])
        path[span // 2 :: span] = (early[ends[:-1], :, each] + late[:, ends[1:], each].T).argmin(1)
        span //= 2
    return path[:frames]

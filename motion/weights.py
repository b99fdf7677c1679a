"""The shipped networks' weights: plain arrays, each matrix as bytes with a scale for each of its columns."""

from __future__ import annotations

from functools import cache
from importlib import resources

import numpy as np

from .arrays import Array

VERSION = 1


@cache
def load_weights(package: str, name: str) -> dict[str, Array]:
    """Return a model's arrays by name, in single precision. The file is read on the first call."""
    with resources.files(package).joinpath(name).open("rb") as file, np.load(file) as stored:
        return unpacked(dict(stored))


def packed(weights: dict[str, Array]) -> dict[str, Array]:
    arrays = {"version": np.array(VERSION)}
    for name, values in weights.items():
        if values.ndim == 2:
            arrays[f"{name}.scale"] = scale = np.abs(values).max(0) / 127 + 1e-12
            values = np.round(values / scale).astype(np.int8)
        arrays[name] = values
    return arrays


def unpacked(arrays: dict[str, Array]) -> dict[str, Array]:
    names = [name for name in arrays if name != "version" and not name.endswith(".scale")]
    return {name: (arrays[name] * arrays.get(f"{name}.scale", 1)).astype(np.float32) for name in names}

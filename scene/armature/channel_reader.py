"""Pose bones' channels at given times, read from their keys with no help from Blender's evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...motion.arrays import Array
from ...motion.input_limits import without_nonsense
from ..fcurves import channels, sampling
from ..fcurves.animation import Animation, bone_path
from ..fcurves.edits import Original
from ..fcurves.keys import window


class ChannelReader:
    def __init__(self, animation: Animation, times: Array, originals: Sequence[Original] = ()) -> None:
        """`times` are in the action's time, and `originals` stand in for the present keys where they reach."""
        self._animation, self._times, self._originals = animation, times, originals
        self._dense = sampling.DenseReader(times)

    def basis(self, bone: Any, unkeyed: Array) -> tuple[Array, Array, Array]:
        """Return a pose bone's rotations (times, 4), locations and scales (times, 3). One that is still has one row.

        Sets `unkeyed` (times,) where the bone's rotation or location has lost its keys.
        """
        rotations = self._values(bone, channels.rotation_property(bone), unkeyed)
        scales = self._values(bone, "scale", np.zeros_like(unkeyed))
        return (
            channels.to_quaternions(bone.rotation_mode, rotations),
            self._values(bone, "location", unkeyed),
            np.where(np.isfinite(scales), scales, 1.0),
        )

    def _values(self, bone: Any, name: str, unkeyed: Array) -> Array:
        """Return a property's values (times or 1, 3 or 4), from its curves or as it stands."""
        path, standing = f"{bone_path(bone.name)}.{name}", getattr(bone, name)[:]
        curves = [self._animation.playing(path, index) for index in range(len(standing))]
        if not any(curves):
            values = np.array([standing], np.float32)
        elif (dense := self._dense.values(curves)) is not None:
            values = dense
        else:
            values = self._sampled(path, curves, standing, unkeyed)
        for original in self._originals:
            if original.path == path:
                values = np.array(np.broadcast_to(values, (len(self._times), len(standing))))
                self._put_back(original, values[:, original.index], unkeyed)
        return values

    def _sampled(self, path: str, curves: list[Any], standing: tuple[float, ...], unkeyed: Array) -> Array:
        """Return a property's values from curves whose keys lie anywhere."""
        columns = [np.array([value]) for value in standing]
        for index, curve in enumerate(curves):
            if curve is not None:
                columns[index], lost = sampling.sample(curve, self._animation.points_of(path, index), self._times)
                if lost is not None:
                    unkeyed |= lost
        return np.array(np.broadcast_arrays(*columns), np.float32).T

    def _put_back(self, original: Original, values: Array, unkeyed: Array) -> None:
        """Overwrite one channel's values (times,) with what its original keys give."""
        inside = slice(*window(self._times, original.first, original.last))
        if len(original.keys):
            values[inside] = without_nonsense(np.interp(self._times[inside], *original.keys["co"].T))
        elif original.rest is not None:
            values[inside] = original.rest
        else:
            unkeyed[inside] = True

"""One person's SMPL parameters as a take, and a changed take back into them."""

from __future__ import annotations

import numpy as np

from ...common.wording import count, listing
from ...errors import BonesetterError
from ...motion import Pose, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from .body_model import rest_offsets
from .containers import Arrays
from .layouts import Field, SmplLayout, fields_of
from .skeletons import SMPL, SMPL_X, t_pose
from .tracks import FRAME_KEYS, Group, Overrides, float_type, floats, upright_turn, with_motion_turned

_BETAS = ("betas", "shapes", "pred_shape", "smpl_betas")
_UNCHANGED = 1e-7  # radians or metres
_Y = np.array([0.0, 1, 0])


class ParameterTrack:
    """A `Person`. Frames that the tracker skipped are NaN in its take."""

    def __init__(self, name: str, group: Group, layout: SmplLayout, told: Overrides) -> None:
        self.name, self.group = name, group
        self.warnings: list[str] = []
        self._fields = fields_of(group, layout, self.warnings)
        self._count = len(self._fields[0].values)
        present = {"pelvis", *(joint for field in self._fields for joint in field.joints)}
        names = tuple(joint for joint in dict.fromkeys(SMPL + SMPL_X) if joint in present)
        frames, self._places = group.frames(self._count, len(names))
        offsets = self._rest_offsets(names, told)
        self._pelvis, skeleton = offsets[0], t_pose(names, offsets)
        self._translation_key = group.first(*layout.translations)
        self._metres = told.metres or self._stated_metres()

        stored = self._stored_pose(names)
        local = Pose(
            np.full((len(frames), len(names), 4), np.nan), np.tile(skeleton.rest.positions, (len(frames), 1, 1))
        )
        local.positions[:, 0] = np.nan
        local.rotations[self._places], local.positions[self._places, 0] = stored
        self._as_stored = Take(skeleton, local, frames, group.rate(told, layout.rate, self.warnings))
        trunks = quat.rotate(stored.rotations[:, 0], _Y)
        self.upright = upright_turn(trunks, layout.up, layout.is_up_certain, told, self.warnings)
        self.take = with_motion_turned(self._as_stored, self.upright)

    def write(self, take: Take, arrays: Arrays) -> list[str]:
        """Store a take that is in the file's axes. Values that it has not changed keep their bits."""
        old = self._as_stored
        if take.skeleton.names != old.skeleton.names:
            raise BonesetterError("SMPL's parameters cannot hold another skeleton: write a .bvh, .fbx or .glb.")
        same_frames = np.array_equal(take.frames, old.frames) and take.rate == old.rate
        # The stored row that each new one starts from.
        sources = np.maximum(np.searchsorted(self._places, np.arange(len(take)), "right") - 1, 0)
        turned, moved = np.ones(take.local.rotations.shape[:2], bool), np.ones(len(take), bool)
        if same_frames:
            turned = ~(quat.angle(old.local.rotations, take.local.rotations) < _UNCHANGED)
            moved = ~(norm(old.local.positions[:, 0] - take.local.positions[:, 0]) < _UNCHANGED)

        new = {field.key: self._new_rotations(field, take, sources, turned) for field in self._fields}
        if self._translation_key is not None:
            new[self._translation_key] = self._new_translations(take, sources, moved, turned[:, 0])
        elif moved.any():
            new["trans"] = (take.local.positions[:, 0] - self._pelvis) / self._metres
        others = [key for key, array in self.group.arrays.items() if key not in new and self._is_per_frame(key, array)]
        warnings = []
        if not same_frames or len(take) != self._count:
            warnings = self._follow_frames(others, take, sources, same_frames, arrays)
        elif not (turned.any() or moved.any()):
            return []
        elif stale := [key for key in others if key not in (*_BETAS, *FRAME_KEYS)]:
            warnings = [f"Kept as they were, and so unrepaired: {listing(stale, 4)}."]
        arrays.update({self.group.prefix + key: values for key, values in new.items()})
        return warnings

    def _rest_offsets(self, names: tuple[str, ...], told: Overrides) -> Array:
        key = self.group.first(*_BETAS)
        betas = np.zeros(0)
        if key is not None:
            rows = np.atleast_2d(floats(self.group.arrays[key]))
            betas = np.median(np.nan_to_num(rows.reshape(-1, rows.shape[-1])), 0)
        is_smpl_x = "jaw" in names or (self._fields[0].key == "body_pose" and "left_hand" not in names)
        if told.model is None and betas.any():
            self.warnings.append("The body has a standard adult's proportions, since no SMPL model file is given.")
        elif told.model is not None and is_smpl_x != ("jaw" in told.model.names):
            kind = "SMPL-X" if is_smpl_x else "SMPL or SMPL-H"
            self.warnings.append(f"The poses seem to be for {kind}, and the body model is not, so joints may be off.")
        return rest_offsets(names, is_smpl_x, told.model, betas)

    def _stated_metres(self) -> float:
        """Return the metres in a unit of translation. AIST++ states how many times larger its scene is than SMPL."""
        key = self.group.first("smpl_scaling")
        scaling = 1.0 if key is None else floats(self.group.arrays[key]).flat[0]
        return float(1 / scaling) if scaling > 1e-6 else 1.0

    def _stored_pose(self, names: tuple[str, ...]) -> Pose:
        """Return the joints' rotations (rows, joints, 4) and the pelvis's positions (rows, 3), in the file's axes."""
        rotations = quat.identity(self._count, len(names))
        for field in reversed(self._fields):  # where two hold a joint, the first counts
            rotations[:, list(map(names.index, field.joints))] = _quaternions(field)
        # EasyMocap turns the whole posed model about its origin, where SMPL turns it about the pelvis.
        outer = next((field for field in self._fields if field.key == "Rh"), None)
        self._inner = None if outer is None else rotations[:, 0].copy()
        if outer is not None:
            rotations[:, 0] = quat.multiply(_quaternions(outer)[:, 0], rotations[:, 0])
        translations = np.zeros((self._count, 3))
        if self._translation_key is None:
            self.warnings.append("The file has no translation, so the body stays on one spot.")
        elif (array := self.group.arrays[self._translation_key]).size == translations.size:
            translations = floats(array).reshape(-1, 3)
        else:
            key = self.group.prefix + self._translation_key
            raise BonesetterError(f"{key} is shaped {array.shape}, but there are {self._count} poses.")
        return Pose(rotations, translations * self._metres + self._to_pelvis(rotations[:, 0], slice(None)))

    def _outer(self, root: Array, rows: Array | slice) -> Array:
        """Return EasyMocap's `Rh` (n, 4) for these rotations of the pelvis, which belong to these stored rows."""
        assert self._inner is not None
        return quat.multiply(root, quat.inverse(self._inner[rows]))

    def _to_pelvis(self, root: Array, rows: Array | slice) -> Array:
        """Return the offset from the point that the translation gives to the pelvis."""
        return self._pelvis if self._inner is None else quat.rotate(self._outer(root, rows), self._pelvis)

    def _new_rotations(self, field: Field, take: Take, sources: Array, turned: Array) -> Array:
        joints = list(map(take.skeleton.names.index, field.joints))
        rotations, changed = take.local.rotations[:, joints], turned[:, joints]
        if field.key == "Rh":
            rotations = self._outer(rotations[:, 0], sources)[:, None]
        elif self._inner is not None and joints[0] == 0:
            changed[:, 0] = False
        values = field.values[sources].astype(float_type(field.values))
        convert = quat.to_matrix if values.ndim == 4 else quat.log
        values[:, : len(joints)][changed] = convert(rotations[changed])
        return self._in_stored_shape(field.key, values)

    def _new_translations(self, take: Take, sources: Array, moved: Array, root_turned: Array) -> Array:
        assert self._translation_key is not None
        array, root = self.group.arrays[self._translation_key], take.local.at(slice(None), 0)
        values = array.reshape(-1, 3)[sources].astype(float_type(array))
        changed = moved if self._inner is None else moved | root_turned
        values[changed] = ((root.positions - self._to_pelvis(root.rotations, sources)) / self._metres)[changed]
        return self._in_stored_shape(self._translation_key, values)

    def _in_stored_shape(self, key: str, values: Array) -> Array:
        shape = self.group.arrays[key].shape
        axis = next((axis for axis in (0, 1) if shape[axis : axis + 1] == (self._count,)), None)
        if axis is None:  # a single pose
            return values.reshape(shape if len(values) == 1 else (len(values), *shape))
        return values.reshape(*shape[:axis], len(values), *shape[axis + 1 :])

    def _is_per_frame(self, key: str, array: Array) -> bool:
        return array.shape[:1] == (self._count,) and (array.ndim > 1 or key not in _BETAS)

    def _follow_frames(self, keys: list[str], take: Take, sources: Array, filled: bool, arrays: Arrays) -> list[str]:
        """Give the other per-frame arrays the take's length. `filled` means that only skipped frames were added."""
        added, affected = np.ones(len(take), bool), []
        if filled:
            added[self._places] = False
        for key in keys:
            array, whole_key = self.group.arrays[key], self.group.prefix + key
            if key in FRAME_KEYS:
                numbers = round(take.frames[0]) - 1 + np.arange(len(take))
                arrays[whole_key] = numbers.astype(array.dtype).reshape(-1, *array.shape[1:])
            elif key in _BETAS:
                arrays[whole_key] = array[sources]
            elif filled:
                arrays[whole_key] = array[sources]
                if array.dtype.kind == "f":
                    arrays[whole_key][added] = np.nan
                    affected.append(key)
            else:
                del arrays[whole_key]
                affected.append(key)
        if not filled:
            return [f"Left out, since their frames no longer match: {listing(affected, 4)}."] if affected else []
        where = f", where the unrepaired {listing(affected, 4)} are NaN" if affected else ""
        return [f"The output also has the {count(int(added.sum()), 'frame')} that the tracker skipped{where}."]


def _quaternions(field: Field) -> Array:
    """Return a field's rotations (rows, joints, 4). A matrix that is no rotation is a missing value."""
    values = floats(field.values[:, : len(field.joints)])
    if values.ndim == 3:
        return quat.exp(values)
    is_rotation = np.abs(np.linalg.det(np.nan_to_num(values)) - 1) < 0.5
    return np.where(is_rotation[..., None], quat.from_matrix(values), np.nan)

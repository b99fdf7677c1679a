"""Where each tool keeps SMPL's parameters, and what it leaves unsaid."""

from __future__ import annotations

from dataclasses import dataclass

from ...errors import BonesetterError
from ...motion.arrays import Array
from .skeletons import BODY, FACE, JOINTS_BY_COUNT, LEFT_HAND, RIGHT_HAND
from .tracks import Group


@dataclass(frozen=True)
class SmplLayout:
    keys: tuple[str, ...]  # that mark it; the first holds the body's rotations
    translations: tuple[str, ...]  # the keys that the translation may have
    up: str
    is_up_certain: bool  # or do other tools write the same keys in other axes?
    rate: float = 30.0  # the usual one, if the file states none


_ANY_TRANSLATION = ("trans", "transl", "translation", "root_trans")
_LAYOUTS = (
    SmplLayout(("pose_world",), ("trans_world",), "+Y", True),  # WHAM
    SmplLayout(("poses_body", "poses_root_world"), ("trans_world",), "+Y", True),  # WHAM's Python API
    SmplLayout(("smpl_poses", "full_pose"), ("smpl_trans",), "+Z", False),  # EDGE
    SmplLayout(("smpl_poses",), ("smpl_trans",), "+Y", False, 60.0),  # AIST++
    SmplLayout(("pred_rotmat",), ("pred_trans",), "-Y", True),  # TRAM, in the camera
    SmplLayout(("poses", "Rh"), ("Th",), "+Z", False),  # EasyMocap
    SmplLayout(("poses",), _ANY_TRANSLATION, "+Z", False),  # AMASS
    SmplLayout(("pose",), _ANY_TRANSLATION, "-Y", False),  # WHAM and VIBE, in the camera
    SmplLayout(("body_pose", "global_orient"), _ANY_TRANSLATION, "+Y", False),  # SMPL-X
    SmplLayout(("pose_body", "root_orient"), _ANY_TRANSLATION, "+Z", False),
)
_GVHMR = {
    "smpl_params_global/": SmplLayout(("body_pose", "global_orient"), ("transl",), "+Y", True),
    "smpl_params_incam/": SmplLayout(("body_pose", "global_orient"), ("transl",), "-Y", True),
}
POSE_KEYS = frozenset(layout.keys[0] for layout in _LAYOUTS)
_WITHOUT_ROOT = ("body_pose", "pose_body", "poses_body")
# Arrays that hold only some joints. AMASS's newer files have these beside `poses`, with the same values.
_PARTS = {
    **dict.fromkeys(("global_orient", "root_orient", "poses_root_world", "Rh"), BODY[:1]),
    **dict.fromkeys(("jaw_pose", "pose_jaw"), FACE[:1]),
    "leye_pose": FACE[1:2],
    "reye_pose": FACE[2:],
    "pose_eye": FACE[1:],
    "left_hand_pose": LEFT_HAND,
    "right_hand_pose": RIGHT_HAND,
    "pose_hand": LEFT_HAND + RIGHT_HAND,
}
_WITH_PCA_HANDS = (26, 29)  # times three values: EasyMocap's SMPL-H and SMPL-X


@dataclass(frozen=True, eq=False)
class Field:
    """An array of rotations."""

    key: str
    joints: tuple[str, ...]  # of its first columns; any further ones are not rotations
    values: Array  # (frames, columns, 3) of axis-angle vectors, or (frames, columns, 3, 3) of matrices


def layout_of(group: Group) -> SmplLayout | None:
    candidates = (*(layout for name, layout in _GVHMR.items() if group.prefix.endswith(name)), *_LAYOUTS)
    return next((layout for layout in candidates if all(map(group.first, layout.keys))), None)


def fields_of(group: Group, layout: SmplLayout, warnings: list[str]) -> list[Field]:
    """Return the arrays that hold a person's rotations, the body's first."""
    main = _body_field(layout.keys[0], group.arrays[layout.keys[0]])
    if main is None:
        key = layout.keys[0]
        shape = group.arrays[key].shape
        raise BonesetterError(f"{group.prefix}{key} is shaped {shape}, which is no pose of SMPL, SMPL-H or SMPL-X.")
    frames, fields, unread = len(main.values), [main], []
    for key in filter(group.first, _WITHOUT_ROOT):
        if key != main.key and (twin := _body_field(key, group.arrays[key])) and len(twin.values) == frames:
            fields.append(twin)
    for key in filter(group.first, _PARTS):
        array, joints = group.arrays[key], _PARTS[key]
        form = next((form for form in ((3,), (3, 3)) if array.size == frames * len(joints) * 3 ** len(form)), None)
        if form is not None:
            fields.append(Field(key, joints, array.reshape(frames, len(joints), *form)))
        elif joints == BODY[:1]:
            raise BonesetterError(f"{group.prefix}{key} does not have one rotation for each of the {frames} poses.")
        else:
            unread.append(key)
    if main.values.shape[1] > len(main.joints):
        unread.append(f"the end of {main.key}")
    if unread:
        warnings.append(f"Left out, as not one rotation for each joint and frame: {', '.join(unread)}.")
    return fields


def people_in(key: str, array: Array) -> int:
    """Return how many people's poses lie along an array's first axis, or 0 if it is not of several people's."""
    own = key.rpartition("/")[2]
    is_batch = own in POSE_KEYS and array.ndim > 2 and array.size > 0 and _body_field(own, array) is None
    return len(array) if is_batch and _body_field(own, array[0]) else 0


def _body_field(key: str, array: Array) -> Field | None:
    """Return an array as the rotations of a whole body, or None if no skeleton has that many."""
    skipped = int(key in _WITHOUT_ROOT)
    form = (3, 3) if array.ndim > 3 and array.shape[-2:] == (3, 3) else (3,)
    # The frames may be on the first axis, on the second after a batch of one, or absent from a single pose.
    for frames in (*array.shape[:1], *(array.shape[1:2] if array.shape[:1] == (1,) else ()), 1):
        columns, rest = divmod(array.size, frames * 3 ** len(form))
        joints = BODY if columns in _WITH_PCA_HANDS else JOINTS_BY_COUNT.get(columns + skipped)
        if joints and not rest:
            return Field(key, joints[skipped:], array.reshape(frames, columns, *form))
    return None

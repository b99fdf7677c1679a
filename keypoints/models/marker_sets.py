"""A person's joints from the skin markers of Plug-in Gait and of OpenCap.

A joint is the centre that the file itself gives, or else midway between the markers on its two sides. With only the
outer marker, it lies a usual depth inside. The hips come from the pelvis, by Bell's proportions.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...common.wording import listing
from ...motion.arrays import Array, cross, norm, reject, unit
from ..recording import Recording, plain
from ..repair.links import median

# Each joint's markers, best first: one name, or several whose mean it is. * stands for l or r.
_SIDED = {
    "Hip": ("*hjc", "*fep"),
    "Knee": ("*kjc", "*feo", "*knee *mknee", "*kne *knm", "*kne *mkn"),
    "Ankle": ("*ajc", "*tio", "*ankle *mankle", "*ank *med", "*ank *mma"),
    "Heel": ("*calc", "*hee"),
    "BigToe": ("*toe",),
    "Shoulder": ("*sjc", "*hup"),
    "Elbow": ("*ejc", "*huo", "*lelbow *melbow", "*elbowlat *elbowmed", "*elb *mep"),
    "Wrist": ("*wjc", "*rao", "*lwrist *mwrist", "*wristradius *wristulna", "*wra *wrb"),
    "Index": ("*fin",),
    "Ear": ("*fhd *bhd",),
}
_OUTER = {"Knee": ("*kne", "*knee"), "Ankle": ("*ank", "*ankle"), "Shoulder": ("*sho", "*shoulder"), "Elbow": ("*elb",)}
_FRONT, _BACK, _CROWN = ("*asi", "*asis"), ("lpsi rpsi", "lpsis rpsis", "sacr"), ("lfhd rfhd lbhd rbhd",)
_RECIPES = " ".join(recipe for recipes in (*_SIDED.values(), *_OUTER.values(), _FRONT, _BACK) for recipe in recipes)
_WORDS = {word.replace("*", side) + ending for word in _RECIPES.split() for side in "lr" for ending in ("", "study")}
_WORDS -= {side + joint for side in "lr" for joint in ("knee", "ankle", "shoulder")}  # these are the joints themselves
# In widths of the pelvis, between its front markers.
_HIP = (-0.19, 0.36, -0.30)  # forward, outward and up from midway between them
_DEPTHS = {"Knee": 0.24, "Ankle": 0.17, "Shoulder": 0.2}
MarkerPath = tuple[Array, Array]  # points (frames, 3) and confidences (frames,)


def columns(names: Sequence[str]) -> list[int]:
    """Return the columns of the markers that joints are worked out from."""
    return [column for column, name in enumerate(names) if plain(name) in _WORDS]


def with_joints(recording: Recording) -> tuple[Recording, list[str]]:
    """Return the recording with the human model's joints added first, and notes on those that are estimates."""
    # OpenCap has a video keypoint RKnee and a marker r_knee_study, and the marker is the one meant here.
    order = sorted(range(len(recording.names)), key=lambda column: plain(recording.names[column]).endswith("study"))
    places = {
        plain(recording.names[column]).removesuffix("study"): column
        for column in order
        if recording.confidence[:, column].any()
    }

    def find(recipes: Sequence[str], side: str = "") -> MarkerPath | None:
        """Return the mean of the first set of markers that the recording has, or None."""
        for words in (recipe.replace("*", side.lower()).split() for recipe in recipes):
            if all(word in places for word in words):
                chosen = [places[word] for word in words]
                return recording.points[:, chosen].mean(1), recording.confidence[:, chosen].min(1)
        return None

    joints = {side + name: track for side in "LR" for name, recipes in _SIDED.items() if (track := find(recipes, side))}
    outer = {side + name: track for side in "LR" for name, recipes in _OUTER.items() if (track := find(recipes, side))}
    given = {plain(name) for name in recording.names}
    outer = {name: track for name, track in outer.items() if name not in joints and plain(name) not in given}
    joints |= outer | ({"Head": crown} if "head" not in given and (crown := find(_CROWN)) else {})
    estimated = list(outer)
    if (left := find(_FRONT, "l")) and (right := find(_FRONT, "r")) and (back := find(_BACK)):
        middle, leftward = (left[0] + right[0]) / 2, unit(left[0] - right[0])
        forward, width = unit(reject(middle - back[0], leftward)), median(norm(left[0] - right[0]))
        up, sure = cross(forward, leftward), np.minimum.reduce([left[1], right[1], back[1]])
        for side, sign in (("L", 1), ("R", -1)):
            if side + "Hip" not in joints and plain(side + "Hip") not in given:
                joints[side + "Hip"] = (
                    middle + width * (_HIP[0] * forward + sign * _HIP[1] * leftward + _HIP[2] * up),
                    sure,
                )
                estimated.append(side + "Hip")
            _move_inside(joints, [name for name in outer if name[0] == side], side, -sign * leftward, up, width)
    replaced = {plain(name) for name in joints}
    # A video keypoint for the middle of the hips does not lie between the markers' hips.
    replaced |= {"midhip"} if {"lhip", "rhip"} <= replaced else set()
    rest = recording.only([column for column, name in enumerate(recording.names) if plain(name) not in replaced])
    points = np.concatenate([*(track[0][:, None] for track in joints.values()), rest.points], 1)
    confidence = np.column_stack([*(track[1] for track in joints.values()), rest.confidence])
    result = replace(rest, names=(*joints, *rest.names), points=points, confidence=confidence, unsure=None)
    note = f"Estimated from skin markers by usual proportions: {listing(sorted(estimated))}."
    return result, [note] if estimated else []


def _move_inside(
    joints: dict[str, MarkerPath], names: list[str], side: str, inward: Array, up: Array, width: Array
) -> None:
    """Move the outer markers of one side to their joints. `inward` and `up` (frames, 3) are the pelvis's."""
    inward = np.nan_to_num(inward)
    if all(side + name in joints for name in ("Hip", "Knee", "Ankle")):
        hip, knee, ankle = (joints[side + name][0] for name in ("Hip", "Knee", "Ankle"))
        # A bent knee shows its own axis. A straight one is taken to face as the pelvis does.
        axis = np.nan_to_num(cross(unit(knee - hip), unit(ankle - knee))) * (-1 if side == "L" else 1)
        inward = unit(reject(axis + 0.5 * inward, np.nan_to_num(unit(ankle - hip))))
    for name in names:
        if name[1:] in _DEPTHS:
            way = -np.nan_to_num(up) if name[1:] == "Shoulder" else inward
            joints[name] = joints[name][0] + _DEPTHS[name[1:]] * width * way, joints[name][1]

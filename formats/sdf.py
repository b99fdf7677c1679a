"""A body model from SDFormat: links become points, and revolute, continuous, universal and ball joints hinges."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Mapping
from xml.etree import ElementTree

import numpy as np

from ..errors import BonesetterError
from ..keypoints.models.bodies import FLY_ALIASES
from ..keypoints.models.model import Dof, Model
from ..motion import Pose, eulers
from ..motion import quaternions as quat
from ..motion.arrays import Array, unit
from ..motion.input_limits import HUGE, check_size

Element = ElementTree.Element
_MODEL = "__model__"
_AXES = {"revolute": ("axis",), "continuous": ("axis",), "universal": ("axis", "axis2"), "revolute2": ("axis", "axis2")}


def parse_sdf(text: str) -> Model:
    if "<!ENTITY" in text:
        raise BonesetterError("The file defines XML entities, which a model has no use for.")
    try:
        document = ElementTree.fromstring(text.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise BonesetterError(f"This is not valid XML ({error}).") from error
    if (model := next(document.iter("model"), None)) is None:
        raise BonesetterError("The file holds no <model>.")
    links, joints = model.findall("link"), model.findall("joint")
    check_size(1, max(len(links), len(joints)))
    poses = {link.get("name", ""): _pose(link) for link in links}
    ends = [((joint.findtext("parent") or "").strip(), (joint.findtext("child") or "").strip()) for joint in joints]
    parents = {child: parent for parent, child in ends if parent != "world"}
    for child, parent in reversed(parents.items()):
        if child in poses:  # a link that joints name but the file leaves out is a step within one joint
            poses.setdefault(parent, poses[child])
    template, dofs = {name: pose.positions for name, pose in poses.items()}, []
    frames = []
    for joint, (_, child) in zip(joints, ends):
        if child not in poses:
            raise BonesetterError(f"The joint {joint.get('name')!r} names the link {child!r}, which the file lacks.")
        frames.append(poses[child].carry(_pose(joint)))
        template[child] = frames[-1].positions
    turns = {joint.get("name", ""): frame.rotations for joint, frame in zip(joints, frames)}
    turns |= {name: pose.rotations for name, pose in poses.items()} | {_MODEL: quat.IDENTITY}
    # Up to version 1.4 an axis is in the model's frame, and from 1.5 in the joint's.
    old = document.get("version", "").strip() in ("1.0", "1.1", "1.2", "1.3", "1.4")
    for joint, (_, child), frame in zip(joints, ends, frames):
        dofs += _dofs(joint, child, ChainMap({"": quat.IDENTITY if old else frame.rotations}, turns))
    # A link with no joint, such as a claw, is the tip of the limb whose name it shares most of.
    leaves = [name for name in parents if name not in parents.values()]
    for name in set(poses) - set(parents) - set(parents.values()) if leaves else ():
        shared = {leaf: len(os.path.commonprefix([name, leaf])) for leaf in leaves}  # noqa: RUF071
        if max(shared.values()) > 1:
            parents[name] = max(shared, key=shared.__getitem__)
    return Model.of({name: place.tolist() for name, place in template.items()}, parents, dofs, aliases=FLY_ALIASES)


def _dofs(joint: Element, child: str, turns: Mapping[str, Array]) -> list[Dof]:
    """Return a joint's hinges.

    `turns` has the rotation of each frame that an axis may be expressed in, and under "" the default one's.
    """
    name, kind = joint.get("name", child), joint.get("type", "revolute")
    if kind == "ball":
        return [
            Dof(f"{name}_{letter}", child, quat.rotate(turns[""], axis).tolist())
            for letter, axis in zip("xyz", np.eye(3))
        ]
    dofs = []
    for tag in _AXES.get(kind, ()):
        axis = _numbers(joint, f"{tag}/xyz", [0, 0, 1])
        in_model = (joint.findtext(f"{tag}/use_parent_model_frame") or "").strip() in ("1", "true")
        xyz = joint.find(f"{tag}/xyz")
        frame = _MODEL if in_model else "" if xyz is None else xyz.get("expressed_in", "")
        if frame not in turns:
            raise BonesetterError(f"The axis of {name!r} is expressed in {frame!r}, which is no link or joint.")
        bounds = [
            float(_numbers(joint, f"{tag}/limit/{end}", [sign * np.pi], np.inf)[0])
            for end, sign in (("lower", -1), ("upper", 1))
        ]
        bounds = np.clip(bounds, -2 * np.pi, 2 * np.pi).tolist()
        dofs.append(Dof(name + "_2" * (tag == "axis2"), child, quat.rotate(turns[frame], axis).tolist(), bounds))
    return dofs


def _pose(owner: Element) -> Pose:
    element = owner.find("pose")
    if element is not None and (element.get("relative_to") or element.get("frame")) not in (
        None,
        "",
        _MODEL * (owner.tag == "link"),
    ):
        raise BonesetterError(
            f"The pose of {owner.get('name')!r} is relative to another frame, which is not supported."
        )
    if element is not None and element.get("rotation_format") == "quat_xyzw":
        values = _numbers(owner, "pose", [0, 0, 0, 0, 0, 0, 1])
        if not values[3:].any():
            raise BonesetterError(f"The pose of {owner.get('name')!r} has a quaternion of zero.")
        return Pose(unit(np.roll(values[3:], 1)), values[:3])
    values = _numbers(owner, "pose", [0] * 6)
    angles = np.radians(values[3:]) if element is not None and element.get("degrees") == "true" else values[3:]
    return Pose(eulers.to_quaternions(angles[::-1], (2, 1, 0)), values[:3])


def _numbers(owner: Element, path: str, default: list[float], limit: float = HUGE) -> Array:
    try:
        values = np.array([float(word) for word in (owner.findtext(path) or "").split()] or default, float)
    except ValueError:
        values = np.empty(0)
    if len(values) != len(default) or not (np.abs(values) <= limit).all():
        raise BonesetterError(f"<{path}> of {owner.get('name')!r} needs {len(default)} finite numbers.")
    return values

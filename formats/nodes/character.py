"""A file's character as something to retarget onto: its skeleton at rest, its skin, and any parts that it declares."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...errors import BonesetterError
from ...motion import Skeleton
from ...motion.arrays import Array
from ..fbx.file import Fbx
from ..gltf.container import item
from ..gltf.file import Gltf
from ..text import well_formed
from .clock import SampleTimes
from .performance import Performance
from .tree import Clip, JointTree, characters

_MOST_VERTICES = 20_000  # of one mesh, that are enough to size a body by
_HUMANOID = {"hips": "hips", "head": "head"} | {
    f"{side}{name}": f"{side} {part}"
    for side in ("left", "right")
    for name, part in {
        "UpperLeg": "thigh",
        "LowerLeg": "shin",
        "Foot": "foot",
        "Toes": "toes",
        "Shoulder": "collar",
        "UpperArm": "upper arm",
        "LowerArm": "forearm",
        "Hand": "hand",
        "ThumbProximal": "thumb",
        "ThumbMetacarpal": "thumb",  # VRM 1 names the thumb's first bone so, and then this entry wins
        "IndexProximal": "index finger",
        "MiddleProximal": "middle finger",
        "RingProximal": "ring finger",
        "LittleProximal": "little finger",
    }.items()
}


def whole_characters(file: Fbx | Gltf) -> list[JointTree]:
    """Return the file's characters. Trees of bones that lie side by side and bend one mesh are one character."""
    cast = characters(file.nodes, file.clips)
    with suppress(BonesetterError), well_formed("skin"):
        for joints in _skins(file):
            sharing = [each for each in cast if not joints.isdisjoint(each.bones)]
            if len(sharing) > 1 and all(each.above == sharing[0].above for each in sharing):
                first = sharing[0]
                name = file.nodes[first.above[-1]].name if first.above and len(sharing) == len(cast) else first.name
                bones = [bone for each in sharing for bone in each.bones]
                ends = {bone: end for each in sharing for bone, end in each.ends.items()}
                cast = [JointTree(name, bones, first.above, ends), *(each for each in cast if each not in sharing)]
    return cast


class RestingCharacter:
    def __init__(self, file: Fbx | Gltf, character: JointTree) -> None:
        self.file, self.character = file, character
        self._bones = {node: bone for bone, node in enumerate(character.bones)}
        self._unkeyed = Performance(file, character, Clip("", {}))
        self._unkeyed.clock = SampleTimes(np.zeros(1), np.ones(1), 30.0, 0.0)
        skeleton = self._unkeyed.read().skeleton
        self.skeleton: Skeleton = replace(skeleton, can_move=skeleton.can_turn)

    def skin(self) -> dict[int, Array]:
        """Return, for each bone, the vertices (points, 3) that it has most say in, in its own space.

        The skin only refines the result, so one that cannot be read, such as a compressed one, counts as none.
        """
        parts: dict[int, list[Array]] = {}
        try:
            with well_formed("skin"):
                for node, points in _fbx_skin(self.file) if isinstance(self.file, Fbx) else _gltf_skin(self.file):
                    if node in self._bones and len(points) and np.isfinite(points).all():
                        placed = self._unkeyed.player.placed(node)
                        parts.setdefault(self._bones[node], []).append(points @ placed.stretch[0].T + placed.origin[0])
        except BonesetterError:
            return {}
        return {bone: np.vstack(own) for bone, own in parts.items()}

    def declared_parts(self) -> dict[str, int]:
        """Return the bone of each part that a VRM's humanoid names; nothing for any other file."""
        if not isinstance(self.file, Gltf):
            return {}
        with well_formed("VRM"):
            extensions = self.file.json.get("extensions", {})
            avatar = extensions.get("VRMC_vrm") or extensions.get("VRMC_vrm_animation") or extensions.get("VRM") or {}
            listed = avatar.get("humanoid", {}).get("humanBones", {})
            entries = listed.items() if isinstance(listed, dict) else [(entry["bone"], entry) for entry in listed]
            nodes = {name: entry["node"] for name, entry in entries}
            return {
                part: self._bones[nodes[name]] for name, part in _HUMANOID.items() if nodes.get(name) in self._bones
            }


def _skins(file: Fbx | Gltf) -> list[set[int]]:
    """Return the nodes of each skin's joints."""
    if isinstance(file, Gltf):
        return [set(skin["joints"]) for skin in file.json.get("skins", [])]
    objects, nodes = file.objects, {model: node for node, model in enumerate(file.models)}
    return [
        {nodes[model] for cluster in objects.inside(skin, "Deformer") for model in objects.inside(cluster, "Model")}
        for mesh in objects.all("Geometry")
        for skin in objects.inside(mesh, "Deformer")
    ]


def _gltf_skin(file: Gltf) -> Iterator[tuple[int, Array]]:
    """Yield joints' nodes, each with some vertices in its space."""
    read = file.accessors.read
    for node in (node for node in file.json.get("nodes", []) if "skin" in node and "mesh" in node):
        skin = item(file.json, "skins", node["skin"])
        joints = skin["joints"]
        matrices = np.tile(np.eye(4), (len(joints), 1, 1))
        if "inverseBindMatrices" in skin:
            matrices = read(skin["inverseBindMatrices"]).reshape(-1, 4, 4)
        for primitive in item(file.json, "meshes", node["mesh"])["primitives"]:
            points, bones, weights = (
                read(primitive["attributes"][name]) for name in ("POSITION", "JOINTS_0", "WEIGHTS_0")
            )
            rows = np.arange(0, len(points), len(points) // _MOST_VERTICES + 1)
            owners = bones[rows, weights[rows].argmax(1)].astype(int)
            for owner in np.unique(owners).tolist():
                yield joints[owner], _transformed(points[rows[owners == owner]], matrices[owner])


def _fbx_skin(file: Fbx) -> Iterator[tuple[int, Array]]:
    """Yield what `_gltf_skin` does, for an FBX. A cluster's Transform takes the mesh into its bone's space."""
    objects, nodes = file.objects, {model: node for node, model in enumerate(file.models)}
    for mesh in objects.all("Geometry"):
        clusters = [
            cluster for skin in objects.inside(mesh, "Deformer") for cluster in objects.inside(skin, "Deformer")
        ]
        for cluster in clusters:
            indices, weights, matrix = (
                objects[cluster].find(name).value() for name in ("Indexes", "Weights", "Transform")
            )
            if indices is not None and matrix is not None:
                points = np.asarray(objects[mesh].find("Vertices").value(), float).reshape(-1, 3)
                own = points[np.asarray(indices, int)[np.asarray(weights) > 0.5]][:: len(points) // _MOST_VERTICES + 1]
                for model in objects.inside(cluster, "Model"):
                    yield nodes[model], _transformed(own, np.asarray(matrix, float).reshape(4, 4))


def _transformed(points: Array, matrix: Array) -> Array:
    """Return points (n, 3) times a matrix that is stored column by column, as both formats store one."""
    return points @ matrix[:3, :3] + matrix[3, :3]

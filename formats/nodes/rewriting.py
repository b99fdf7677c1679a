"""Put whole takes into an FBX or a glTF: of another length or rate, with a new root bone, or as a new clip.

Meshes, skins and other clips stay. The file that is given is not fit for use afterwards: use the one that is returned.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from ...clips.root_bones import with_root_axes_turned
from ...errors import BonesetterError
from ...motion import Pose, Take
from ...motion import quaternions as quat
from ...motion.arrays import Array
from ...motion.take import FRAME_TOLERANCE
from ..fbx.file import Fbx
from ..fbx.rewriting import FbxEditor
from ..gltf.file import Gltf
from ..gltf.rewriting import GltfEditor
from ..text import unique_names, well_formed
from .clock import SampleTimes
from .layers import with_rotations
from .player import Player, clock_of
from .tree import ROTATION, TRANSLATION, Clip, JointTree, NodeChannel

File = TypeVar("File", Fbx, Gltf)
_SAME = 1e-6  # radians, or a share of the skeleton's size


class Editor(Protocol):
    """What each format provides. Times are in the file's ticks. Nothing shows in `nodes` or `clips` before `finish`."""

    def add_clip(self, name: str) -> None: ...

    def add_parent(self, node: int, name: str) -> None:
        """Put a new joint, with no transform of its own, between a node and its parent. It becomes the last node."""

    def retime(self, clip: Clip, old: Array, new: Array) -> None:
        """Key every curve of a clip, shape keys too, at the `new` times with what it played at the `old` ones."""

    def set_keys(self, clip: Clip, channel: NodeChannel, times: Array, values: Array) -> None:
        """Make linear keys, with values (keys, 3 or 4) as the node stores them, all that drives a channel."""

    def set_span(self, clip: Clip, times: Array, rate: float) -> None:
        """State the clip's first and last time, and the file's frames a second."""

    def finish(self) -> Fbx | Gltf:
        """Return the file with all the edits."""


@dataclass(frozen=True, eq=False)
class NewTake:
    """A take on a character's skeleton. It may have one more bone, which comes first and is the parent of a root.

    In a clip that exists, its frame numbers say which moments of the clip it shows, so that shape keys and other nodes
    can be cut to match. If those are not simply the clip's own frames, the clip then starts at time 0.
    """

    character: JointTree
    take: Take
    clip: Clip | None = None  # None adds a clip
    name: str = ""  # of an added clip


def editor_of(file: Fbx | Gltf) -> Editor:
    return FbxEditor(file) if isinstance(file, Fbx) else GltfEditor(file)


def with_takes(file: File, takes: Sequence[NewTake]) -> File:
    """Return the file with these takes stored in it."""
    with well_formed("FBX" if isinstance(file, Fbx) else "glTF"):
        editor = editor_of(file)
        bones = _with_new_roots(file, editor, takes)
        places = _prepared_clips(file, editor, takes)
        file = editor.finish()  # type: ignore[assignment]
        editor, clips = editor_of(file), {clip.name: clip for clip in file.clips}
        for new, nodes, (name, times) in zip(takes, bones, places):
            clock = SampleTimes(times, new.take.frames, new.take.rate, 0.02 * file.timebase.ticks / new.take.rate)
            _store(editor, Player(file.nodes, clips[name], clock), new, nodes)
        return editor.finish()  # type: ignore[return-value]


def _with_new_roots(file: Fbx | Gltf, editor: Editor, takes: Sequence[NewTake]) -> list[list[int]]:
    """Add the root bones that the takes have and the file has not. Return the node of each bone of each take."""
    added: dict[int, int] = {}
    bones = []
    for new in takes:
        nodes, skeleton = new.character.bones, new.take.skeleton
        if len(skeleton) > len(nodes):
            child = nodes[skeleton.children[0][0] - 1]
            if child not in added:
                editor.add_parent(child, unique_names([*(node.name for node in file.nodes), skeleton.names[0]])[-1])
                added[child] = len(file.nodes) + len(added)
            nodes = [added[child], *nodes]
        bones.append(nodes)
    return bones


def _prepared_clips(file: Fbx | Gltf, editor: Editor, takes: Sequence[NewTake]) -> list[tuple[str, Array]]:
    """Add or cut each take's clip. Return its name, and the times of the take's rows in it."""
    names, cuts, places = [clip.name for clip in file.clips], dict[str, Array | None](), []
    for new in takes:
        take, clip = new.take, new.clip
        rate = round(take.rate) if abs(take.rate - round(take.rate)) < 1e-4 * take.rate else take.rate
        times = np.arange(len(take)) * (file.timebase.ticks / rate)
        if clip is None:
            names = list(unique_names([*names, new.name or "Take"]))
            editor.add_clip(names[-1])
            editor.set_span(Clip(names[-1], {}), times, rate)
            places.append((names[-1], times))
            continue
        clock = clock_of(file, clip, new.character.above + new.character.bones)
        is_whole = len(take) == len(clock.frames) and np.abs(take.frames - clock.frames).max() < FRAME_TOLERANCE
        old = None if is_whole else np.interp(take.frames, clock.frames, clock.times)
        if clip.name not in cuts and old is not None:
            editor.retime(clip, old, times)
            editor.set_span(clip, times, rate)
        if not np.array_equal(cuts.setdefault(clip.name, old), old):  # type: ignore[arg-type]
            raise BonesetterError(f"The characters of {clip.name} would be cut differently: name one with --armature.")
        places.append((clip.name, clock.times if is_whole else times))
    return places


def _store(editor: Editor, player: Player, new: NewTake, nodes: list[int]) -> None:
    """Key the channels that do not play the take already."""
    take, times = new.take, player.clock.times
    if not all(np.isfinite(part).all() for part in take.local):
        raise BonesetterError("The take still has missing values, which this format cannot hold.")
    carrier = Pose(quat.identity(len(take)), np.zeros((len(take), 3)))
    for node in new.character.above:
        carrier = carrier.carry(player.local(node))
    local = take.local
    if len(nodes) > len(new.character.bones):  # the new root rests in the axes of the node above it, not the world's
        local = with_root_axes_turned(take, carrier.rotations[len(take) // 2])
    size = np.abs(take.skeleton.tips).max()
    for bone, node in enumerate(nodes):
        rotations, positions = local.at(slice(None), bone)
        if take.skeleton.parents[bone] < 0:
            rotations = quat.relative(carrier.rotations, rotations)
            positions = quat.unrotate(carrier.rotations, positions - carrier.positions)
        present, own = player.local(node), player.nodes[node]
        # A new clip keys every bone, or an engine would leave it as the clip before had it.
        if new.clip is None or not quat.angle(present.rotations, rotations).max() < _SAME:
            turns, every = player.keyed_rotations(node, rotations), np.ones(len(take), bool)
            values = with_rotations(np.zeros((len(take), len(own.axes) or 4)), turns, every, own.axes)
            _set_keys(editor, player.clip, (node, ROTATION), times, values)
        if not np.abs(present.positions - positions).max() < _SAME * size:
            _set_keys(editor, player.clip, (node, TRANSLATION), times, player.keyed_translations(node, positions))


def _set_keys(editor: Editor, clip: Clip, channel: NodeChannel, times: Array, values: Array) -> None:
    """Key every row of a channel, or only the ends if it is still."""
    rows = np.unique([0, len(times) - 1]) if np.ptp(values, axis=0).max() < 1e-9 else slice(None)
    editor.set_keys(clip, channel, times[rows], values[rows])

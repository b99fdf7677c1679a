"""FBX and glTF files for tests, written by hand, and read by ufbx and pygltflib."""

import json
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pygltflib
from takes import matrices

from bonesetter.motion import eulers
from bonesetter.motion import quaternions as quat

TICKS = 46_186_158_000
LINEAR, USER, AUTO, CLAMPED, WEIGHTED, CONSTANT = 0x104, 0x408, 0x2108, 0x6108, 0x3000408, 0x2
ORDERS = ("XYZ", "XZY", "YZX", "YXZ", "ZXY", "ZYX")


def ascii_fbx(takes, random=None, start=0, flags=LINEAR, kept=lambda name, count: np.arange(count), mode=6):
    """`takes` by name. With `random`, each joint has its own order, pivot, and rotations before and after."""
    skeleton = next(iter(takes.values())).skeleton
    objects, links, spaces = [], [], []

    def add(kind, label, sort, *lines):
        objects.append(f'\t{kind}: {len(objects) + 1}, "{label}", "{sort}" {{\n' + "\n".join(lines) + "\n\t}")
        return len(objects)

    def listed(**properties):
        rows = [f'\t\t\tP: "{k.replace("_", " ")}", "", "", "A",{numbers(v)}' for k, v in properties.items()]
        return "\t\tProperties70:  {\n" + "\n".join(rows) + "\n\t\t}"

    def numbers(values):
        return ",".join(map(str, np.ravel(values).tolist()))

    def array(name, values):
        return f"\t\t{name}: *{np.size(values)} {{\n\t\t\ta: {numbers(values)}\n\t\t}} "

    for bone, name in enumerate(skeleton.names):
        before, after, pivot = random.uniform(-60, 60, (3, 3)) if random else np.zeros((3, 3))
        before = before if random else np.degrees(eulers.to_curves(skeleton.rest.rotations[[bone]], (2, 1, 0)))[0, ::-1]
        order = int(random.integers(6)) if random else 0
        turns = [eulers.to_quaternions(np.radians(angles[::-1]), (2, 1, 0)) for angles in (before, after)]
        parent = skeleton.parents[bone]
        shift = (spaces[parent][3] if parent >= 0 else 0) - pivot
        spaces.append((*turns, ["XYZ".index(axis) for axis in ORDERS[order][::-1]], pivot, shift))
        own = {"PreRotation": before, "PostRotation": after, "RotationPivot": pivot, "RotationOrder": order}
        rest = {"Lcl_Translation": 100 * skeleton.rest.positions[bone] + shift}
        add("Model", f"Model::{name}", "LimbNode", "\t\tVersion: 232", listed(RotationActive=1, **own, **rest))
        links.append(f'"OO",{bone + 1},{parent + 1}')
    for title, take in takes.items():
        stack, layer = add("AnimationStack", f"AnimStack::{title}", ""), add("AnimationLayer", "AnimLayer::Base", "")
        links.append(f'"OO",{layer},{stack}')
        for bone, (before, after, axes, _, shift) in enumerate(spaces):
            turns = quat.multiply(quat.relative(before, take.local.rotations[:, bone]), after)
            angles = np.degrees(eulers.to_curves(np.nan_to_num(turns), axes))[:, np.argsort(axes)]
            angles[np.isnan(turns[:, 0])] = np.nan
            channels = {"Lcl Rotation": angles, "Lcl Translation": 100 * take.local.positions[:, bone] + shift}
            rows = kept(skeleton.names[bone], len(take))
            for name, values in list(channels.items())[: (1 + skeleton.can_move[bone]) * bool(len(rows))]:
                owner = add("AnimationCurveNode", "AnimCurveNode::", "")
                links += [f'"OO",{owner},{layer}', f'"OP",{owner},{bone + 1}, "{name}"']
                for axis, column in zip("XYZ", values.T):
                    slopes = np.nan_to_num(np.gradient(column)[rows] * take.rate)
                    words = (
                        np.column_stack([slopes, np.roll(slopes, -1), 0 * slopes, 0 * slopes]).astype("f4").view("i4")
                    )
                    words[:, 2] = 2000 << 16 | 5000 if flags == WEIGHTED else 218434821
                    words = words if flags & 0x400 else words[:1] * [0, 0, 1, 1]
                    curve = add(
                        *("AnimationCurve", "AnimCurve::", ""),
                        array("KeyTime", np.round((rows + start) * (TICKS / take.rate)).astype(np.int64)),
                        array("KeyValueFloat", column[rows].round(5)),
                        "\t\t;KeyAttrFlags: as listed",
                        array("KeyAttrFlags", np.full(len(words), flags)),
                        array("KeyAttrDataFloat", words),
                        array("KeyAttrRefCount", np.full(len(words), len(rows) // len(words))),
                    )
                    links.append(f'"OP",{curve},{owner}, "d|{axis}"')
    head = "; FBX 7.5.0 project file\nFBXHeaderExtension:  {\n\tFBXHeaderVersion: 1003\n\tFBXVersion: 7500\n}\n"
    settings = (
        f"GlobalSettings:  {{\n{listed(TimeMode=mode, UnitScaleFactor=1, UpAxis=1, FrontAxis=2, CoordAxis=0)}\n}}\n"
    )
    body, wires = "\n".join(objects), "".join(f"\tC: {link}\n" for link in links)
    return f"{head}{settings}Definitions:  {{\n\tCount: 0\n}}\nObjects:  {{\n{body}\n}}\nConnections:  {{\n{wires}}}\n"


def fbx_scene(path, seconds=(), take=0):
    words = [sys.executable, Path(__file__).with_name("read_with_ufbx.py"), path, take, *seconds]
    return json.loads(subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE).stdout)


def fbx_poses(path, names, seconds, take=0):
    """World matrices (times, names, 3, 4) at each node's pivot, as ufbx evaluates them. With no times, at rest."""
    nodes = fbx_scene(path, seconds, take)["nodes"]

    @cache
    def placed(name):
        local = _composed(*np.split(np.array(nodes[name]["poses"][bool(len(seconds)) :]), [3, 7], 1))
        return local if nodes[name]["parent"] is None else placed(nodes[name]["parent"]) @ local

    poses = np.stack([placed(name) for name in names], 1)
    poses[..., 3] = np.einsum("tbij,bj->tbi", poses, np.array([[*nodes[name]["pivot"], 1] for name in names]))
    return poses[..., :3, :]


def _composed(translations, rotations, scales):
    result = np.tile(np.eye(4), (len(translations), 1, 1))
    result[:, :3, :3], result[:, :3, 3] = matrices(np.roll(rotations, 1, -1)) * scales[:, None], translations
    return result


def glb(takes, start=1, mode="LINEAR", kept=lambda name, count: np.arange(count), shorts=False, edit=lambda _: None):
    """Animated nodes with no skin, beside things that no repair may touch. `edit` may change the JSON."""
    skeleton, data, accessors, views, known = next(iter(takes.values())).skeleton, bytearray(), [], [], {}

    def add(values):
        values = values.reshape(len(values), -1)
        short = shorts and values.shape[1] == 4
        raw = (np.round(values * 32767).astype("<i2") if short else values.astype("<f4")).tobytes()
        if raw not in known:  # equal data is shared, as an optimiser leaves it
            known[raw] = len(accessors)
            kind = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}[values.shape[1]]
            accessors.append({"bufferView": len(views), "componentType": 5126, "count": len(values), "type": kind})
            accessors[-1] |= {"componentType": 5122, "normalized": True} if short else {}
            if kind == "SCALAR":
                accessors[-1] |= {"min": [float(np.float32(values.min()))], "max": [float(np.float32(values.max()))]}
            views.append({"buffer": 0, "byteOffset": len(data), "byteLength": len(raw)})
            data.extend(raw)
        return known[raw]

    nodes = [
        {"name": name, "translation": offset.tolist(), "rotation": np.roll(turn, -1).tolist()}
        | ({"children": below} if below else {})
        for name, turn, offset, below in zip(skeleton.names, *skeleton.rest, skeleton.children)
    ]
    animations = []
    for title, take in takes.items():
        animations.append({"name": title, "channels": (channels := []), "samplers": (samplers := [])})
        for bone, name in enumerate(skeleton.names):
            rows, rotations = kept(name, len(take)), np.roll(quat.continuous(take.local.rotations[:, bone]), -1, 1)
            paths = [("rotation", rotations), ("translation", take.local.positions[:, bone])]
            for path, values in paths[: (1 + skeleton.can_move[bone]) * bool(len(rows))]:
                slopes, values = np.gradient(values, axis=0)[rows] * take.rate, values[rows]
                output = np.hstack([slopes, values, slopes]).reshape(3 * len(rows), -1) if mode[0] == "C" else values
                channels.append({"sampler": len(samplers), "target": {"node": bone, "path": path}})
                samplers.append(
                    {"input": add((rows + start) / take.rate), "output": add(output), "interpolation": mode}
                )
    document = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": nodes}
    document |= {"animations": animations, "accessors": accessors, "bufferViews": views}
    document |= {
        "buffers": [{"byteLength": len(data)}],
        "extensionsUsed": ["EXT_own"],
        "extensions": {"EXT_own": {"骨": 1}},
    }
    edit(document)
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN\0") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def gltf_tree(path):
    """As pygltflib reads it: the JSON, the bytes of each view that no clip reads, and each clip's channels."""
    path = Path(path)
    file = (pygltflib.GLTF2.load_json if path.suffix == ".gltf" else pygltflib.GLTF2.load_binary)(path)
    file._path = path.parent
    buffers = [file.get_data_from_buffer_uri(buffer.uri) for buffer in file.buffers]
    assert all(len(data) >= buffer.byteLength for data, buffer in zip(buffers, file.buffers))
    views = [buffers[view.buffer][view.byteOffset or 0 :][: view.byteLength] for view in file.bufferViews]
    assert [len(data) for data in views] == [view.byteLength for view in file.bufferViews]
    used = set()

    def array(index):
        own = file.accessors[index]
        used.add(index)
        width, dtype = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}[own.type], {5126: "<f4", 5122: "<i2"}[own.componentType]
        values = np.frombuffer(views[own.bufferView], dtype, own.count * width, own.byteOffset or 0).reshape(-1, width)
        assert not own.min or np.allclose([own.min, own.max], [values.min(0), values.max(0)])
        return values / 32767 if own.normalized else values.astype(float)

    clips = {
        (clip.name, channel.target.node, channel.target.path): (
            array(own.input)[:, 0],
            array(own.output),
            own.interpolation,
        )
        for clip in file.animations
        for channel in clip.channels
        for own in [clip.samplers[channel.sampler]]
    }
    raw = path.read_bytes()
    document = json.loads(raw if path.suffix == ".gltf" else raw[20 : 20 + struct.unpack_from("<I", raw, 12)[0]])
    keyed = {file.accessors[index].bufferView for index in used}
    document["accessors"] = {n: each for n, each in enumerate(document["accessors"]) if n not in used}
    document["bufferViews"] = {n: (document["bufferViews"][n], data) for n, data in enumerate(views) if n not in keyed}
    return document, clips


def gltf_poses(path, names, seconds, take=0):
    """World matrices (times, names, 3, 4), by the specification's formulas."""
    document, clips = gltf_tree(path)
    nodes, title = document["nodes"], document["animations"][take].get("name")
    parents = {child: index for index, node in enumerate(nodes) for child in node.get("children", [])}

    def channel(node, path, default):
        if (title, node, path) not in clips:
            return np.tile(nodes[node].get(path, default), (len(seconds), 1))
        times, values, mode = clips[title, node, path]
        key = np.clip(np.searchsorted(times, np.add(seconds, 1e-6)) - 1, 0, len(times) - 2)
        span = (times[key + 1] - times[key])[:, None]
        t = np.clip((seconds - times[key])[:, None] / span, 0, 1)
        if mode == "CUBICSPLINE":
            arriving, points, leaving = values[::3], values[1::3], values[2::3]
            values = (2 * t**3 - 3 * t**2 + 1) * points[key] + (3 * t**2 - 2 * t**3) * points[key + 1]
            values += span * ((t**3 - 2 * t**2 + t) * leaving[key] + (t**3 - t**2) * arriving[key + 1])
        else:
            t = t > 0.999 if mode == "STEP" else t
            ends = values[key], values[key + 1]
            values = quat.slerp(*ends, 1.0 * t[:, 0]) if path == "rotation" else ends[0] + t * (ends[1] - ends[0])
        return values / np.linalg.norm(values, axis=1, keepdims=True) if path == "rotation" else values

    @cache
    def placed(node):
        defaults = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}
        local = _composed(*(channel(node, *pair) for pair in defaults.items()))
        local = local @ np.reshape(nodes[node].get("matrix", np.eye(4)), (4, 4)).T
        return placed(parents[node]) @ local if node in parents else local

    numbers = {node.get("name"): index for index, node in enumerate(nodes)}
    return np.stack([placed(numbers[name]) for name in names], 1)[..., :3, :]


def changed_curves(before, after):
    """The (take, node, channel) whose keys differ. Asserts that all else in the two files is the same."""
    if Path(before).suffix == ".fbx":
        return _changed_in_fbx(before, after)
    (old, old_clips), (new, new_clips) = gltf_tree(before), gltf_tree(after)
    for document in (old, new):
        for buffer in document["buffers"]:
            buffer.pop("byteLength"), buffer.pop("uri", "")
        for animation in document["animations"]:
            animation.pop("samplers"), animation.pop("channels")
    # A curve that grew leaves its former bytes behind, unread.
    new["bufferViews"] = {n: view for n, view in new["bufferViews"].items() if n in old["bufferViews"]}
    assert old == new
    assert old_clips.keys() <= new_clips.keys()
    return {
        (take, new["nodes"][node]["name"], path)
        for (take, node, path), curve in new_clips.items()
        if not all(map(np.array_equal, curve, old_clips.get((take, node, path), [[]])))
    }


def _changed_in_fbx(before, after):
    from io_scene_fbx import parse_fbx

    def differences(old, new, owner=None):
        assert (old.id, len(old.elems)) == (new.id, len(new.elems))
        if (old.props, old.props_type) != (new.props, new.props_type):
            assert owner is not None and old.id.startswith(b"Key"), old.id
            yield owner
        for pair in zip(old.elems, new.elems):
            yield from differences(*pair, old.props[0] if old.id == b"AnimationCurve" else None)

    (old, version), (new, new_version) = parse_fbx.parse(str(before)), parse_fbx.parse(str(after))
    assert version == new_version
    assert fbx_scene(before) == fbx_scene(after)
    parts = {each.id: each.elems for each in new.elems}
    names = {each.props[0]: each.props[1].partition(b"\0")[0].decode() for each in parts[b"Objects"]}
    plain = {each.props[1]: each.props[2] for each in parts[b"Connections"] if len(each.props) == 3}
    by_property = {each.props[1]: each.props[2:] for each in parts[b"Connections"] if len(each.props) == 4}
    owners = {by_property[curve][0] for curve in differences(old, new)}
    return {
        (names[plain[plain[owner]]], names[by_property[owner][0]], by_property[owner][1][4:].decode().lower())
        for owner in owners
    }

"""Random hand-keyed FBX rigs, with all that Maya and MotionBuilder put into curves, layers and transforms."""

import numpy as np
from node_files import TICKS, fbx_scene

NAMES = ["Hips", "Spine", "Chest", "Arm", "Hand", "Leg"]
PARENTS = [-1, 0, 1, 2, 3, 0]
FRAMES = 49
TANGENTS = {
    "linear": [0x4],
    "stepped": [0x2, 0x102],
    "user": [0x408, 0xC08],
    "weighted": [0x3000C08, 0x1000408, 0x2000408],
    "automatic": [0x108, 0x1108, 0x2108, 0x6108, 0x4108],
    "velocity": [0x33000108, 0x13004108],
    "tcb": [0x208],
}
TANGENTS["mixed"] = [flag for flags in TANGENTS.values() for flag in flags]
TANGENTS["unstepped"] = [flag for flag in TANGENTS["mixed"] if not flag & 0x2]


class Rig:
    """Builds the text of an ASCII FBX. Keys lie `step` frames apart, or with no step at random frames."""

    def __init__(self, seed, tangents="linear", step=None, extrapolation="", scaled=False, layers=({},), time_mode=6):
        self.random, self.objects, self.links = np.random.default_rng(seed), [], []
        self.tangents, self.step, self.extrapolation, self.time_mode = tangents, step, extrapolation, time_mode
        for name, parent in zip(NAMES, PARENTS):
            own = {"RotationActive": 1, "RotationOrder": self.random.integers(6), "PreRotation": self.vector(40)}
            own |= {"Lcl Translation": self.vector(30), "Lcl Rotation": self.vector(20)}
            own |= self.scaling() if scaled else {}
            self.link(self.add("Model", f"Model::{name}", "LimbNode", self.listed(own)), parent + 1)
        span = self.listed({"LocalStart": 0, "LocalStop": (FRAMES - 1) * TICKS // 30})
        stack = self.add("AnimationStack", "AnimStack::Take", "", span)
        for index, settings in enumerate(layers):
            self.add_layer(stack, index, dict(settings), scaled)

    def scaling(self):
        pivots = ("RotationPivot", "RotationOffset", "ScalingPivot", "ScalingOffset")
        mirror = self.random.choice([1, 1, 1, 1, 1, -1], 3)
        scale = {"Lcl Scaling": (1 + self.vector(0.3)) * mirror, "InheritType": self.random.integers(3)}
        return scale | {name: self.vector(8) for name in pivots}

    def add_layer(self, stack, index, settings, scaled):
        fades, step = settings.pop("fades", False), settings.pop("step", self.step)
        layer = self.add("AnimationLayer", f"AnimLayer::Layer{index}", "", self.listed(settings))
        self.link(layer, stack)
        if fades:
            self.add_curves(layer, layer, "Weight", ["Weight"], 50, 25, None)
        for model in range(1, len(NAMES) + 1):
            if index == 0 or model != 3:
                self.add_curves(layer, model, "Lcl Rotation", "XYZ", 0, 25, step)
            if model == 1:
                self.add_curves(layer, model, "Lcl Translation", "XYZ", 0, 20, step)
            if scaled and model % 2:
                self.add_curves(layer, model, "Lcl Scaling", "XYZ", 1, 0.3, step)

    def add_curves(self, layer, target, name, axes, middle, spread, step):
        node = self.add("AnimationCurveNode", "AnimCurveNode::", "")
        self.link(node, layer)
        self.link(node, target, name)
        for axis in axes:
            self.link(
                self.add("AnimationCurve", "AnimCurve::", "", *self.keys(middle, spread, step)), node, f"d|{axis}"
            )

    def keys(self, middle, spread, step):
        random = self.random
        first, last = (random.integers(12, 19), random.integers(26, 33)) if self.extrapolation else (0, FRAMES - 1)
        inner = np.arange(first, last, step) if step else random.integers(first, last, 6)
        frames = np.unique(np.r_[first, inner, last])
        flags = random.choice(TANGENTS[self.tangents], len(frames))
        words = np.zeros((len(frames), 4), "f4")
        words[:, :2] = random.uniform(-4, 4, (len(frames), 2)) * spread  # slopes, or biases
        words[random.random(len(frames)) < 0.1, 0] = 24 * spread
        words.view("i4")[:, 2:] = (random.integers(1000, 7000, (len(frames), 2, 2)) << [16, 0]).sum(2)
        words[flags == 0x208, :3] = random.uniform(-0.7, 0.7, (np.sum(flags == 0x208), 3))
        values = (middle + spread * random.uniform(-1, 1, len(frames))).astype("f4")
        values[2] = values[1]  # which a clamped tangent answers to
        kinds = random.choice(list(self.extrapolation), 2) if self.extrapolation else ()
        if "R" in kinds:  # a cycle that jumps has no one value on the frame where it starts again
            values[-1] = values[0]
        arrays = {"KeyTime": frames * (TICKS // 30), "KeyValueFloat": values, "KeyAttrFlags": flags}
        arrays |= {"KeyAttrDataFloat": words.view("i4"), "KeyAttrRefCount": np.ones(len(frames), int)}
        lines = [f"{name}: *{values.size} {{\na: {self.numbers(values)}\n}}" for name, values in arrays.items()]
        for side, kind in zip(("Pre", "Post"), kinds):
            repeats = random.choice([-1, -1, 1, 2])
            lines.append(f"{side}-Extrapolation: {{\nType: {kind}\nRepetition: {repeats}\n}}")
        return lines

    def vector(self, spread):
        return self.random.uniform(-spread, spread, 3)

    def add(self, kind, label, sort, *lines):
        self.objects.append(f'{kind}: {len(self.objects) + 1}, "{label}", "{sort}" {{\n' + "\n".join(lines) + "\n}")
        return len(self.objects)

    def link(self, source, target, name=""):
        self.links.append(f'C: "OP",{source},{target}, "{name}"' if name else f'C: "OO",{source},{target}')

    def numbers(self, values):
        return ",".join(map(str, np.ravel(values).tolist()))

    def listed(self, properties):
        rows = [f'P: "{name}", "", "", "A+",{self.numbers(values)}\n' for name, values in properties.items()]
        return "Properties70: {\n" + "".join(rows) + "}"

    def write(self, path):
        settings = self.listed(
            {"TimeMode": self.time_mode, "UnitScaleFactor": 1, "UpAxis": 1, "FrontAxis": 2, "CoordAxis": 0}
        )
        blocks = {
            "FBXHeaderExtension": "FBXHeaderVersion: 1003\nFBXVersion: 7500",
            "GlobalSettings": settings,
            "Definitions": "Count: 0",
            "Objects": "\n".join(self.objects),
            "Connections": "\n".join(self.links),
        }
        path.write_text("; FBX 7.5.0 project file\n" + "".join(f"{k}: {{\n{v}\n}}\n" for k, v in blocks.items()))
        return path


def world_matrices(path, names=NAMES, frames=FRAMES):
    """(frames, names, 3, 4), in the file's units, from ufbx's own world transforms at 30 frames a second."""
    poses = fbx_scene(path, ["--world", *np.arange(frames) * (TICKS // 30) / TICKS])
    return np.array([[pose[name] for name in names] for pose in poses]).swapaxes(2, 3)

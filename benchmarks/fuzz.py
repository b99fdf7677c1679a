"""Fuzz one of Bonesetter's parsers. Needs atheris. Usage: fuzz.py PARSER [libFuzzer flags]

The parsers are bvh, faults, csv, trc, model, sdf, fbx (binary and ASCII), gltf and smpl (every container).
Any outcome but a result or a `BonesetterError` is a crash.
"""

import contextlib
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["bonesetter"]):
    from bonesetter import BonesetterError
    from bonesetter.formats.bvh import Bvh
    from bonesetter.formats.fault_list import dump_faults, parse_faults
    from bonesetter.formats.fbx.binary import MAGIC, BinaryFbx
    from bonesetter.formats.fbx.element import OldFbxError
    from bonesetter.formats.fbx.file import Fbx
    from bonesetter.formats.gltf.file import Gltf
    from bonesetter.formats.models import parse_model
    from bonesetter.formats.nodes.performance import performances
    from bonesetter.formats.points.tables import parse_csv, parse_trc
    from bonesetter.formats.sdf import parse_sdf
    from bonesetter.formats.smpl.containers import read_arrays
    from bonesetter.formats.smpl.file import SmplFile
    from bonesetter.formats.smpl.tracks import Overrides
    from bonesetter.motion.take import Patch
    from bonesetter.repair import Fault

EXAMPLES = Path(__file__).parents[1] / "examples"
SDF = """<sdf><model><link name="a"><pose>0 0 1 0 0 0</pose></link><link name="b"/><link name="b2"/>
<joint name="j" type="revolute"><parent>a</parent><child>b</child>
<axis><xyz>0 1 0</xyz><limit><lower>-1</lower><upper>1</upper></limit></axis></joint></model></sdf>"""
WALK = (EXAMPLES / "walk.bvh").read_text().splitlines(keepends=True)
SMALL = "ROOT a\n{\nOFFSET 0 1,5 0\nCHANNELS 2 Xrotation Yposition\nEnd Site\n{\nOFFSET 1 0 0\n}\n}\nMOTION\n"
FBX = """FBXHeaderExtension: {\nFBXVersion: 7500\n}\nObjects: {
Model: 1, "Model::a", "LimbNode" {\nProperties70: {\nP: "Lcl Scaling", "", "", "A",1,2,-1\n}\n}
Model: 2, "Model::b", "LimbNode"\nAnimationStack: 3, "AnimStack::c", ""\nAnimationLayer: 4, "AnimLayer::d", ""
AnimationCurveNode: 5, "", ""\nAnimationCurve: 6, "", "" {\nKeyTime: *3 {a: 0,1847446320,9237231600}
KeyValueFloat: *3 {a: 1,2.5,3}\nKeyAttrFlags: *1 {a: 8456}\nKeyAttrDataFloat: *4 {a: 0,0,218434821,0}
KeyAttrRefCount: *1 {a: 3}\n}\n}\nConnections: {\nC: "OO",2,1\nC: "OO",4,3\nC: "OO",5,4
C: "OP",5,2,"Lcl Rotation"\nC: "OP",6,5,"d|X"\n}\n"""
GLTF = """{"asset": {"version": "2.0"}, "nodes": [{"children": [1], "scale": [1, 2, 1]}, {}],
"skins": [{"joints": [0, 1]}], "animations": [{"channels": [{"sampler": 0, "target": {"node": 1, "path": "rotation"}}],
"samplers": [{"input": 0, "output": 1}]}], "bufferViews": [{"buffer": 0, "byteLength": 16}],
"accessors": [{"bufferView": 0, "componentType": 5126, "count": 2, "type": "SCALAR"},
{"bufferView": 0, "byteOffset": 8, "componentType": 5120, "normalized": true, "count": 2, "type": "VEC4"}],
"buffers": [{"byteLength": 16, "uri": "data:,AAAAAAAAgD4AAAB/WgAAWg=="}]}"""


def as_binary(text: str) -> str:
    def detached(element: Any) -> Any:
        return type(element)(
            element.name, *element.values, children=element.children and map(detached, element.children)
        )

    file = BinaryFbx(MAGIC + b"  \0\x1a\0" + (7400).to_bytes(4, "little") + bytes(13))
    file.root = detached(Fbx(text.encode()).form.root)
    return file.dump().decode("utf-8", "surrogateescape")


def rewrite(kind: type[Fbx | Gltf], text: str) -> None:
    """Read each take, and store a pose in it."""
    for performance in performances(kind(text.encode("utf-8", "surrogateescape"))):
        take = performance.read()
        bones = take.skeleton.can_turn.nonzero()[0].tolist()
        performance.apply([Patch(slice(0, 1), take.skeleton.rest.at(None), bones, bones)])


SMPL = [file for file in (EXAMPLES.parent / "tests" / "smpl").iterdir() if file.suffix in (".pt", ".pkl", ".npy")]
PARSERS = {
    "smpl": (
        lambda text: SmplFile(read_arrays(text.encode("utf-8", "surrogateescape")), Overrides()),
        [file.read_bytes().decode("utf-8", "surrogateescape") for file in SMPL],
    ),
    "fbx": (partial(rewrite, Fbx), [FBX, as_binary(FBX)]),
    "gltf": (partial(rewrite, Gltf), [GLTF]),
    "bvh": (
        lambda text: Bvh(Bvh(text).text()).take(),
        ["".join(WALK[:-298]), SMALL + "Frames: 3\nFrame Time: 0.1\n1 2\n-nan(ind) 3\n4\n"],
    ),
    "faults": (
        parse_faults,
        ['[{"bones": ["a"], "first": 1, "last": 2.5}]', dump_faults({"a": [Fault(("b",), 1, 2, "pop", 0.5, "Why")]})],
    ),
    "csv": (parse_csv, ["Title\na_x;a_y;a_z;a_score;a_error\n1,5;2;3;0.9;4\n;;;;\n1;nan;3;1;1\n"]),
    "trc": (parse_trc, ["PathFileType\nDataRate\tUnits\n60\tm\nFrame#\tTime\ta\t\t\n\t\tX1\tY1\tZ1\n1\t0\t1\t2\t3\n"]),
    "model": (parse_model, [(EXAMPLES / "arm.json").read_text()]),
    "sdf": (parse_sdf, [SDF]),
}
parse, seeds = PARSERS[sys.argv.pop(1)]


def one_input(data: bytes) -> None:
    with contextlib.suppress(BonesetterError, OldFbxError):
        parse(data.decode("utf-8-sig", "surrogateescape"))


corpus = Path(tempfile.mkdtemp())
for number, seed in enumerate(seeds):
    (corpus / str(number)).write_bytes(seed.encode("utf-8", "surrogateescape"))
atheris.Setup([*sys.argv, "-timeout=10", str(corpus)], one_input)
atheris.Fuzz()

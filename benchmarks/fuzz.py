"""Fuzz one of Bonesetter's parsers. Needs atheris. Usage: fuzz.py bvh|faults|csv|trc|model|sdf [libFuzzer flags]

Any outcome but a result or a `BonesetterError` is a crash.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["bonesetter"]):
    from bonesetter import BonesetterError
    from bonesetter.formats.bvh import Bvh
    from bonesetter.formats.fault_list import dump_faults, parse_faults
    from bonesetter.formats.models import parse_model
    from bonesetter.formats.points.tables import parse_csv, parse_trc
    from bonesetter.formats.sdf import parse_sdf
    from bonesetter.repair import Fault

EXAMPLES = Path(__file__).parents[1] / "examples"
SDF = """<sdf><model><link name="a"><pose>0 0 1 0 0 0</pose></link><link name="b"/><link name="b2"/>
<joint name="j" type="revolute"><parent>a</parent><child>b</child>
<axis><xyz>0 1 0</xyz><limit><lower>-1</lower><upper>1</upper></limit></axis></joint></model></sdf>"""
WALK = (EXAMPLES / "walk.bvh").read_text().splitlines(keepends=True)
SMALL = "ROOT a\n{\nOFFSET 0 1,5 0\nCHANNELS 2 Xrotation Yposition\nEnd Site\n{\nOFFSET 1 0 0\n}\n}\nMOTION\n"
PARSERS = {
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
    with contextlib.suppress(BonesetterError):
        parse(data.decode("utf-8-sig", "surrogateescape"))


corpus = Path(tempfile.mkdtemp())
for number, seed in enumerate(seeds):
    (corpus / str(number)).write_text(seed)
atheris.Setup([*sys.argv, "-timeout=10", str(corpus)], one_input)
atheris.Fuzz()

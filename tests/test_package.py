import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import bpy
from surface import own_properties, structs, surface

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["common", "motion", "solvers", "analysis", "posing", "prediction", "finding", "repair", "polish"]
LAYERS += ["retarget", "clips", "keypoints", "formats", "scene", "operators", "ui", "cli"]

WEIGHTS = {
    "finding/classifier.npz": 1e6,
    "prediction/prior.npz": 4e6,
    "analysis/pose_prior.npz": 1e5,
    "repair/choice.npz": 2e5,
}  # most bytes
WHEEL = "wheels/c3d-0.6.0-py3-none-any.whl"
NEVER_DRAWN = {
    "Object.bonesetter": {"version", "bone_names", "ik"},
    "Object.bonesetter.faults": {
        "action",
        "kind",
        "reason",
        "status",
        "method",
        "review",
        "fingerprint",
        "originals",
        "order",
        "guess",
        "on_layer",
        "approved",
    },
    "Object.bonesetter.notes": {"action", "text", "tool"},
    "Object.bonesetter.history": {"action", "channels", "curves", "keys_held", "skipped"},
    "Object.bonesetter.kept": {"action", "frame", "order"},
    "Object.bonesetter.contacts": {"action", "bone"},
    "Object.bonesetter.ik": {"bone", "first", "last", "margin", "target", "pole", "tail"},
}


def test_imports_point_up_the_layers_and_bpy_stays_in_its_own():
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.level == len(path.relative_to(ROOT).parts):
                    assert (node.module or node.names[0].name).partition(".")[0] not in LAYERS[rank + 1 :], path
            assert rank >= LAYERS.index("scene") or not re.search(r"(import|from) (bpy|mathutils)", path.read_text())


def test_the_zip_and_the_wheel_hold_what_runs(archive):
    names = zipfile.ZipFile(archive).namelist()
    assert {name for name in names if not name.endswith((".py", "/"))} == {
        "LICENSE",
        "blender_manifest.toml",
        WHEEL,
        *WEIGHTS,
    }
    assert all(zipfile.ZipFile(archive).getinfo(name).file_size < most for name, most in WEIGHTS.items())
    folders = {".".join(("bonesetter", *Path(name).parent.parts)) for name in names if name.endswith(".py")}
    project, manifest = (
        tomllib.loads((ROOT / name).read_text()) for name in ("pyproject.toml", "blender_manifest.toml")
    )
    assert folders == set(project["tool"]["setuptools"]["packages"])
    assert project["project"]["version"] == manifest["version"]


def test_the_public_surface_is_as_released():
    """Lines may be added to surface.txt, and a function may gain an optional parameter. Nothing else may change."""
    assert surface() == (ROOT / "tests" / "surface.txt").read_text().splitlines()


def test_every_control_has_a_tooltip():
    found = structs()
    assert all(len(rna.description.split()) > 2 for name, rna in found.items() if name.startswith("ops."))
    for name, rna in (found | {"list": bpy.types.BONESETTER_UL_faults.bl_rna}).items():
        for each in own_properties(rna):
            if each.identifier not in NEVER_DRAWN.get(name, ()) and not each.is_hidden and each.type != "COLLECTION":
                assert each.description, (name, each.identifier)
                assert all(item.description for item in getattr(each, "enum_items", ())), (name, each.identifier)


def test_the_zip_keeps_the_platforms_rules(archive):
    with zipfile.ZipFile(archive) as files:
        manifest = tomllib.loads(files.read("blender_manifest.toml").decode())
        source = "".join(files.read(name).decode() for name in files.namelist() if name.endswith(".py"))
    assert (manifest["license"], list(manifest["permissions"])) == (["SPDX:GPL-3.0-or-later"], ["files"])
    assert not re.search(r"sys\.path|__file__|\bthreading\b|(import|from) (bonesetter|urllib|socket)", source)


def test_enabling_disabling_and_reloading_leave_nothing_behind(archive, tmp_path):
    environment = os.environ | {"BLENDER_USER_RESOURCES": str(tmp_path)}
    subprocess.run([sys.executable, ROOT / "tests" / "lifecycle.py", archive], env=environment, check=True, timeout=180)


def test_a_script_that_registers_exits_cleanly():
    subprocess.run([sys.executable, "-c", "import bpy, bonesetter; bonesetter.register()"], check=True, timeout=60)


def test_import_paths_that_the_examples_have_used_still_work():
    from bonesetter.formats.bvh_export import from_take
    from bonesetter.formats.points import write_points
    from bonesetter.polish.contacts import Contact

    assert all(map(callable, (from_take, write_points, Contact)))

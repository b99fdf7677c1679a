import ast
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import bpy
import pytest

import bonesetter

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["motion", "solvers", "repair", "polish", "keypoints", "formats", "scene", "operators", "ui", "cli"]
PAGES = "\n".join(page.read_text() for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))))


def test_imports_point_up_the_layers_and_bpy_stays_in_its_own():
    for rank, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.level == len(path.relative_to(ROOT).parts):
                    assert (node.module or node.names[0].name).partition(".")[0] not in LAYERS[rank + 1 :], path
            assert rank >= LAYERS.index("scene") or not re.search(r"(import|from) (bpy|mathutils)", path.read_text())


def test_the_zip_and_the_wheel_hold_what_runs(archive):
    names = zipfile.ZipFile(archive).namelist()
    assert {name for name in names if not name.endswith((".py", "/"))} == {"LICENSE", "blender_manifest.toml"}
    folders = {".".join(("bonesetter", *Path(name).parent.parts)) for name in names if name.endswith(".py")}
    project, manifest = (
        tomllib.loads((ROOT / name).read_text()) for name in ("pyproject.toml", "blender_manifest.toml")
    )
    assert folders == set(project["tool"]["setuptools"]["packages"])
    assert project["project"]["version"] == manifest["version"]


def test_disabling_leaves_nothing_behind():
    def traces():
        handlers = bpy.app.handlers.depsgraph_update_post
        return hasattr(bpy.types.Object, "bonesetter"), hasattr(bpy.types, "BONESETTER_PT_faults"), len(handlers)

    enabled = traces()
    bonesetter.unregister()
    try:
        assert traces() == (False, False, enabled[2] - 1)
    finally:
        bonesetter.register()
    assert traces() == enabled


def test_the_public_names_are_the_documented_ones():
    for name in (*bonesetter.scene.__all__, *dir(bpy.ops.bonesetter)):
        assert name == "SolvedBone" or re.search(rf"[`.]{name}\b", PAGES), name


@pytest.fixture
def checkout(tmp_path, monkeypatch, blender):
    (tmp_path / "build").mkdir()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGES, re.DOTALL), ids=lambda code: code[:12])
def test_the_manuals_python_runs(checkout, code):
    exec(code, scope := {})
    assert len(scope) > 1


def test_the_manuals_commands_run(checkout, run):
    for line in re.findall(r"(?m)^bonesetter (\w.*)", PAGES):
        words, _, redirect = line.partition(" > ")
        status, output, errors = run(*shlex.split(words))
        assert status == line.startswith("find"), errors
        if redirect:
            Path(redirect).write_text(output)


def test_the_batch_example(checkout):
    subprocess.run([sys.executable, "examples/batch.py", "--", "examples", "build"], check=True, timeout=120)
    bpy.ops.wm.open_mainfile(filepath=str(Path("build/walk.blend").absolute()))
    assert bonesetter.scene.find_faults(bpy.data.objects["walk"]) == []


def test_a_script_that_registers_exits_cleanly():
    subprocess.run([sys.executable, "-c", "import bpy, bonesetter; bonesetter.register()"], check=True, timeout=60)

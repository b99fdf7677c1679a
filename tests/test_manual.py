"""Every example in the README and in docs/ is run as it is written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import pytest

import bonesetter
from bonesetter.formats.fault_list import parse_faults

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page: page.read_text() for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
TEXT = "\n".join(PAGES.values())


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


@pytest.fixture
def checkout(tmp_path, monkeypatch, blender):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def test_every_block_is_in_a_language_that_is_run():
    assert set(re.findall(r"```(\w*)\n", TEXT)[::2]) == {"python", "sh", "json"}


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code[:12])
def test_python(checkout, code):
    exec(code, scope := {})
    assert len(scope) > 1


@pytest.mark.parametrize("code", blocks("sh"), ids=lambda code: code[:24])
def test_shell(checkout, code):
    """`make` and `pip` lines are run by .ci/run, which has to name the same targets."""
    targets = re.findall(r"(?m)^make (\w+)", code)
    assert all(f"make {target}" in (ROOT / ".ci" / "run").read_text() for target in targets)
    script = re.sub(r"(?m)^(make|pip) .*", "true", code).replace("bonesetter find ", "finding ")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    finding = 'finding() { bonesetter find "$@" || [ $? = 1 ]; }\n'  # it exits with 1 on finding faults
    subprocess.run(["sh", "-euc", finding + script], env=os.environ | {"PATH": path}, check=True, timeout=300)
    assert targets or any(Path("build").iterdir())


def test_fault_lists():
    assert all(parse_faults(text) for text in blocks("json"))


def test_the_batch_example(checkout):
    subprocess.run([sys.executable, "examples/batch.py", "--", "examples", "build"], check=True, timeout=120)
    bpy.ops.wm.open_mainfile(filepath=str(Path("build/walk.blend").absolute()))
    assert bonesetter.scene.find_faults(bpy.data.objects["walk"]) == []


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_public_names_are_documented():
    for name in (*bonesetter.scene.__all__, *dir(bpy.ops.bonesetter)):
        assert name == "SolvedBone" or re.search(rf"[`.]{name}\b", TEXT), name

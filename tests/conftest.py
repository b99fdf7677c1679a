"""The suite runs on the built zip, installed into a Blender profile of its own and imported as `bonesetter`."""

import atexit
import importlib
import os
import pkgutil
import runpy
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
EXTENSION = "bl_ext.user_default.bonesetter"
_profile = tempfile.TemporaryDirectory()
os.environ["BLENDER_USER_RESOURCES"] = _profile.name

import bpy  # noqa: E402

ARCHIVE = runpy.run_path(str(ROOT / ".ci" / "build_zip.py"))["build"](Path(_profile.name))
bpy.ops.extensions.package_install_files(filepath=str(ARCHIVE), repo="user_default", enable_on_install=True)
atexit.register(sys.modules[EXTENSION].unregister)
for _module in pkgutil.walk_packages(sys.modules[EXTENSION].__path__, f"{EXTENSION}."):
    importlib.import_module(_module.name)
sys.modules |= {
    name.replace(EXTENSION, "bonesetter"): m for name, m in sys.modules.items() if name.startswith(EXTENSION)
}


def pytest_addoption(parser):
    parser.addoption("--without-shared", action="store_true", help="skip the tests on the shared capture data")


def pytest_sessionfinish(exitstatus):
    # Exit handlers run last first: the profile is removed, then the process ends with pytest's own status.
    # The bpy module would hang once Rigify has run, and 4.2 would crash once it has exported glTF.
    atexit.register(os._exit, int(exitstatus))
    atexit.register(sys.stdout.flush)
    atexit.register(_profile.cleanup)


@pytest.fixture
def blender():
    bpy.ops.wm.read_homefile(use_empty=True)


@pytest.fixture
def archive():
    return ARCHIVE


@pytest.fixture
def shared(request):
    if request.config.getoption("--without-shared"):
        pytest.skip("--without-shared is given")
    folder = ROOT.parent / "shared"
    if not (folder / "takes").is_dir():
        pytest.skip("the shared capture data is not beside the checkout")
    return folder


@pytest.fixture
def run(capfd, blender):
    """The command line, as (status, standard output, standard error)."""
    from bonesetter.cli import main

    def call(*words):
        capfd.readouterr()
        return main([str(word) for word in words]), *capfd.readouterr()

    return call

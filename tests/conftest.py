"""The suite runs on the built zip, installed into a Blender profile of its own and imported as `bonesetter`."""

import atexit
import hashlib
import importlib
import os
import pkgutil
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from needs import needs_blender, needs_own_process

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
    parser.addoption("--order", default="0", metavar="SEED", help="shuffle the tests with this seed")


def pytest_configure(config):
    config.addinivalue_line("markers", "blender: needs Blender, so it runs on each version; see needs.py")
    config.addinivalue_line("markers", "own_process: leaves Blender unfit for other tests; see needs.py")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Mark the tests before `-m` chooses among them. Afterwards set apart those that need it, and shuffle."""
    for item in items:
        if needs_own_process(item):
            item.add_marker("own_process")
        if needs_blender(item):
            item.add_marker("blender")
    yield
    apart = {}
    for item in items:
        if item.get_closest_marker("own_process"):
            apart.setdefault(item.getparent(pytest.Module), []).append(item)
    if [len(tests) for tests in apart.values()] != [len(items)]:  # or else this process is theirs already
        items[:] = [item for item in items if not item.get_closest_marker("own_process")]
        items += [OwnProcess.from_parent(file, name="own_process", tests=tests) for file, tests in apart.items()]

    def rank(name):
        return hashlib.sha256(f"{config.getoption('--order')} {name}".encode()).digest()

    # A file's tests stay together, so that its fixtures are made once. A new test moves no other.
    items.sort(key=lambda item: (rank(item.path.name), rank(item.nodeid)))


class OwnProcess(pytest.Item):
    """Some of a file's tests, run by a second pytest."""

    def __init__(self, *, tests, **others):
        super().__init__(**others)
        self.tests = tests

    def runtest(self):
        words = [sys.executable, "-m", "pytest", "-q", f"--order={self.config.getoption('--order')}"]
        if self.config.getoption("--without-shared"):
            words.append("--without-shared")
        words += [test.nodeid for test in self.tests]
        result = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        if result.returncode:
            pytest.fail(f"Exit status {result.returncode}:\n{result.stdout.decode(errors='replace')}", pytrace=False)

    def reportinfo(self):
        return self.path, 0, f"{len(self.tests)} tests in their own process"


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
def run(capfd):
    """The command line, as (status, standard output, standard error)."""
    from bonesetter.cli import main

    bpy.ops.wm.read_homefile(use_empty=True)

    def call(*words):
        capfd.readouterr()
        return main([str(word) for word in words]), *capfd.readouterr()

    return call

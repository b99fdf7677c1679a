"""Fetch the bundled wheels, then build and validate the extension with Blender's tool. Usage: build_zip.py FOLDER"""

import subprocess
import sys
import tomllib
from pathlib import Path

import bpy

ROOT = Path(__file__).resolve().parents[1]


def build(folder: Path) -> Path:
    tool = Path(bpy.utils.system_resource("SCRIPTS"), "addons_core", "bl_pkg", "cli", "blender_ext.py")
    manifest = tomllib.loads((ROOT / "blender_manifest.toml").read_text())
    for wheel in (ROOT / name for name in manifest["wheels"]):
        if not wheel.exists():
            pin = "==".join(wheel.name.split("-")[:2])
            words = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", wheel.parent, pin]
            subprocess.run([sys.executable, "-m", "pip", *words], check=True)
    archive = folder / f"bonesetter-{manifest['version']}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    for words in (["build", "--source-dir", ROOT, "--output-filepath", archive], ["validate", archive]):
        subprocess.run([sys.executable, tool, *words], check=True)
    return archive


if __name__ == "__main__":
    build(Path(sys.argv[1]))

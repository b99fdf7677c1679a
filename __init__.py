"""Bonesetter repairs motion capture with inverse kinematics.

This package is both a Blender extension and a Python package. Only `scene`, `operators` and `ui` need Blender, so
nothing is imported until it is asked for.
"""

from __future__ import annotations

import importlib
from typing import Any

from .errors import BonesetterError

__all__ = ["BonesetterError", "register", "unregister"]


def register() -> None:
    """Enable the operators, the panel and `blender --command bonesetter`."""
    from . import addon

    addon.register()


def unregister() -> None:
    from . import addon

    addon.unregister()


def __getattr__(name: str) -> Any:
    if name == "glTF2ExportUserExtension":  # Blender's glTF exporter asks each enabled add-on for this
        return importlib.import_module(".scene.files.gltf_hooks", __name__).LayeredTakes
    if name in ("formats", "keypoints", "motion", "polish", "repair", "scene", "solvers"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Install the zip in a fresh Blender, then disable, enable, reload and reinstall it. Usage: lifecycle.py ZIP"""

import os
import sys
import traceback
from pathlib import Path

import bpy

NAME = "bl_ext.user_default.bonesetter"


def traces():
    def ours(things):
        return [thing for thing in things if getattr(thing, "__module__", "").startswith(NAME)]

    handlers = [events for name in dir(bpy.app.handlers) if isinstance(events := getattr(bpy.app.handlers, name), list)]
    menus = bpy.types.TOPBAR_MT_file_import, bpy.types.TOPBAR_MT_file_export
    bases = bpy.types.Operator, bpy.types.Panel, bpy.types.UIList, bpy.types.PropertyGroup
    return {
        "handlers": sum(len(ours(events)) for events in handlers),
        "menu items": sum(len(ours(getattr(menu.draw, "_draw_funcs", []))) for menu in menus),
        "classes": sum(cls.is_registered for base in bases for cls in ours(base.__subclasses__())),
        "properties": sum(hasattr(owner, "bonesetter") for owner in (bpy.types.Object, bpy.types.Scene)),
    }


def main():
    def install():
        bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)

    install()
    enabled, cache = traces(), sys.modules[f"{NAME}.ui.cache"]
    assert all(enabled.values()), enabled
    cache.get("anything", list)
    bpy.ops.preferences.addon_disable(module=NAME)
    assert not any(traces().values()) and not bpy.app.timers.is_registered(cache._work), traces()
    bpy.ops.preferences.addon_enable(module=NAME)
    for again in (lambda: bpy.utils.load_scripts(reload_scripts=True), install):
        again()
        assert traces() == enabled, (traces(), enabled)
    bpy.ops.bonesetter.import_bvh(filepath=str(Path(__file__).parents[1] / "examples" / "walk.bvh"))
    bpy.ops.bonesetter.find_faults()
    assert len(bpy.context.object.bonesetter.faults)
    bpy.ops.preferences.addon_disable(module=NAME)
    assert not any(traces().values()), traces()


try:
    main()
except Exception:  # noqa: BLE001, since bpy would hang at a normal exit with classes registered
    traceback.print_exc()
    os._exit(1)
os._exit(0)

"""Driving a real Blender window from a timer, with real clicks and keys. Steps yield the seconds to pause."""

import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

ARCHIVE, TAKE, FOLDER = (Path(word).absolute() for word in sys.argv[sys.argv.index("--") + 1 :])
Steps = Iterator[float]


def window() -> Any:
    return bpy.context.window_manager.windows[0]


def view(kind: str = "WINDOW") -> dict[str, Any]:
    area = next(area for area in window().screen.areas if area.type == "VIEW_3D")
    return {"window": window(), "area": area, "region": next(r for r in area.regions if r.type == kind)}


def press(key: str, x: int = 500, y: int = 500, **modifiers: bool) -> Steps:
    for value in ("PRESS", "RELEASE"):
        window().event_simulate(key, value, x=x, y=y, **modifiers)
        yield 0.1


def click(across: float, down: int) -> Steps:
    """A share of the sidebar's width, and pixels from its top."""
    region = view("UI")["region"]
    x, y = region.x + int(region.width * across), region.y + region.height - down
    for nudge in (2, 0):
        window().event_simulate("MOUSEMOVE", "NOTHING", x=x + nudge, y=y)
        yield 0.3
    yield from press("LEFTMOUSE", x, y)


def idle() -> Steps:
    yield 0.3
    while window().modal_operators:
        yield 0.3
    yield 0.7


def choose_file(path: Path) -> Steps:
    """Fill in the file browser that a click has opened, and confirm."""
    yield 2.0
    browser = bpy.context.window_manager.windows[-1]
    (area,) = browser.screen.areas
    area.spaces.active.params.directory, area.spaces.active.params.filename = bytes(path.parent), path.name
    yield 1.0
    with bpy.context.temp_override(window=browser, area=area):
        bpy.ops.file.execute()
    yield 1.0


def shoot(name: str, pause: float = 1.0) -> Steps:
    """Blender's own screenshots come out black with software rendering, so Xvfb's frame buffer is copied."""
    yield pause
    shutil.copy(FOLDER / "Xvfb_screen0", FOLDER / f"{name}.xwd")


def open_sidebar(tab: str) -> Steps:
    """Also drags it wider."""
    view()["area"].spaces.active.show_region_ui = True
    yield 1.0
    region = view("UI")["region"]
    region.active_panel_category = tab
    y = region.y + region.height - 60
    for kind, value, x in (
        ("MOUSEMOVE", "NOTHING", region.x + 2),
        ("MOUSEMOVE", "NOTHING", region.x),
        ("LEFTMOUSE", "PRESS", region.x),
        ("MOUSEMOVE", "NOTHING", region.x - 110),
        ("LEFTMOUSE", "RELEASE", region.x - 110),
    ):
        window().event_simulate(kind, value, x=x, y=y)
        yield 0.3


def play(steps: Steps) -> None:
    """Run the steps, then close Blender with their outcome as its exit status."""

    def advance() -> float:
        try:
            return next(steps)
        except StopIteration:
            print("The walkthrough passed.", flush=True)
            os._exit(0)
        except Exception:  # noqa: BLE001, since a timer's error would leave the window open for ever
            traceback.print_exc()
            list(shoot("failure"))
            os._exit(1)

    bpy.app.timers.register(advance, first_interval=2.0)

"""The Python side of one redraw of the sidebar, the 3D View and the timeline, with a long fault list.

There is no window, so a stand-in takes the place of the layout and of the GPU. It asks each button's operator whether
it can run, and the list for its order and its visible rows, as Blender does.
"""

from types import SimpleNamespace
from typing import Any
from unittest import mock

import bpy
import takes
from table import duration, show, timed

import bonesetter
from bonesetter import ui
from bonesetter.repair import Fault
from bonesetter.scene.armature.building import build_armature
from bonesetter.scene.fcurves.animation import Animation
from bonesetter.scene.stored.records import add_row

ROWS = 1000


class Context:
    """Blender's context, as if in an editor."""

    region = SimpleNamespace(width=300, height=600, view2d=SimpleNamespace(region_to_view=lambda x, y: (9 * x, y)))
    space_data = SimpleNamespace(overlay=SimpleNamespace(show_overlays=True))
    preferences = SimpleNamespace(system=SimpleNamespace(ui_scale=1.0))

    def __getattr__(self, name: str) -> Any:
        return getattr(bpy.context, name)


class Layout:
    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: self

    def operator(self, name: str, **_: Any) -> Any:
        getattr(bpy.types, f"BONESETTER_OT_{name.partition('.')[2]}").poll(bpy.context)
        return self

    def template_list(self, name: str, list_id: str, data: Any, items: str, *_: Any, rows: int) -> None:
        kind, instance = getattr(bpy.types, name), SimpleNamespace(bitflag_filter_item=1 << 30, list_id=list_id)
        kind.filter_items(instance, Context(), data, items)
        for index, item in enumerate(getattr(data, items)[:rows]):
            kind.draw_item(instance, Context(), self, data, item, 0, data, "active", index)


def stand_in(panel: Any) -> Any:
    """Return an object that draws as the panel does, which only Blender can make an instance of."""
    methods = {name: value for name, value in vars(panel).items() if name.startswith("draw")}
    return type("Panel", (), {"layout": Layout(), **methods})()


OPEN_AT_FIRST = [stand_in(ui.BONESETTER_PT_faults), stand_in(ui.BONESETTER_PT_range)]


def redraw() -> None:
    for panel in OPEN_AT_FIRST:
        panel.draw(Context())
    ui.viewport.draw()
    ui.timeline.draw()


def list_rows(armature: Any, count: int) -> None:
    animation, names = Animation(armature), armature.pose.bones.keys()
    for number in range(count):
        first = 1 + number * 7 % (takes.FRAMES - 10)
        row = add_row(animation, Fault((names[number % len(names)],), first, first + 5, "pop", reason="It swings out."))
        row.status = ("OPEN", "REPAIRED", "REVIEW")[number % 3]
    armature.bonesetter.active = 1


def main() -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    armature = build_armature(takes.clean(), "Take")[0]
    in_editor = SimpleNamespace(context=Context(), data=bpy.data)
    no_gpu = SimpleNamespace(state=Layout())
    with (
        mock.patch.multiple(ui.viewport, bpy=in_editor, gpu=no_gpu, lines=lambda *_: None),
        mock.patch.multiple(ui.timeline, bpy=in_editor, bars=lambda *_: None),
    ):
        list_rows(armature, 10)
        few = timed(redraw, runs=21)
        list_rows(armature, ROWS - 10)
        many = timed(redraw, runs=21)
    show(
        f"A redraw with {ROWS:,} rows",
        f"{duration(many)}, beside {duration(few)} with 10",
        "at most twice",
        many < 2 * few,
    )


if __name__ == "__main__":
    bonesetter.register()
    main()

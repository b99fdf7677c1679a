"""One row of the table gives a tool its flag, its scripting call and its operator."""

import inspect
from dataclasses import replace

import bpy
import pytest
from takes import walk

from bonesetter import scene
from bonesetter.cli.arguments import parser
from bonesetter.cli.tools import ToolRun
from bonesetter.errors import BonesetterError
from bonesetter.polish.tool import Option, Tool
from bonesetter.toolbox import TOOLS


@pytest.mark.parametrize("tool", TOOLS.values(), ids=list(TOOLS))
def test_every_tool_has_a_call_and_an_operator_with_its_options(tool):
    names = {option.name for option in tool.options}
    assert names <= set(inspect.signature(getattr(scene, tool.name)).parameters)
    assert names <= set(getattr(bpy.ops.bonesetter, tool.name).get_rna_type().properties.keys())


def test_a_new_row_gets_a_flag_and_later_tools_work_on_the_take_that_it_returns(monkeypatch):
    def halve(take, start):
        return replace(take.part(slice(start, None, 2)), rate=take.rate / 2)

    start = Option("start", int, None, "The first row", (0, 9), flag="--halve-from")
    monkeypatch.setitem(TOOLS, "halve", Tool("halve", "Halve", "", halve, "Halved", 1, options=(start,)))
    take = walk()
    run = ToolRun(take, parser().parse_args(["repair", "a.bvh", "-o", "b.bvh", "--halve-from", "0"]))
    assert not list(run.patches())
    assert run.is_new
    assert run.take.rate == take.rate / 2
    with pytest.raises(BonesetterError, match="from 0 to 9"):
        TOOLS["halve"](take, start=10)

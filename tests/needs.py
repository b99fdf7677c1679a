"""Which tests need Blender, and which need a process of their own. Both are read from the code that a test reaches."""

import inspect
import re
from functools import cache
from pathlib import Path

TESTS = Path(__file__).resolve().parent
_BLENDER_MODULE = re.compile(
    r"(_?bpy|mathutils|addon_utils|Euler|Matrix|Quaternion|Vector)\b|(.*\.)?bonesetter\.(scene|operators|ui|addon)\b"
)
_STARTS_A_COMMAND = {"run", "main", "subprocess"}
_ASKS_FOR_BLENDER = re.compile(r"bpy|blend\b|fbx|glb|gltf|vrma|\.py$", re.IGNORECASE)  # in a command's words


def needs_blender(item):
    """Whether a test uses the `blender` or `archive` fixture or Blender's side of the code, or has a command do so."""
    names, texts = _reached(item)
    if names & {"blender", "archive"} or any(_BLENDER_MODULE.match(name) for name in names):
        return True
    return bool(names & _STARTS_A_COMMAND) and any(_ASKS_FOR_BLENDER.search(text) for text in texts)


def needs_own_process(item):
    """Whether a test runs Rigify, after which bpy 4.2 crashes in a glTF export."""
    return "rigify_generate" in _reached(item)[0]


def _reached(item):
    """The names and the strings in a test, its parameters, its fixtures, and the helpers that any of these call."""
    names, texts = set(item.fixturenames), set()
    fixtures = [
        each.func for name, found in item._fixtureinfo.name2fixturedefs.items() for each in found if name != "run"
    ]
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    waiting, seen = [item.function, *fixtures, *parameters], set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, str):
            texts.add(value)
        elif isinstance(value, list | tuple | set | frozenset | dict):
            waiting += [*value, *value.values()] if isinstance(value, dict) else value
        elif inspect.ismodule(value):
            names.add(value.__name__)
        elif inspect.isclass(value) and _is_helper(value):
            waiting += vars(value).values()
        elif inspect.isfunction(function := _unwrapped(value)) and _is_helper(function):
            own_names, uses = _uses(function)
            names |= own_names
            waiting += uses
        else:
            defined = value if inspect.isfunction(value) or inspect.isclass(value) else type(value)
            names.add(str(defined.__module__))
    return names, texts


def _unwrapped(value):
    """The function inside a cache or a partial."""
    if type(value).__module__ != "functools":
        return value
    return getattr(value, "__wrapped__", None) or getattr(value, "func", value)


def _is_helper(value):
    return (TESTS / f"{value.__module__}.py").exists()


@cache
def _uses(function):
    """The names in a function's code, and the constants and globals that it uses."""
    names, values, codes = set(), [], [function.__code__]
    while codes:
        code = codes.pop()
        names.update(code.co_names)
        for constant in code.co_consts:
            (codes if inspect.iscode(constant) else values).append(constant)
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    # A helper may be called through its module, as in `rigs.build`.
    modules = [value for value in values if inspect.ismodule(value) and (TESTS / f"{value.__name__}.py").exists()]
    return names, values + [getattr(module, name) for module in modules for name in names if hasattr(module, name)]

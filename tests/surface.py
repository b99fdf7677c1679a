"""What scripts may rely on, as lines of text. `python tests/surface.py` prints them."""

import dataclasses
import importlib
import inspect

import bpy

MODULES = (
    "scene",
    "scene.review",
    "scene.ik_edit",
    "scene.keypoints",
    "scene.layers",
    "scene.retargeting",
    "repair",
    "solvers",
    "keypoints",
)
OTHERS = ("formats.bvh.Bvh", "formats.models.read_model", "formats.points.read_points")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters])
    return str(plain)


def described(name, value):
    if inspect.isfunction(value):
        yield name + signature(value)
    elif inspect.isclass(value):
        fields = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else []
        members = sorted(member for member in vars(value) if not member.startswith("_") and member not in fields)
        yield f"{name}: {' '.join(fields + members)}".strip()
    else:
        yield name


def functions():
    names = [
        f"{module}.{name}" for module in MODULES for name in importlib.import_module(f"bonesetter.{module}").__all__
    ]
    for name in (*names, *OTHERS):
        module, _, member = name.rpartition(".")
        yield from described(name, getattr(importlib.import_module(f"bonesetter.{module}"), member))


def own_properties(rna):
    return [
        each for each in rna.properties if each.is_runtime and each.identifier not in ("rna_type", "bl_idname", "name")
    ]


def structs():
    """Each operator and property group, by the name that a script uses."""
    found = {f"ops.{name}": getattr(bpy.ops.bonesetter, name).get_rna_type() for name in dir(bpy.ops.bonesetter)}
    waiting = [
        (f"{owner.__name__}.bonesetter", owner.bl_rna.properties["bonesetter"])
        for owner in (bpy.types.Object, bpy.types.Scene)
    ]
    for name, pointer in waiting:
        found[name] = pointer.fixed_type
        waiting += [
            (f"{name}.{each.identifier}", each)
            for each in own_properties(pointer.fixed_type)
            if each.type in ("POINTER", "COLLECTION") and each.fixed_type.identifier.startswith("Bonesetter")
        ]
    return found


def properties():
    for name, rna in structs().items():
        yield name
        for each in sorted(own_properties(rna), key=lambda each: each.identifier):
            choices = "|".join(f"{item.identifier}={item.value}" for item in getattr(each, "enum_items", ()))
            yield f"    {each.identifier} {each.type.lower()} {getattr(each, 'default', '')!s:.12} {choices}".rstrip()


def flags():
    from bonesetter.cli.arguments import parser

    for name, command in parser()._subparsers._group_actions[0].choices.items():
        yield f"bonesetter {name}"
        for action in command._actions[1:]:
            words = " ".join(action.option_strings) or action.dest
            yield f"    {words} {action.default} {'|'.join(action.choices or ())}".rstrip()


def surface():
    return [*functions(), *properties(), *flags()]


if __name__ == "__main__":
    importlib.import_module("bonesetter").register()
    print(*surface(), sep="\n")

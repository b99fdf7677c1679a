"""The built-in body models. In all of them X points forward, Y left and Z up. docs/keypoints.md credits the sources."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..recording import FLY_LEG
from .model import Dof, Model, parents_from_chains

X, Y, Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
_ANIPOSE_LEG = ("thorax_coxa", "coxa_femur", "femur_tibia", "tibia_tarsus", "claw")
_ANIPOSE_HEAD = {"base_anten": "Antenna_base", "tip_anten": "Antenna_edge", "thorax_wing": "wing"}
FLY_ALIASES = {f"{raw}_{side}": f"{side}F_{part}" for side in "LR" for raw, part in zip(_ANIPOSE_LEG, FLY_LEG)} | {
    f"{raw}_{side}": f"{side}_{part}" for side in "LR" for raw, part in _ANIPOSE_HEAD.items()
}


def _dof(name: str, at: str, axis: Sequence[float], low: float, high: float, seed: float = 0, side: int = 1) -> Dof:
    """Return a hinge from its degrees on the left side. The right side mirrors turns about X and Z."""
    sign = 1 if axis == Y else side
    return Dof(name, at, axis, sorted(np.radians([low, high]) * sign), np.radians(seed) * sign)


def fly() -> Model:
    """Return Drosophila, in millimetres."""
    legs = {  # the left coxa's place, then the lengths of the coxa, femur, tibia and tarsus
        "F": ((0.42, 0.27, 1.08), (0.425, 0.706, 0.518, 0.663)),
        "M": ((0.07, 0.125, 0.68), (0.182, 0.783, 0.668, 0.695)),
        "H": ((-0.145, 0.087, 0.607), (0.199, 0.836, 0.685, 0.795)),
    }
    template: dict[str, Sequence[float]] = {"Neck": (0.53, 0, 1.3), "Thorax_mid": (0.08, 0, 1.43)}
    chains, dofs = [], []
    for letter, side in (("R", -1), ("L", 1)):
        head = {"Antenna_base": (1.01, 0.1, 1.41), "Antenna_edge": (1.06, 0.1, 1.14), "wing": (0.08, 0.4, 1.43)}
        template |= {f"{letter}_{name}": (x, y * side, z) for name, (x, y, z) in head.items()}
        for position, ((x, y, z), lengths) in legs.items():
            leg = letter + position
            chains.append(points := [f"{leg}_{part}" for part in FLY_LEG])
            template |= {name: (x, y * side, z - drop) for name, drop in zip(points, np.cumsum([0, *lengths]))}
            coxa, femur, tibia, tarsus, _ = points
            dofs += [
                _dof(f"{leg}_ThC_yaw", coxa, X, -90, 90, -25, side),
                _dof(f"{leg}_ThC_pitch", coxa, Y, -90, 90),
                _dof(f"{leg}_ThC_roll", coxa, Z, -90, 200, 20, side),
                _dof(f"{leg}_CTr_pitch", femur, Y, -180, 0, -120),
                _dof(f"{leg}_CTr_roll", femur, Z, -150, 180, 20, side),
                _dof(f"{leg}_FTi_pitch", tibia, Y, 0, 175, 85),
                _dof(f"{leg}_TiTa_pitch", tarsus, Y, -150, 0, -20),
            ]
    return Model.of(template, parents_from_chains(*chains), dofs, aliases=FLY_ALIASES)


def mouse_forelimb() -> Model:
    template = {"Shoulder": (0, 0, 0), "Elbow": (0, 0, -1), "Wrist": (0, 0, -2)}
    dofs = [
        _dof("Shoulder_yaw", "Shoulder", X, -180, 180),
        _dof("Shoulder_pitch", "Shoulder", Y, -90, 90),
        _dof("Shoulder_roll", "Shoulder", Z, -90, 90),
        _dof("Elbow_pitch", "Elbow", Y, -180, 0, -70),
    ]
    return Model.of(
        template, parents_from_chains(list(template)), dofs, aliases={"paw": "Wrist", "hand": "Wrist"}, resizes=True
    )


def human() -> Model:
    """Return a person who stands with the arms out, in metres. A subject's own lengths replace these."""
    template: dict[str, Sequence[float]] = {"Hip": (0, 0, 0.95), "Neck": (0, 0, 1.45), "Skull": (0, 0, 1.45)}
    template |= {"Head": (0.02, 0, 1.72), "Nose": (0.11, 0, 1.6)}
    parents = {"Neck": "Hip", "Skull": "Neck", "Head": "Skull", "Nose": "Skull"}
    dofs = [
        _dof("Head_yaw", "Skull", Z, -90, 90),
        _dof("Head_pitch", "Skull", Y, -70, 80),
        _dof("Head_roll", "Skull", X, -45, 45),
    ]
    aliases = {"MidHip": "Hip", "CHip": "Hip", "pelvis": "Hip"}
    for letter, word, side in (("R", "right", -1), ("L", "left", 1)):
        leg = {"Hip": (0, 0.09, 0.95), "Knee": (0, 0.09, 0.51), "Ankle": (0, 0.09, 0.08), "BigToe": (0.16, 0.09, 0.01)}
        arm = {"Collar": (0, 0, 1.45), "Shoulder": (0, 0.18, 1.45), "Elbow": (0, 0.48, 1.45), "Wrist": (0, 0.74, 1.45)}
        more = {"Index": (0, 0.83, 1.45), "Heel": (-0.05, 0.09, 0.02), "Ear": (0.0, 0.075, 1.62)}
        template |= {letter + name: (x, y * side, z) for name, (x, y, z) in (leg | arm | more).items()}
        parents |= parents_from_chains(
            ["Hip", *(letter + name for name in leg)], ["Neck", *(letter + name for name in (*arm, "Index"))]
        )
        parents |= {f"{letter}Heel": f"{letter}Ankle", f"{letter}Ear": "Skull"}
        aliases |= {f"{word}_{name}": letter + name for name in (*leg, *arm, *more)}
        others = {"foot_index": "BigToe", "big_toe": "BigToe", "foot": "BigToe", "hand": "Index"}
        aliases |= {f"{word}_{raw}": letter + name for raw, name in others.items()}
        for joint, turns in {
            "Hip": (("flexion", Y, -140, 45, -5), ("abduction", X, -40, 90, 0), ("rotation", Z, -60, 80, 0)),
            "Knee": (("flexion", Y, 0, 165, 10),),
            "Ankle": (("flexion", Y, -60, 70, 0), ("rotation", Z, -35, 35, 0)),
            "Collar": (("retraction", Z, -50, 50, 0), ("elevation", X, -35, 45, 0)),
            "Shoulder": (
                ("elevation", X, -150, 130, -60),
                ("retraction", Z, -130, 80, 0),
                ("rotation", Y, -150, 120, 0),
            ),
            "Elbow": (("flexion", Z, -160, 0, -15),),
            "Wrist": (("flexion", X, -80, 80, 0), ("deviation", Z, -60, 60, 0)),
        }.items():
            dofs += [_dof(f"{letter}{joint}_{name}", letter + joint, *turn, side) for name, *turn in turns]  # type: ignore[arg-type, call-arg]
    midpoints = {"Hip": ("LHip", "RHip"), "Neck": ("LShoulder", "RShoulder")}
    return Model.of(
        template, parents, dofs, aliases=aliases, midpoints=midpoints, travels=True, resizes=True, markers=True
    )


BUILT_IN: dict[str, Callable[[], Model]] = {"fly": fly, "mouse": mouse_forelimb, "human": human}

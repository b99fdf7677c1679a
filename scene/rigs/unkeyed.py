"""A control rig that has no keys yet, to be posed from nothing.

An animated rig's keys show which controls its animator uses. Here they are chosen as an animator would choose: the
control that carries the body, the IK controls of limbs that are switched to IK, and for every other bone the control
that turns it and as little else as possible.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import bpy
import numpy as np

from ...motion import Pose
from ...motion import quaternions as quat
from ...motion.arrays import Array, norm
from ...motion.take import lineage
from ..armature.evaluation import pose_matrices, scrubbing
from ..armature.rest import decompose
from ..fcurves import versions
from ..fcurves.animation import live_constraints
from .links import FOLLOWS, UNKEYED, Link, Response, link_offered, nudged, swivel_link
from .reading import ControlRig

_SLACK = 0.1  # of a limb's length
_TURNS = 0.3  # radians for each body size that a control moves: the bone above it is then being solved for


class UnkeyedRig(ControlRig):
    def __init__(self, armature: Any, frames: Array, turned: Array) -> None:
        """`turned` (body bones,) marks those that are to be posed."""
        self._turned, self._at_rest = turned, True
        super().__init__(armature, None, frames=frames)
        self._at_rest = False

    def look(self, rows: Array) -> None:
        super().look(rows[:1] if self._at_rest else rows)
        if self._at_rest:
            self._seen[:], self.matrices[:] = self._seen[0], self.matrices[0]

    def _controls(self) -> dict[int, int]:
        shaped = any(bone.custom_shape for bone in self.bones)
        matters = self.body.depends[self.body.bones[self._turned]].any(0)
        grabbed = [bool(bone.custom_shape) if shaped else versions.is_visible(bone) for bone in self.bones]
        usable = matters & grabbed & [not bone.bone.hide_select for bone in self.bones]
        return dict.fromkeys(np.flatnonzero(usable).tolist(), UNKEYED)

    def _links_by_state(self) -> tuple[Array, list[list[Link]]]:
        def watch() -> Pose:
            return decompose(pose_matrices(self.armature)[self._order])[0]

        with scrubbing(self.armature, self.animation) as go:
            go(float(self.frames[0]))
            self._slacken()
            start, responses = watch(), {}
            for column, bone in enumerate(self._uses, len(self.body.bones)):
                own = self.bones[bone], column
                responses[column] = [nudged(*own, move, start, self.tips, self.extent, watch) for move in (False, True)]
        return np.ones((len(self.frames), 1), bool), [self._chosen(responses, start)]

    def _slacken(self) -> None:
        """Draw in each IK target that is itself a control, since a limb at full stretch cannot follow a nudge."""
        controls = {self.bones[bone].name: self.bones[bone] for bone in self._uses}
        for bone in self.bones:
            for constraint in live_constraints(bone):
                if constraint.type == "IK" and constraint.subtarget in controls and bone.parent is not None:
                    target = controls[constraint.subtarget]
                    matrix = target.matrix.copy()
                    matrix.translation = matrix.translation.lerp(bone.parent.head, _SLACK)
                    target.matrix = matrix
        bpy.context.view_layer.update()

    def _chosen(self, responses: dict[int, list[Response | None]], start: Pose) -> list[Link]:
        """Return the links in the order that they are applied: each before those whose controls it carries."""
        below = lineage(self.body.parents)
        offered = [
            link_offered(column, UNKEYED, turn, move, self.body, below) for column, (turn, move) in responses.items()
        ]
        offers = sorted(filter(None, offered), key=lambda link: -(link.gains[:, len(below) :] > 0.3).any(0).sum())
        limbs: dict[int, Link] = {}
        for link in offers:
            if link.is_ik and _bends_limb(link, responses[link.column][1]):
                limbs.setdefault(link.chain[1], link)
        carrier = self._carrier(offers)
        solved = {bone for link in limbs.values() for bone in link.chain[:2]}
        posed = solved | {link.bone for link in limbs.values() if link.turns}
        used = {link.column for link in (*carrier, *limbs.values())}
        turning = self._turning([link for link in offers if link.turns and link.column not in used], posed, start)
        used |= {link.column for link in turning}
        free = {column: (UNKEYED, pair) for column, pair in responses.items() if column not in used}
        swivels = [swivel for link in limbs.values() for swivel in swivel_link(link, free)]
        in_limbs = below[list(solved)].any(0)
        return [
            *(replace(link, moves=False) for link in carrier),
            *(link for link in turning if not in_limbs[link.bone]),
            *(replace(link, turns=False) for link in carrier),
            *limbs.values(),
            *(link for link in turning if in_limbs[link.bone]),
            *swivels,
        ]

    def _carrier(self, offers: list[Link]) -> list[Link]:
        """Return the least control that moves the trunk whole. The rig's root moves more, and stays on the ground."""
        movers = [link for link in offers if link.moves and self.body.parents[link.bone] < 0]
        trunk = np.flatnonzero(self._turned & ~self.body.solved)
        return [link for link in movers if (link.gains[2, trunk] == 1).mean() > 0.9][-1:] or movers[:1]

    def _turning(self, offers: list[Link], posed: set[int], start: Pose) -> list[Link]:
        """Return, for each turned bone that IK does not pose, the control that turns the fewest others with it."""
        count = len(self.body.bones)
        follows = np.array([link.gains[0, :count] > FOLLOWS for link in offers]).reshape(-1, count)
        shares: dict[int, list[int]] = {}
        for bone in np.flatnonzero(self._turned & follows.any(0)).tolist():
            if bone not in posed:
                best = min(
                    np.flatnonzero(follows[:, bone]), key=lambda index: self._unfitness(offers[index], bone, posed)
                )
                shares.setdefault(int(best), []).append(bone)
        links = []
        for index, bones in sorted(shares.items()):
            link, bone = offers[index], bones[(len(bones) - 1) // 2]  # one control for a whole neck follows its middle
            # A bone may follow only its control's swing, so the control is aimed, and the bone does what it can.
            seat = quat.relative(start.rotations[link.column], start.rotations[bone])
            links.append(replace(link, bone=bone, moves=False, chain=(), seat=seat))
        return links

    def _unfitness(self, link: Link, bone: int, posed: set[int]) -> tuple[int, float, bool]:
        """Rank a control for a bone: by its locked axes, by how much of the body it turns, and by lying elsewhere."""
        control = self.columns[link.column]
        turned = np.delete(link.gains[0, : len(self.body.bones)], list(posed)).sum()
        return sum(self.bones[control].lock_rotation), round(float(turned), 1), self.body.shown_by[control] != bone


def _bends_limb(link: Link, move: Response | None) -> bool:
    """Return whether moving a control turns both long bones of a limb, rather than pulling one joint out."""
    return move is not None and bool((norm(move.turns[list(link.chain[:2])]) > _TURNS).all())

"""An armature as something to retarget onto."""

from __future__ import annotations

from typing import Any

from ...errors import BonesetterError
from ...motion import Take
from ...motion.arrays import Array
from ..rigs.outward import Outward
from ..rigs.reading import ControlRig
from ..tools.surroundings import skin_of
from .new_action import cautions_for_new_action, key_take, new_action, resting_rig


class TargetArmature:
    """`skeleton` is the armature's body at rest, in the world. Of a control rig, it has the bones that show."""

    def __init__(self, armature: Any) -> None:
        self.armature = armature
        with new_action(armature, "Rest Pose", keep=False):
            self._rig = resting_rig(armature)
        # Only controls can pose a chain from its far end, so a plain armature's is left as it is.
        self._outward = Outward(self._rig.take.skeleton, isinstance(self._rig, ControlRig))
        self.skeleton = self._outward.skeleton

    def skin(self) -> dict[int, Array]:
        return skin_of(self._rig)

    def perform(self, take: Take, name: str) -> tuple[Any, list[str]]:
        """Key a take of `skeleton` as a new action. Return that, and any warnings."""
        if take.skeleton.names != self.skeleton.names:
            raise BonesetterError(f"The take has a bone that {self.armature.name!r} lacks, and a rig is never changed.")
        warnings = cautions_for_new_action(self.armature)
        with new_action(self.armature, name) as action:
            return action, warnings + key_take(self._rig, self._outward.back(take))

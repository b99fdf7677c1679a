"""From tracked 3D points to joint angles, for any body. Needs numpy only."""

from .bodies import BUILT_IN
from .faults.search import find_point_faults
from .fitting import Fitted, fit
from .mending import mend_points
from .model import Dof, Model
from .recording import Recording

__all__ = ["BUILT_IN", "Dof", "Fitted", "Model", "Recording", "find_point_faults", "fit", "mend_points"]

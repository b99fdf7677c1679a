"""From tracked 3D points to joint angles, for any body. Needs numpy only."""

from .fitting.pipeline import Fitted, fit
from .models.bodies import BUILT_IN
from .models.model import Dof, Model
from .recording import Recording
from .repair.mending import mend_points
from .repair.search import find_point_faults

__all__ = ["BUILT_IN", "Dof", "Fitted", "Model", "Recording", "find_point_faults", "fit", "mend_points"]

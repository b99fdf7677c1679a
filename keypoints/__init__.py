"""From tracked 3D points to joint angles, for any body. Needs numpy only."""

from .bodies import BUILT_IN
from .fitting import Fitted, fit
from .gaps import mend_points
from .model import Dof, Model
from .recording import Recording

__all__ = ["BUILT_IN", "Dof", "Fitted", "Model", "Recording", "fit", "mend_points"]

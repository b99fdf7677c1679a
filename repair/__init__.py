"""Find faults in a take and work out their repairs. Needs numpy only."""

from .clean import repair_faults
from .fault import Fault
from .finding import find_faults
from .mend import Repair

__all__ = ["Fault", "Repair", "find_faults", "repair_faults"]

"""Find faults in a take and work out their repairs. Needs numpy only."""

from ..finding.fault import Fault
from ..finding.search import find_faults
from .one_fault import Repair
from .pipeline import repair_faults

__all__ = ["Fault", "Repair", "find_faults", "repair_faults"]

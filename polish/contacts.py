"""A released import path: scripts make their own contacts for `plant_feet`."""

from ..analysis.contacts import Contact

__all__ = ["Contact"]

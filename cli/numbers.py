"""A flag's number, within bounds."""

from __future__ import annotations

import argparse
from collections.abc import Callable


def number_between(low: float, high: float, kind: type = float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:g} to {high:g}")
        return float(value) if kind is float else value

    return number

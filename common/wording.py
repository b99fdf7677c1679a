"""Small pieces of the sentences that users read."""

from __future__ import annotations

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("sh") else f"{noun}s"
    return f"{number or 'no'} {noun if number == 1 else plural}"


def rough(value: float) -> str:
    """Return two significant digits, with no exponent for a large value."""
    return f"{float(f'{value:.2g}'):g}"


def listing(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def percent(share: float) -> str:
    """Return a share as a percentage, rounded down so that 100% means certain."""
    return f"{int(share * 100 + 1e-4)}%"


def share_of_body(share: float) -> str:
    """Return a length in body sizes, which means the same in any unit."""
    return f"{rough(100 * share)}% of the body's size"

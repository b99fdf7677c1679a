"""Which rows a fault list shows, and in what order."""

from typing import Any

from ..scene.stored.overview import overview_of

ORDERS = {
    "TIME": lambda fault: fault.first,
    "SEVERITY": lambda fault: -fault.severity,
    "BONE": lambda fault: fault.bones[0].lower(),
    "KIND": lambda fault: fault.kind,
}


def shown_rows(subject: Any, settings: Any) -> list[int]:
    """Return the indices of the rows that pass the filter, in order. Its text is looked for in kinds and names."""
    overview, text, status = overview_of(subject), settings.filter_text.lower(), settings.filter_status

    def is_shown(index: int) -> bool:
        fault = overview.faults[index]
        named = text in fault.kind or any(text in name.lower() for name in fault.bones)
        return named and status in ("ALL", overview.statuses[index])

    order = ORDERS[settings.order]
    return sorted(filter(is_shown, overview.faults), key=lambda index: order(overview.faults[index]))

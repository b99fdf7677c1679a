"""Which rows the fault list shows, and in what order."""

from typing import Any

from ..scene import review

ORDERS = {
    "TIME": lambda row: row.first,
    "SEVERITY": lambda row: -row.severity,
    "BONE": lambda row: row.bones[0].name.lower(),
    "KIND": lambda row: row.kind,
}


def shown_rows(armature: Any, settings: Any) -> list[int]:
    """Their indices. The filter's text is looked for in a row's kind and in its bones' names."""
    rows, text = review.rows(armature), settings.filter_text.lower()

    def shows(row: Any) -> bool:
        named = not text or text in row.kind or any(text in bone.name.lower() for bone in row.bones)
        return named and settings.filter_status in ("ALL", row.status)

    return sorted(
        (index for index, row in rows.items() if shows(row)), key=lambda index: ORDERS[settings.order](rows[index])
    )

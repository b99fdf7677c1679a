"""The one exception that users are meant to see."""

from collections.abc import Sequence


class BonesetterError(ValueError):
    """Input that Bonesetter cannot work with. The message is one sentence that names the cause."""


def check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise BonesetterError(f"The {name} setting must be one of {', '.join(choices)}, not {value!r}.")

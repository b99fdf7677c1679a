"""The one exception that users are meant to see."""


class BonesetterError(ValueError):
    """Input that Bonesetter cannot work with. The message is one sentence that names the cause."""

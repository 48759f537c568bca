"""The one error that users are meant to see."""


class GrbrayError(ValueError):
    """Input, configuration or storage that cannot be used. The message names the cause."""

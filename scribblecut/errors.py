"""Every error that a caller can cause or meet, the same in process and through the client."""


class ScribblecutError(Exception):
    """The base of all of them. `reason` is the machine-readable cause that crosses the wire."""

    reason = "INTERNAL"


class InvalidImageError(ScribblecutError):
    """The image cannot be read, or its array has an unusable shape, type or value."""

    reason = "INVALID_IMAGE"


class InvalidPromptError(ScribblecutError):
    """The scribbles, strokes or box are missing, unreadable or do not fit the image."""

    reason = "INVALID_PROMPT"


class InvalidParameterError(ScribblecutError):
    """A method, device or parameter is unknown or out of range."""

    reason = "INVALID_PARAMETER"


class LimitExceededError(ScribblecutError):
    """The request is past one of the limits in `scribblecut.limits`."""

    reason = "LIMIT_EXCEEDED"


class DeviceUnavailableError(ScribblecutError):
    """The GPU was asked for outright, and there is none."""

    reason = "DEVICE_UNAVAILABLE"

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


class ServiceUnavailableError(ScribblecutError):
    """The gateway, its Redis or a worker for the job is not there. A later call may succeed."""

    reason = "SERVICE_UNAVAILABLE"


class DeadlineExceededError(ScribblecutError):
    """The service did not answer within the client's timeout."""

    reason = "DEADLINE_EXCEEDED"


class JobFailedError(ScribblecutError):
    """The job was accepted, but failed inside its worker or killed every worker that tried it."""

    reason = "JOB_FAILED"


class SetupError(ScribblecutError):
    """The service cannot start or go on: a bad setting, a port in use, a process that ended."""

    reason = "SETUP"

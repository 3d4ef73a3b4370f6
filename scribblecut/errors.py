"""Every error that a caller can cause or meet, the same in process and through the client."""


class ScribblecutError(Exception):
    """The base of all of them. `reason` is the machine-readable cause that crosses the wire."""

    reason = "INTERNAL"
    request_id: str | None = None  # in the service's logs, of a call that its gateway ended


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
    """The request is past a stated limit, such as that on pixels or labels."""

    reason = "LIMIT_EXCEEDED"


class UnauthenticatedError(ScribblecutError):
    """The service wants an API key, and the call has none or a wrong one."""

    reason = "UNAUTHENTICATED"


class ForbiddenError(ScribblecutError):
    """A path or URL is not one that the operator allows, or a call is from a foreign web page."""

    reason = "FORBIDDEN"


class StorageError(ScribblecutError):
    """A batch's input or a task's image cannot be read, or an output cannot be written."""

    reason = "STORAGE"


class NotFoundError(ScribblecutError):
    """The image, session or job has expired, was deleted, or belongs to another API key."""

    reason = "NOT_FOUND"


class ConflictError(ScribblecutError):
    """An idempotency key came with another request, or another stream took the session over."""

    reason = "CONFLICT"


class OverloadedError(ScribblecutError):
    """The service holds too much work or data. Try again after `retry_after` seconds."""

    reason = "OVERLOADED"

    def __init__(self, message: str, retry_after: float = 1.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DeviceUnavailableError(ScribblecutError):
    """The GPU was asked for outright, and there is none."""

    reason = "DEVICE_UNAVAILABLE"


class MethodUnavailableError(ScribblecutError):
    """The method needs an extra that is not installed, its models, or a worker that has them."""

    reason = "METHOD_UNAVAILABLE"


class ServiceUnavailableError(ScribblecutError):
    """The gateway, its Redis or a worker for the job is not there. A later call may succeed."""

    reason = "SERVICE_UNAVAILABLE"


class GatewayGoneError(ServiceUnavailableError):
    """This gateway is stopping or has gone. The client makes the call again by itself."""

    reason = "GATEWAY_GONE"


class DeadlineExceededError(ScribblecutError):
    """The client's timeout, or a job's deadline, has passed."""

    reason = "DEADLINE_EXCEEDED"


class JobCancelledError(ScribblecutError):
    """The job was cancelled before it ended."""

    reason = "JOB_CANCELLED"


class JobFailedError(ScribblecutError):
    """The job was accepted, but failed inside its worker or killed every worker that tried it."""

    reason = "JOB_FAILED"


class SetupError(ScribblecutError):
    """The service cannot start or go on: a bad setting, a port in use, a process that ended."""

    reason = "SETUP"

"""How much a call may carry, and how often an idle connection is pinged."""

from scribblecut import errors

# Room for 8-bit RGB and a scribble map at the pixel limit, and under Redis's 512 MiB for a value.
MAX_MESSAGE_BYTES = 500 * 2**20
KEEPALIVE_MS = 20_000


def count_bytes(source: object) -> int:
    return len(source) if isinstance(source, bytes) else getattr(source, "nbytes", 0)


def check_bytes(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise errors.LimitExceededError(
            f"image and scribbles are {size / 2**20:,.0f} MiB; a call may carry "
            f"{MAX_MESSAGE_BYTES / 2**20:g} MiB. Send them as compressed files"
        )

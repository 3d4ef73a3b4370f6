"""The stated limits of a request."""

MAX_PIXELS = 120_000_000
MAX_LABELS = 64
MAX_LABEL_ID = 65_535
MAX_WORKING_BYTES = 12 * 2**30

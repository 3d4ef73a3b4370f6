"""Logs as lines of JSON."""

import json
import logging
from datetime import UTC, datetime

from scribblecut.core.request_ids import REQUEST_ID

_CHATTY = ("celery", "kombu", "uvicorn")  # At INFO, their lines only repeat ours.
# These would log URLs, which may be signed.
_SILENCED = ("httpx", "httpcore", "botocore", "aiobotocore", "s3fs")


def note(log: logging.Logger, message: str, **fields: object) -> None:
    log.info(message, extra={"fields": fields})


class _JsonLines(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "role": self._role,
            "pid": record.process,
            "request_id": REQUEST_ID.get() or None,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def start_logging(role: str, level: str) -> None:
    """Send this process's logs to stderr, as lines of JSON."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(role))
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in (*_SILENCED, *(_CHATTY if level == "INFO" else ())):
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))

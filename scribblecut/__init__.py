"""Interactive image segmentation: an image and a few prompts in, a label for every pixel out.

Names load on first use, so that the client imports no solver and the engine no gRPC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scribblecut.client import AsyncClient, Client, Tls
    from scribblecut.errors import ScribblecutError
    from scribblecut.exporting import export
    from scribblecut.logs import request_id
    from scribblecut.pipeline import segment
    from scribblecut.prompts import Stroke
    from scribblecut.result import Result
    from scribblecut.session import Session

__all__ = [
    "AsyncClient",
    "Client",
    "Result",
    "ScribblecutError",
    "Session",
    "Stroke",
    "Tls",
    "export",
    "request_id",
    "segment",
]

_MODULES = {
    "AsyncClient": "client",
    "Client": "client",
    "Result": "result",
    "ScribblecutError": "errors",
    "Session": "session",
    "Stroke": "prompts",
    "Tls": "client",
    "export": "exporting",
    "request_id": "logs",
    "segment": "pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

"""Interactive image segmentation: an image and a few prompts in, a label for every pixel out.

Names load on first use, so that the client imports no solver and the engine no gRPC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scribblecut.client import AsyncClient, Client, Tls
    from scribblecut.core.objects import ObjectSummary
    from scribblecut.core.request_ids import request_id
    from scribblecut.core.result import Result
    from scribblecut.core.shapes import Stroke
    from scribblecut.errors import ScribblecutError
    from scribblecut.formats.export import export
    from scribblecut.local.segment import segment
    from scribblecut.local.session import Session

# Here, and not in the package's metadata, so that the service runs from a bare checkout too.
__version__ = "0.1.0"

__all__ = [
    "AsyncClient",
    "Client",
    "ObjectSummary",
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
    "ObjectSummary": "core.objects",
    "Result": "core.result",
    "ScribblecutError": "errors",
    "Session": "local.session",
    "Stroke": "core.shapes",
    "Tls": "client",
    "export": "formats.export",
    "request_id": "core.request_ids",
    "segment": "local.segment",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]

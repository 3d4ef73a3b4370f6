"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import scribblecut
from scribblecut.core.methods import DEVICES, METHODS

if TYPE_CHECKING:
    from scribblecut.client import Client

Method = Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")]
Device = Annotated[str, typer.Option(help=f"One of {', '.join(DEVICES)}.")]
Simplify = Annotated[
    float, typer.Option(help="Polygons lose corners smaller than a square of this side, in pixels.")
]
MaxPoints = Annotated[
    int, typer.Option(help="The most points of an object's polygons.", show_default="no limit")
]
MinArea = Annotated[
    float, typer.Option(help="Parts of fewer pixels are dropped, and holes of fewer are filled.")
]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", help="Use this gateway. Any API key is read from SCRIBBLECUT_API_KEY."
    ),
]
Gateway = Annotated[str, typer.Option(metavar="HOST:PORT", help="The gateway.")]
UseTls = Annotated[
    bool | None,
    typer.Option(help="Reach the server by TLS.", show_default="if a key leaves this machine"),
]
TlsCa = Annotated[Path | None, typer.Option(help="What signed the server's certificate.")]
TlsCert = Annotated[Path | None, typer.Option(help="This client's certificate.")]
TlsKey = Annotated[Path | None, typer.Option(help="Its private key.")]


def connect(server: str, tls: bool | None, *files: Path | None) -> "Client":
    """A client. `files` are the authority's certificate, the client's own, and its key."""
    return scribblecut.Client(server, tls=scribblecut.Tls(*files) if any(files) else tls)

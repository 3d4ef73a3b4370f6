"""The `scribblecut` command. Each subcommand imports what it needs only when it runs."""

import sys
import warnings
from typing import Annotated

import typer

from scribblecut import __version__
from scribblecut.cli import bulk, service
from scribblecut.cli.segment import segment
from scribblecut.cli.status import status
from scribblecut.errors import ScribblecutError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(segment, bulk.bulk, bulk.batches),
    *(service.serve, service.gateway, service.worker, status),
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"scribblecut {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """An image and strokes, clicks, boxes or a rough mask in; a label for every pixel out."""


def main() -> None:
    """Run the command line. What the user can put right is one line, never a traceback."""
    # Pillow warns of odd metadata, and of sizes that are within our own limit.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    try:
        app(prog_name="scribblecut")
    except ScribblecutError as error:
        sys.exit(f"error: {error}")

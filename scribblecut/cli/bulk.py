"""`scribblecut bulk`: many images in, a training set out."""

import signal
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from scribblecut.cli import options
from scribblecut.cli.parameters import with_method_options
from scribblecut.core.detail import Detail
from scribblecut.errors import InvalidParameterError
from scribblecut.formats.mask_formats import FORMATS, check_formats

if TYPE_CHECKING:
    from scribblecut.bulk.run import Ending

SOME_FAILED, INTERRUPTED = 3, 130


@contextmanager
def _progress(total: int, counts: Counter[str]) -> Iterator[Callable[["Ending"], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]:.1f} a second, {task.fields[failed]} failed,"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("left"),
        console=console,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=total, rate=0, failed=0)

        def count(ending: "Ending") -> None:
            counts[ending.status] += 1
            if not bar.disable:
                rate = bar.tasks[0].speed or 0
                bar.update(task, advance=1, rate=rate, failed=counts["failed"])

        yield count


@with_method_options
def bulk(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A manifest (.jsonl, .csv), a folder, a COCO .json or a YOLO .yaml.",
        ),
    ],
    *,
    output: Annotated[str, typer.Option("--output", "-o", help="The folder to write, or its URL.")],
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", help=f"Any of {', '.join(FORMATS)}. Repeat it for more.", show_default="png"
        ),
    ] = None,
    simplify: options.Simplify = 0,
    max_points: options.MaxPoints = 0,
    min_area: options.MinArea = 0,
    images: Annotated[
        str | None, typer.Option(help="Where relative paths start.", show_default="beside INPUT")
    ] = None,
    background: Annotated[
        int | None, typer.Option(help="The label that is no object, for items that name none.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, help="Without a server: CPU workers.", show_default="one for each core"
        ),
    ] = None,
    server: options.Server = None,
    shared_storage: Annotated[
        bool,
        typer.Option("--shared-storage", help="The server's workers read and write the files."),
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="With that: hand the batch over, and do not wait.")
    ] = False,
    tls: options.UseTls = None,
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    method: options.Method = "auto",
    device: options.Device = "auto",
    **parameters: float | None,
) -> None:
    """Label many images. Run it again at any time: what is finished is skipped."""
    from scribblecut import wire
    from scribblecut.bulk import storage, summary
    from scribblecut.bulk.inputs import read_input
    from scribblecut.bulk.output import Output
    from scribblecut.bulk.roots import ANYWHERE, Roots
    from scribblecut.bulk.run import BulkRun
    from scribblecut.serve.temporary import temporary_service
    from scribblecut.v1.batches_pb2 import BatchSettings

    names = list(dict.fromkeys(formats or ["png"]))
    check_formats(names)
    detail = Detail(simplify, max_points, min_area)
    if detach and not (server and shared_storage):
        raise InvalidParameterError("--detach needs --server and --shared-storage")
    settings, folder = BatchSettings(), Output(storage.absolute(output), names, Roots(ANYWHERE))
    given = {name: value for name, value in parameters.items() if value is not None}
    wire.write_choices(settings, method, device, given)
    settings.exports.formats.extend(names)
    wire.write_detail(settings.exports, detail)
    if server is None or shared_storage:
        settings.output_url = folder.url
    if storage.absolute(source).rstrip("/") == folder.url:
        raise InvalidParameterError(
            "--output is the input's own folder; give another, or one in it"
        )
    dataset, counts = read_input(source, images, background), Counter[str]()
    summary.check_folder(folder, storage.absolute(source), dataset)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = (
        options.connect(server, tls, tls_ca, tls_cert, tls_key)
        if server
        else temporary_service(workers, method)
    )
    try:
        with service as client, _progress(len(dataset.entries), counts) as count:
            run = BulkRun(dataset.entries, settings, folder, count)
            run.create(client)
            summary.begin(folder, settings)
            run.run(client, detach)
    except KeyboardInterrupt:
        going = "The batch goes on." if server and shared_storage else "What is finished is kept."
        print(f"Interrupted. {going} Run the command again to complete it.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    ended = [(entry, end) for entry, end in zip(dataset.entries, run.endings, strict=True) if end]
    if detach:
        print(f"Batch {run.batch_id} is running. Run this again without --detach for its report.")
    else:
        summary.finish(folder, dataset, ended)
        tally = ", ".join(
            f"{counts[status]:,} {status}" for status in ("done", "skipped", "failed")
        )
        print(f"{tally}. See report.csv and review.html in {typer.format_filename(folder.url)}")
    for entry, ending in [pair for pair in ended if pair[1].error][:5]:
        print(f"{entry.id!r}: {ending.error}", file=sys.stderr)
    if counts["failed"]:
        raise typer.Exit(SOME_FAILED)


def batches(
    server: options.Gateway = "localhost:50051",
    delete: Annotated[str | None, typer.Option(metavar="ID", help="Drop this batch first.")] = None,
    cancel: Annotated[str | None, typer.Option(metavar="ID", help="Stop this batch first.")] = None,
    tls: options.UseTls = None,
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
) -> None:
    """List your batches on a server, with their progress."""
    from scribblecut.v1.batches_pb2 import BatchState

    with options.connect(server, tls, tls_ca, tls_cert, tls_key) as client:
        if cancel is not None:
            client.batches.cancel(cancel)
        if delete is not None:
            client.batches.delete(delete)
        for batch in client.batches.list():
            state = BatchState.Name(batch.state).removeprefix("BATCH_STATE_").lower()
            print(
                f"{batch.id} {state}: {batch.ended:,} of {batch.fed:,}, "
                f"{batch.failed:,} failed, {batch.name!r}"
            )

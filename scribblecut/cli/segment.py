"""`scribblecut segment`: one image, in this process or through a server."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scribblecut
from scribblecut.cli import options
from scribblecut.cli.parameters import with_method_options
from scribblecut.core.methods import METHODS
from scribblecut.core.shapes import DEFAULT_DIAMETER, Stroke
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.mask_formats import FORMATS, check_formats
from scribblecut.formats.typed_text import parse_box, parse_numbers

if TYPE_CHECKING:
    from scribblecut.core.result import Result

_BY_SUFFIX = ("png", "coco", "yolo", "geojson")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Sweeping Numba's objects, as they load and again at exit, would be a third of the run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@with_method_options
@_without_garbage_collection()
def segment(
    image: Annotated[Path, typer.Argument(help="The picture to segment.")],
    scribbles: Annotated[
        Path | None,
        typer.Argument(help="A PNG of label ids, or of coloured strokes on a layer."),
    ] = None,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where the labels go.")],
    format: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(FORMATS)}.", show_default="by the suffix")
    ] = None,
    simplify: options.Simplify = 0,
    overlay: Annotated[
        Path | None, typer.Option(help="Also write the labels over the image, as PNG or JPEG.")
    ] = None,
    confidence: Annotated[
        Path | None, typer.Option(help="Also write how sure each pixel is, as a grey PNG.")
    ] = None,
    soft_labels: Annotated[
        Path | None, typer.Option(help="Also write each label's share of each pixel, as .npy.")
    ] = None,
    strokes: Annotated[
        list[str] | None,
        typer.Option(
            "--click",
            "--stroke",
            metavar="LABEL:X,Y[,X,Y...]",
            help="A click, or a stroke through several points. Repeat it for more.",
        ),
    ] = None,
    diameter: Annotated[
        float, typer.Option(help="The brush of clicks and strokes, in pixels.")
    ] = DEFAULT_DIAMETER,
    box: Annotated[
        str | None, typer.Option(metavar="X0,Y0,X1,Y1", help="A half-open box around an object.")
    ] = None,
    box_label: Annotated[int, typer.Option(help="The id of the box's object.")] = 2,
    background: Annotated[
        int | None,
        typer.Option(
            help="The id outside the box, or of the rest when one label is marked.",
            show_default="1, or 0 where the object is 1",
        ),
    ] = None,
    unmarked: Annotated[int, typer.Option(help="The value in a map that means no mark.")] = 0,
    server: options.Server = None,
    tls: options.UseTls = None,
    tls_ca: options.TlsCa = None,
    tls_cert: options.TlsCert = None,
    tls_key: options.TlsKey = None,
    method: Annotated[
        str | None,
        typer.Option(
            help=f"One of {', '.join(METHODS)}.", show_default="auto, or the server's own"
        ),
    ] = None,
    device: options.Device = "auto",
    **parameters: float | None,
) -> None:
    """Label every pixel of one image, from scribbles, clicks, strokes or a box."""
    from scribblecut.formats.masks import confidence_picture
    from scribblecut.formats.output import (
        MASK_SUFFIXES,
        OVERLAY_SUFFIXES,
        check_output,
        save_array,
        save_bytes,
        save_picture,
    )
    from scribblecut.formats.sources import read_file

    check_formats([] if format is None else [format], simplify)
    by_suffix = {FORMATS[name].suffix: name for name in ([format] if format else _BY_SUFFIX)}
    in_use = [image] if scribbles is None else [image, scribbles]
    for flag, path, suffixes in (
        ("--output", output, tuple(by_suffix)),
        ("--overlay", overlay, OVERLAY_SUFFIXES),
        ("--confidence", confidence, MASK_SUFFIXES),
        ("--soft-labels", soft_labels, (".npy",)),
    ):
        if path is not None:
            check_output(flag, path, suffixes, in_use)
            in_use.append(path)
    wanted = {"confidence": confidence, "soft_labels": soft_labels}
    parameters |= {name: True for name, path in wanted.items() if path is not None}
    given: dict[str, Any] = {
        "strokes": [_parse_stroke(text, diameter) for text in strokes or ()],
        "box": None if box is None else parse_box(box),
        "box_label": box_label,
        "background": background,
        "unmarked": unmarked,
        "device": device,
        **{
            name: value
            for name, value in (parameters | {"method": method}).items()
            if value is not None
        },
    }
    data = read_file("image", image)  # Once, since it may be a pipe.
    if server is None:
        result = scribblecut.segment(data, scribbles, **given)
    else:
        with options.connect(server, tls, tls_ca, tls_cert, tls_key) as client:
            result = client.segment(data, scribbles, **given)

    format = by_suffix[output.suffix.lower()]
    save_bytes(
        scribblecut.export(result, format, image=data, simplify=simplify, name=image.name), output
    )
    if confidence is not None and result.confidence is not None:
        save_picture(confidence_picture(result.confidence), confidence)
    if soft_labels is not None and result.soft_labels is not None:
        save_array(result.soft_labels, soft_labels)
    if overlay is not None:
        from scribblecut.formats.images import read_image
        from scribblecut.formats.overlay import overlay_picture

        save_picture(overlay_picture(read_image(data), result.labels, result.background), overlay)
    print(f"{typer.format_filename(output)}: {_summary(result)}")


def _parse_stroke(text: str, diameter: float) -> Stroke:
    label, _, rest = text.partition(":")
    numbers = parse_numbers(rest)
    if not label.strip().isdecimal() or not numbers or len(numbers) % 2:
        raise InvalidPromptError(
            f"--click or --stroke is {text!r}; give a label's id, a colon and pairs of x,y, "
            "such as 2:120,80 or 2:120,80,160,95"
        )
    return Stroke(int(label), zip(numbers[::2], numbers[1::2], strict=True), diameter)


def _summary(result: "Result") -> str:
    height, width = result.labels.shape
    return (
        f"{width} x {height}, labels {', '.join(map(str, result.label_ids))}; {result.method} on "
        f"{result.device}, {result.stop_reason} after {result.iterations} iterations"
    )

"""`scribblecut segment`: one image, in this process or through a server."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scribblecut
from scribblecut.cli import options
from scribblecut.cli.parameters import with_method_options
from scribblecut.core.detail import Detail
from scribblecut.core.methods import METHODS
from scribblecut.core.shapes import DEFAULT_DIAMETER, Point, Stroke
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
    max_points: options.MaxPoints = 0,
    min_area: options.MinArea = 0,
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
        list[str] | None,
        typer.Option(
            metavar="[LABEL:]X0,Y0,X1,Y1",
            help="A half-open box around an object. Repeat it, with labels, for more.",
        ),
    ] = None,
    box_label: Annotated[int, typer.Option(help="The id of a box that names none.")] = 2,
    mask: Annotated[
        Path | None, typer.Option(help="A rough map of ids, whose outlines move to the objects'.")
    ] = None,
    polygon: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL:X,Y,X,Y,X,Y[,...]", help="A rough outline. Repeat it for more."
        ),
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Change the mask and polygons only where marks say so.")
    ] = False,
    background: Annotated[
        int | None,
        typer.Option(
            help="The id of all that is no object.",
            show_default="a mask's lowest; or 1, or 0 where an object is 1",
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
    """Label every pixel of one image, from scribbles, clicks, strokes, boxes or a rough mask."""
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

    check_formats([] if format is None else [format])
    detail = Detail(simplify, max_points, min_area)
    by_suffix = {FORMATS[name].suffix: name for name in ([format] if format else _BY_SUFFIX)}
    in_use = [path for path in (image, scribbles, mask) if path is not None]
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
        "strokes": [
            Stroke(*_parse_points("--click or --stroke", text), diameter) for text in strokes or ()
        ],
        "boxes": _parse_boxes(box or (), box_label),
        "mask": mask,
        "polygons": _parse_polygons(polygon or ()),
        "keep": keep,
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
        scribblecut.export(result, format, image=data, name=image.name, **vars(detail)), output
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


def _parse_points(flag: str, text: str) -> tuple[int, list[Point]]:
    label, _, rest = text.partition(":")
    numbers = parse_numbers(rest)
    if not label.strip().isdecimal() or not numbers or len(numbers) % 2:
        raise InvalidPromptError(
            f"{flag} is {text!r}; give a label's id, a colon and pairs of x,y, "
            "such as 2:120,80 or 2:120,80,160,95"
        )
    return int(label), list(zip(numbers[::2], numbers[1::2], strict=True))


def _parse_polygons(texts: Iterable[str]) -> dict[int, list[list[Point]]]:
    polygons: dict[int, list[list[Point]]] = {}
    for label, ring in (_parse_points("--polygon", text) for text in texts):
        polygons.setdefault(label, []).append(ring)
    return polygons


def _parse_boxes(texts: Iterable[str], default: int) -> dict[int, list[float]]:
    boxes: dict[int, list[float]] = {}
    for text in texts:
        named, _, corners = text.rpartition(":")
        if named and not named.strip().isdecimal():
            raise InvalidPromptError(f"--box is {text!r}; give a label's id before the colon")
        if (label := int(named or default)) in boxes:
            raise InvalidPromptError(
                f"two boxes have label {label}; give each its own, as in --box 3:40,30,200,180"
            )
        boxes[label] = parse_box(corners)
    return boxes


def _summary(result: "Result") -> str:
    height, width = result.labels.shape
    ids = result.label_ids
    labels = f"labels {', '.join(map(str, ids))}" if len(ids) <= 20 else f"{len(ids):,} labels"
    return (
        f"{width} x {height}, {labels}; {result.method} on "
        f"{result.device}, {result.stop_reason} after {result.iterations} iterations"
    )

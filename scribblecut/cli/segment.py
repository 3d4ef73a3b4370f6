"""`scribblecut segment`: one image, in this process or through a server."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import scribblecut
from scribblecut.cli.parameters import with_method_options
from scribblecut.errors import InvalidPromptError
from scribblecut.methods import DEVICES, METHODS
from scribblecut.prompts import DEFAULT_DIAMETER, Stroke

if TYPE_CHECKING:
    from scribblecut.result import Result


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
    output: Annotated[Path, typer.Option("--output", "-o", help="Where the labels go, as a PNG.")],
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
    server: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Solve on this gateway. Any API key is read from SCRIBBLECUT_API_KEY.",
        ),
    ] = None,
    tls: Annotated[
        bool | None,
        typer.Option(help="Reach the server by TLS.", show_default="if a key leaves this machine"),
    ] = None,
    tls_ca: Annotated[
        Path | None, typer.Option(help="What signed the server's certificate.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="This client's certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "auto",
    device: Annotated[str, typer.Option(help=f"One of {', '.join(DEVICES)}.")] = "auto",
    **parameters: float | None,
) -> None:
    """Label every pixel of one image, from scribbles, clicks, strokes or a box."""
    from scribblecut.formats.masks import confidence_picture, mask_picture
    from scribblecut.formats.output import (
        MASK_SUFFIXES,
        OVERLAY_SUFFIXES,
        check_output,
        save_array,
        save_picture,
    )
    from scribblecut.request import read_file

    in_use = [image] if scribbles is None else [image, scribbles]
    for flag, path, suffixes in (
        ("--output", output, MASK_SUFFIXES),
        ("--overlay", overlay, OVERLAY_SUFFIXES),
        ("--confidence", confidence, MASK_SUFFIXES),
        ("--soft-labels", soft_labels, (".npy",)),
    ):
        if path is not None:
            check_output(flag, path, suffixes, in_use)
            in_use.append(path)
    wanted = {"confidence": confidence, "soft_labels": soft_labels}
    parameters |= {name: True for name, path in wanted.items() if path is not None}
    options: dict[str, Any] = {
        "strokes": [_parse_stroke(text, diameter) for text in strokes or ()],
        "box": None if box is None else _parse_box(box),
        "box_label": box_label,
        "background": background,
        "unmarked": unmarked,
        "method": method,
        "device": device,
        **{name: value for name, value in parameters.items() if value is not None},
    }
    data = read_file("image", image)  # Once, since it may be a pipe.
    if server is None:
        result = scribblecut.segment(data, scribbles, **options)
    else:
        files = (tls_ca, tls_cert, tls_key)
        with scribblecut.Client(
            server, tls=scribblecut.Tls(*files) if any(files) else tls
        ) as client:
            result = client.segment(data, scribbles, **options)

    save_picture(mask_picture(result.labels), output)
    if confidence is not None and result.confidence is not None:
        save_picture(confidence_picture(result.confidence), confidence)
    if soft_labels is not None and result.soft_labels is not None:
        save_array(result.soft_labels, soft_labels)
    if overlay is not None:
        from scribblecut.formats.images import read_image
        from scribblecut.formats.overlay import overlay_picture

        save_picture(overlay_picture(read_image(data), result.labels), overlay)
    print(f"{typer.format_filename(output)}: {_summary(result)}")


def _numbers(text: str) -> list[float]:
    """The numbers of a list as people type or paste it, or none if it holds anything else."""
    try:
        return [float(word) for word in re.findall(r"[^\s,;()\[\]]+", text)]
    except ValueError:
        return []


def _parse_box(text: str) -> list[float]:
    corners = _numbers(text)
    if len(corners) != 4:
        raise InvalidPromptError(f"--box is {text!r}; give x0,y0,x1,y1, such as 40,30,200,180")
    return corners


def _parse_stroke(text: str, diameter: float) -> Stroke:
    label, _, rest = text.partition(":")
    numbers = _numbers(rest)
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

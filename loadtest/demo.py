"""Start the service, segment the sample through gRPC, write a picture and stop."""

import argparse
import sys
from pathlib import Path
from time import perf_counter

from PIL import Image

import scribblecut
from loadtest.stack import running_stack
from scribblecut import sample
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.images import read_image
from scribblecut.formats.masks import mask_picture
from scribblecut.formats.output import OVERLAY_SUFFIXES, check_output, save_picture
from scribblecut.formats.overlay import overlay_picture
from scribblecut.formats.scribbles import read_scribbles

GAP = 8


def strokes_beside_result(labels: Pixels) -> Image.Image:
    image = read_image(sample.IMAGE.read_bytes())
    ids, unmarked = read_scribbles(sample.STROKES.read_bytes(), 0)
    height, width = labels.shape
    sheet = Image.new("RGB", (2 * width + GAP, height), "white")
    sheet.paste(Image.fromarray(image))
    sheet.paste(mask_picture(ids), mask=Image.fromarray(ids != unmarked))
    sheet.paste(overlay_picture(image, labels), (width + GAP, 0))
    return sheet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/demo.png"))
    output = parser.parse_args().output
    check_output("--output", output, OVERLAY_SUFFIXES, [sample.IMAGE, sample.STROKES])

    print("Starting Redis, the gateway and a worker. The first start compiles the solver.")
    with running_stack() as stack, scribblecut.Client(stack.grpc_address) as client:
        start = perf_counter()
        result = client.segment(sample.IMAGE, sample.STROKES)
        seconds = perf_counter() - start
    save_picture(strokes_beside_result(result.labels), output)
    print(
        f"{len(result.label_ids)} labels through gRPC in {seconds * 1000:.0f} ms, by "
        f"{result.method} on the {result.device.upper()}. The service has stopped.\n"
        f"Strokes and result: {output}"
    )


if __name__ == "__main__":
    try:
        main()
    except scribblecut.ScribblecutError as error:
        sys.exit(f"error: {error}")

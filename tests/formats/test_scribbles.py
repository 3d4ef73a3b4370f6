import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFilter

from scribblecut import sample
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.palette import PALETTE, colour_id
from scribblecut.formats.requests import build_request
from scribblecut.formats.scribbles import read_scribbles
from tests.support.pictures import encode

HEIGHT, WIDTH = 120, 160
SHEETS = {"transparent": (0, 0, 0, 0), "black": (0, 0, 0, 255), "white": (255, 255, 255, 255)}
INKS = {
    "pure": [(255, 0, 0), (0, 255, 0), (0, 0, 255)],
    "paint": [(237, 28, 36), (34, 177, 76), (63, 72, 204)],
    "blend": [(255, 0, 0), (255, 255, 0), (255, 128, 0)],
    "shades": [(128, 0, 0), (128, 128, 128), (255, 0, 0)],
}
# The first two cross.
PATHS = [[(15, 20), (80, 35), (140, 70)], [(30, 75), (70, 60), (120, 15)], [(20, 102), (140, 102)]]


def read(scribbles, unmarked=0):
    """Ids, with -1 where there is no mark."""
    request = build_request(np.zeros((HEIGHT, WIDTH)), scribbles, unmarked=unmarked)
    ids, blank = read_scribbles(request.prompts.scribbles, request.prompts.unmarked)
    return np.where(ids == blank, -1, ids.astype(int))


def coverage(path, brush):
    scale = 4 if brush in ("smooth", "resized", "thin") else 1
    mask = np.zeros((HEIGHT * scale, WIDTH * scale), np.uint8)
    width = {"pencil": 1, "thin": 6}.get(brush, 8 * scale)
    cv2.polylines(mask, [np.array(path) * scale], False, 255, width)
    method = Image.Resampling.LANCZOS if brush == "resized" else Image.Resampling.BOX
    picture = Image.fromarray(mask).resize((WIDTH, HEIGHT), method)
    return picture.filter(ImageFilter.GaussianBlur(1.5)) if brush == "airbrush" else picture


def painted(sheet, inks, brush):
    layer = Image.new("RGBA", (WIDTH, HEIGHT), SHEETS[sheet])
    for ink, path in zip(inks, PATHS, strict=False):
        stroke = Image.new("RGBA", layer.size, ink)
        stroke.putalpha(coverage(path, brush))
        layer.alpha_composite(stroke)
    return layer if sheet == "transparent" else layer.convert("RGB")


def assert_reads_as(ids, labels, brush):
    assert set(np.unique(ids)) == {-1, *labels}
    covers = [np.asarray(coverage(path, brush)) for path in PATHS[: len(labels)]]
    for label, cover in zip(labels, covers, strict=True):
        assert (cover[ids == label] > 0).all()
        assert (ids[cover > 200] == label).mean() > 0.8


def label_map(ids=(3, 7, 200)):
    values = np.zeros((HEIGHT, WIDTH), np.min_scalar_type(max(ids)))
    for place, label in enumerate(ids):
        values[10:14, 10 + 2 * place : 12 + 2 * place] = label
    return values


@pytest.mark.parametrize("brush", ["hard", "pencil", "smooth", "resized", "thin", "airbrush"])
@pytest.mark.parametrize("inks", INKS)
@pytest.mark.parametrize("sheet", SHEETS)
def test_a_colour_is_one_label_whatever_the_sheet_and_brush(sheet, inks, brush):
    colours = INKS[inks]
    if (sheet, inks) == ("black", "shades") and brush in ("thin", "airbrush"):
        colours = colours[:2]  # Here, nothing tells dark red from a fainter line of red.
    ids = read(encode(painted(sheet, colours, brush)))
    assert_reads_as(ids, [colour_id(colour) for colour in colours], brush)


@pytest.mark.parametrize("brush", ["hard", "smooth"])
@pytest.mark.parametrize("sheet", SHEETS)
def test_colours_packed_into_a_palette_are_still_colours(sheet, brush):
    layer = np.asarray(painted(sheet, INKS["pure"], brush).convert("RGBA"))
    colours, indices = np.unique(layer.reshape(-1, 4), axis=0, return_inverse=True)
    packed = Image.fromarray((len(colours) - 1 - indices).astype(np.uint8).reshape(HEIGHT, WIDTH))
    packed.putpalette(colours[::-1].tobytes(), "RGBA")
    assert_reads_as(read(encode(packed)), [1, 2, 3], brush)


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("brush", ["hard", "smooth"])
@pytest.mark.parametrize(("sheet", "greys"), [("black", [255, 128]), ("white", [0, 128])])
def test_a_grey_stroke_is_labelled_with_its_value(sheet, greys, brush, mode):
    layer = painted(sheet, [(grey,) * 3 for grey in greys], brush).convert(mode)
    assert_reads_as(read(encode(layer)), greys, brush)


@pytest.mark.parametrize(
    "ids", [(3, 7, 200), (1, 2), tuple(range(1, 65)), (50, 100, 150, 200, 250)]
)
@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA", "LA", "I;16"])
def test_a_map_keeps_its_ids_in_any_mode(mode, ids):
    values = label_map(ids)
    picture = Image.fromarray(values).convert(mode)
    expected = np.where(values == 0, -1, values.astype(int))
    np.testing.assert_array_equal(read(encode(picture)), expected)
    np.testing.assert_array_equal(read(picture), expected)


@pytest.mark.parametrize("sheet", ["black", "white"])
def test_an_erased_patch_does_not_turn_the_sheet_into_a_stroke(sheet):
    layer = painted(sheet, INKS["pure"], "smooth").convert("RGBA")
    layer.paste((0, 0, 0, 0), (0, 0, 8, 8))
    assert_reads_as(read(encode(layer)), [1, 2, 3], "smooth")


def test_a_palette_png_gives_indices_and_not_colours():
    picture = Image.fromarray(label_map((1, 2)))
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    assert set(np.unique(read(encode(picture)))) == {-1, 1, 2}


def test_an_array_of_colours_means_what_its_file_does():
    layer = painted("transparent", INKS["paint"], "smooth")
    np.testing.assert_array_equal(read(np.asarray(layer)), read(encode(layer)))


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float64])
def test_minus_one_can_be_unmarked_and_zero_a_label(dtype):
    values = label_map((1, 2, 100)).astype(dtype) - 1
    np.testing.assert_array_equal(read(values, unmarked=-1), values)
    with pytest.raises(InvalidPromptError, match=r"holds -1.*unmarked"):
        read(values)


@pytest.mark.parametrize("value", [0.5, np.nan, 65_536])
def test_a_value_that_is_no_id_is_refused(value):
    with pytest.raises(InvalidPromptError, match=f"holds {value}"):
        read(np.full((HEIGHT, WIDTH), value))


@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {}), ("WEBP", {}), ("TIFF", {"compression": "jpeg"})]
)
def test_lossy_files_are_refused(format, options):
    with pytest.raises(InvalidPromptError, match=f"lossy {format}"):
        read(encode(painted("black", INKS["pure"], "hard"), format, **options))


def test_lossless_webp_is_read():
    data = encode(painted("white", INKS["pure"], "hard"), "WEBP", lossless=True)
    assert_reads_as(read(data), [1, 2, 3], "hard")


@pytest.mark.parametrize("sheet", SHEETS)
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (100, 90)])
@pytest.mark.parametrize("packed", [False, True])
def test_a_painted_over_photograph_is_refused(sheet, mode, size, packed):
    layer = Image.new("RGBA", (WIDTH, HEIGHT), SHEETS[sheet])
    with Image.open(sample.IMAGE) as photograph:
        layer.paste(photograph.convert(mode).resize(size))
    layer.alpha_composite(painted("transparent", INKS["pure"], "hard"))
    with pytest.raises(InvalidPromptError, match="photograph"):
        read(encode(layer.quantize(128) if packed else layer))


def test_a_smooth_grey_scan_is_not_taken_for_a_grey_stroke():
    y, x = np.ogrid[:HEIGHT, :WIDTH]
    scan = np.clip(250 - 4 * np.hypot(x - 80, y - 60), 0, None).astype(np.uint8)
    layer = Image.fromarray(scan).convert("RGBA")
    layer.alpha_composite(painted("transparent", INKS["pure"], "hard"))
    with pytest.raises(InvalidPromptError, match="photograph"):
        read(encode(layer))


def test_a_jpeg_saved_again_as_png_is_refused():
    jpeg = Image.open(io.BytesIO(encode(painted("white", INKS["pure"], "hard"), "JPEG")))
    with pytest.raises(InvalidPromptError, match="JPEG"):
        read(encode(jpeg))


def test_different_colours_never_share_a_label_in_silence():
    with pytest.raises(InvalidPromptError, match=r"#ff0000.*#e61919|#e61919.*#ff0000"):
        read(encode(painted("black", [(255, 0, 0), (230, 25, 25)], "hard")))


def test_a_mask_shows_each_label_in_the_colour_that_stands_for_it():
    for label in [*range(211), 255]:
        assert colour_id(tuple(PALETTE[label].tolist())) == label
    assert len(np.unique(PALETTE, axis=0)) == 256

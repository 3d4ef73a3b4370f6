import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from scribblecut import sample
from scribblecut.errors import InvalidImageError, ScribblecutError
from scribblecut.formats.files import displayed_size, open_picture
from scribblecut.formats.images import read_image
from scribblecut.formats.requests import build_request
from tests.support.pictures import encode, png_chunk

RGB = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
DEEP = np.random.default_rng(1).integers(1000, 1100, (6, 10, 3), np.uint16)
PLANAR_TAG = struct.pack("<HHI", ExifTags.Base.PlanarConfiguration, 3, 1)

# What a viewer does to the stored pixels, from the EXIF standard.
SHOWN = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: np.fliplr(np.rot90(a, -1)),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.fliplr(np.rot90(a)),
    8: np.rot90,
}


def read(image):
    pixels = read_image(build_request(image, box=(0, 0, 1, 1)).image)
    assert pixels.flags.c_contiguous
    return pixels


def deep_file(suffix):
    return cv2.imencode(suffix, DEEP[..., ::-1])[1].tobytes()


@pytest.mark.parametrize("orientation", SHOWN)
@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_orientation_is_applied_to_header_and_pixels(format, orientation, tmp_path):
    data = encode(RGB, format, orientation=orientation, lossless=True)
    shown = SHOWN[orientation](RGB)
    assert displayed_size("image", open_picture("image", data)) == shown.shape[1::-1]
    np.testing.assert_array_equal(read(data), shown)
    (tmp_path / "file").write_bytes(data)
    with Image.open(tmp_path / "file") as picture:
        np.testing.assert_array_equal(read(picture), shown)


@pytest.mark.parametrize("orientation", SHOWN)
def test_a_phone_jpeg_is_turned(orientation):
    data = encode(RGB, "JPEG", orientation=orientation)
    np.testing.assert_array_equal(read(data), SHOWN[orientation](read(encode(RGB, "JPEG"))))


@pytest.mark.parametrize("orientation", SHOWN)
def test_a_sixteen_bit_colour_png_is_turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    plain = deep_file(".png")
    data = plain[:33] + png_chunk(b"eXIf", exif.tobytes()[6:]) + plain[33:]
    np.testing.assert_array_equal(read(data), SHOWN[orientation](DEEP))


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
def test_sixteen_bit_colour_keeps_its_low_byte(suffix):
    np.testing.assert_array_equal(read(deep_file(suffix)), DEEP)


@pytest.mark.parametrize(
    ("grey", "format"),
    [
        (RGB[..., 0], "PNG"),
        (DEEP[..., 0], "PNG"),
        (DEEP[..., 0].astype(">u2"), "TIFF"),
        (DEEP[..., 0].astype(np.int32) - 70_000, "TIFF"),
        (DEEP[..., 0].astype(np.float32) / 7, "TIFF"),
    ],
)
def test_grey_is_expanded_and_not_clipped(grey, format):
    for source in (grey, grey[..., None], encode(grey, format)):
        np.testing.assert_array_equal(read(source), np.dstack([grey] * 3))


def test_palette_and_cmyk_give_their_colours():
    colours, indices = np.unique(RGB.reshape(-1, 3), axis=0, return_inverse=True)
    paletted = Image.fromarray(np.uint8(indices).reshape(RGB.shape[:2]))
    paletted.putpalette(colours.tobytes())
    np.testing.assert_array_equal(read(encode(paletted)), RGB)
    np.testing.assert_array_equal(read(encode(Image.fromarray(RGB).convert("CMYK"), "TIFF")), RGB)


def test_a_phones_heic_is_read_upright():
    """The file is the sample, reduced to 96 x 64 and marked with orientation 6."""
    shown = np.rot90(Image.open(sample.IMAGE).resize((96, 64)), -1)
    data = Path(__file__).with_name("coffee-turned.heic").read_bytes()
    assert displayed_size("image", open_picture("image", data)) == (64, 96)
    assert np.abs(read(data) - np.float32(shown)).mean() < 5


def test_float_colour_tiff_keeps_every_value():
    values = np.float32(RGB) * 1e3 - 7.5
    data = cv2.imencode(".tiff", values[..., ::-1], [cv2.IMWRITE_TIFF_COMPRESSION, 1])[1].tobytes()
    assert displayed_size("image", open_picture("image", data)) == (10, 6)
    np.testing.assert_array_equal(read(data), values)


def test_a_colour_profile_is_applied_and_a_damaged_one_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    np.testing.assert_allclose(read(encode(RGB, icc_profile=swapped)), RGB[..., ::-1], atol=1)
    for harmless in (profile, swapped[:200]):
        np.testing.assert_array_equal(read(encode(RGB, icc_profile=harmless)), RGB)


def test_transparent_pixels_show_white_and_not_their_hidden_colour():
    rgba = np.array([[(10, 20, 30, 255), (10, 20, 30, 0), (55, 155, 255, 51)]], np.uint8)
    expected = [[[10, 20, 30], [255, 255, 255], [215, 235, 255]]]
    assert read(rgba).tolist() == read(encode(rgba)).tolist() == expected
    assert read(rgba[..., 2:])[0, :, 0].tolist() == [30, 255, 255]


@pytest.mark.parametrize(
    "array", [RGB.astype(int), RGB.tolist(), np.asfortranarray(RGB), RGB[::-1].copy()[::-1]]
)
def test_eight_bit_values_are_the_same_image_in_any_container(array):
    assert read(array).dtype == np.uint8
    np.testing.assert_array_equal(read(array), RGB)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (b"", "empty"),
        (b"hello", "not an image"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "HEIC"),
        (encode(RGB, "EPS"), "PostScript"),
        (encode(RGB)[:100], "damaged"),
        (deep_file(".png")[:100], "damaged"),
        (deep_file(".tiff").replace(PLANAR_TAG + b"\1", PLANAR_TAG + b"\2"), "plane by plane"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.zeros((4, 4, 4), np.uint8), "wholly transparent"),
        (np.zeros((3, 8, 8)), "channels last"),
        (np.zeros((0, 8)), "non-empty"),
        (np.zeros((8, 8), complex), "complex"),
        (None, "give an array"),
        ("no/such/file.png", "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(image, cause):
    with pytest.raises(InvalidImageError, match=cause):
        read(image)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP"])
def test_a_file_cut_short_anywhere_is_refused_or_whole(format):
    data = encode(RGB, format, orientation=6)
    for end in range(0, len(data), 7):
        try:
            pixels = read(data[:end])
        except ScribblecutError:
            continue
        assert pixels.size == RGB.size

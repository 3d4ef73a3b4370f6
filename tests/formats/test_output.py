import numpy as np
import pytest
from PIL import Image

from scribblecut.errors import InvalidParameterError
from scribblecut.formats.masks import mask_picture
from scribblecut.formats.output import MASK_SUFFIXES, check_output, save_array, save_picture
from scribblecut.formats.overlay import overlay_picture
from scribblecut.formats.scribbles import read_scribbles


@pytest.mark.parametrize(
    ("ids", "dtype", "mode"),
    [((1, 2), np.uint8, "P"), ((3, 255), np.uint8, "P"), ((7, 65_535), np.uint16, "I;16")],
)
def test_a_mask_reads_back_as_scribbles(ids, dtype, mode, tmp_path):
    labels = np.full((10, 12), ids[1], dtype)
    labels[:2] = ids[0]
    path = tmp_path / "new folder" / "mask.png"
    save_picture(mask_picture(labels), path)
    with Image.open(path) as picture:
        assert picture.mode == mode
    values, unmarked = read_scribbles(path.read_bytes(), 0)
    np.testing.assert_array_equal(values, labels)
    assert unmarked == 0


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_the_disk(file, _):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.npy"
    path.write_bytes(b"old")
    monkeypatch.setattr(np, "save", fill_the_disk)
    with pytest.raises(InvalidParameterError, match=r"out\.npy.*No space"):
        save_array(np.zeros(1), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_under_another_name_is_not_overwritten(link, tmp_path):
    image, alias = tmp_path / "image.png", tmp_path / "alias.png"
    image.touch()
    getattr(alias, link)(image)
    with pytest.raises(InvalidParameterError, match="would overwrite"):
        check_output("--output", alias, MASK_SUFFIXES, [image])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_overlay_tints_regions_and_outlines_them(dtype):
    image = np.zeros((8, 8, 3), dtype)
    image[-1] = 255
    labels = np.repeat([[1, 2]], 4, axis=1).repeat(8, axis=0).astype(np.uint8)
    overlay = np.asarray(overlay_picture(image, labels))
    assert overlay[0, 2:6].tolist() == [[102, 0, 0], [255, 0, 0], [0, 255, 0], [0, 102, 0]]
    assert overlay[-1, 0].tolist() == [255, 153, 153]

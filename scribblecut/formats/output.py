"""Writing files: whole or not at all, and never over an input."""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scribblecut.errors import InvalidParameterError

MASK_SUFFIXES = (".png",)
OVERLAY_SUFFIXES = (".png", ".jpg", ".jpeg")


def check_output(field: str, path: Path, suffixes: Sequence[str], others: Iterable[Path]) -> None:
    """Refuse, before any work, a path of the wrong kind or one that names another file in use."""
    if path.suffix.lower() not in suffixes or os.path.isdir(path):  # noqa: PTH112 (never raises)
        raise InvalidParameterError(
            f"{field} is {str(path)!r}; give a file name that ends in {' or '.join(suffixes)}"
        )
    for other in others:
        if _same_file(path, other):
            raise InvalidParameterError(
                f"{field} is {str(path)!r}, which would overwrite {str(other)!r}; give another name"
            )


def picture_bytes(picture: Image.Image, suffix: str) -> bytes:
    """A PNG for the suffix .png, and otherwise a JPEG."""
    file = io.BytesIO()
    if suffix.lower() == ".png":
        picture.save(file, "PNG", compress_level=3)
    else:
        picture.save(file, "JPEG", quality=90)
    return file.getvalue()


def save_bytes(data: bytes, path: Path) -> None:
    """Save a file, making its folder if need be."""
    _save(lambda file: file.write(data), path)


def save_picture(picture: Image.Image, path: Path) -> None:
    """Save in the format of the path's suffix, in the same way."""
    save_bytes(picture_bytes(picture, path.suffix), path)


def save_array(array: NDArray[Any], path: Path) -> None:
    """Save in NumPy's format, in the same way."""
    _save(lambda file: np.save(file, array), path)


def _save(write: Callable[[BinaryIO], object], path: Path) -> None:
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("xb")
        try:
            with file:
                write(file)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise InvalidParameterError(f"cannot write {str(path)!r}: {cause}") from error


def _same_file(a: Path, b: Path) -> bool:
    try:
        return a.samefile(b)
    except OSError:
        return os.path.realpath(a) == os.path.realpath(b)

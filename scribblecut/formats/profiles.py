"""Colours as a viewer shows them, where a file has an ICC profile."""

import io
from functools import lru_cache

from PIL import Image, ImageCms


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The transform, or None for sRGB itself or a profile that viewers would ignore too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith(
            ("sRGB IEC61966", "sRGB built-in")
        ):
            return None
        shown = "RGBA" if mode == "RGBA" else "RGB"
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, shown)
    except (OSError, ImageCms.PyCMSError):
        return None


def in_srgb(picture: Image.Image) -> Image.Image:
    profile = picture.info.get("icc_profile")
    if isinstance(profile, bytes) and picture.mode in ("RGB", "RGBA", "CMYK"):
        transform = _to_srgb(profile, picture.mode)
        return transform.apply(picture) if transform else picture
    return picture

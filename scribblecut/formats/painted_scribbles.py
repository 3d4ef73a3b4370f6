"""Strokes painted in colours on a transparent, black or white layer, as label ids.

A brush with soft edges leaves hundreds of shades between its ink and the sheet. They are told
from inks by where they lie: across a stroke, contrast with the sheet peaks at the ink.
"""

from functools import cached_property

import cv2
import numpy as np

from scribblecut.core import limits
from scribblecut.core.shapes import check_label_count
from scribblecut.errors import InvalidPromptError
from scribblecut.formats.arrays import Pixels
from scribblecut.formats.palette import Colour, colour_id

_SAME = 24  # Colours this close, in 8-bit levels, look like one.
_FAINT = 32  # Less contrast than this is the tail of a soft brush, never its ink.
_MIN_SHEET = 0.25  # The share of an opaque layer that must be bare.
_MAX_SHADES = 2**17  # More than any mix of inks leaves.
_RIPPLE = 8  # The dips in contrast that resampling leaves near an edge are shallower.

_SQUARE = np.ones((3, 3), np.uint8)
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


class Layer:
    """The painted pixels of an RGBA picture, grouped by shade.

    Attributes:
        painted: H x W, true where a pixel differs from the sheet.
        shades: The distinct RGBA values of those pixels.
        shade_of: For each painted pixel, its row in `shades`.
        offsets: For each shade, its difference from the sheet, with alpha multiplied in.
    """

    def __init__(self, rgba: Pixels, sheet: int | None = None) -> None:
        """`sheet` is the grey of an opaque layer, where it is known."""
        packed = rgba.view("<u4")[..., 0]
        self.painted = rgba[..., 3] > 0
        if sheet is None:
            sheet = _find_sheet(packed, packed.size - int(np.count_nonzero(self.painted)))
        if sheet is not None:
            self.painted &= packed != _packed_grey(sheet)
        values = packed[self.painted]
        distinct = np.unique(values)
        if len(distinct) > _MAX_SHADES:
            raise _not_strokes(f"it has {len(distinct):,} colours")
        self.shade_of = np.searchsorted(distinct, values)
        self.shades = distinct.view(np.uint8).reshape(-1, 4)
        self.offsets = self.shades.astype(np.float32)
        self.offsets[:, :3] = (self.offsets[:, :3] - (sheet or 0)) * (self.offsets[:, 3:] / 255)
        if sheet is not None:
            self.offsets[:, 3] = 0

    def spread(self, of_shade: Pixels, bare: int = 0) -> Pixels:
        """Draw a value for each shade as an H x W picture."""
        picture = np.full(self.painted.shape, bare, of_shade.dtype)
        picture[self.painted] = of_shade[self.shade_of]
        return picture

    def count(self, where: Pixels) -> Pixels:
        """For each shade, how many of its pixels lie in an H x W mask."""
        return np.bincount(self.shade_of[where[self.painted]], minlength=len(self.shades))

    @cached_property
    def contrast(self) -> Pixels:
        """H x W: each pixel's distance from the sheet."""
        return self.spread(np.linalg.norm(self.offsets, axis=1))

    def colour(self, shade: int) -> Colour:
        r, g, b = self.shades[shade, :3].tolist()
        return r, g, b

    @property
    def is_blank(self) -> bool:
        return len(self.shades) == 0

    @cached_property
    def is_soft(self) -> bool:
        """Whether several shades occur only on slopes, as they do along a smoothed edge."""
        contrast = self.contrast
        if contrast.max() <= 2 * limits.MAX_LABELS:  # Small ids, shown as greys.
            return len(self.shades) > limits.MAX_LABELS
        slope = (cv2.erode(contrast, _SQUARE) < contrast) & (
            contrast < cv2.dilate(contrast, _SQUARE)
        )
        return bool(np.count_nonzero(self.count(slope) > 0.8 * self.count(self.painted)) >= 3)


def check_not_grainy(layer: Layer, soft: bool) -> None:
    """Refuse a photograph by its grain: single pixels of less contrast than all around them."""
    contrast = layer.contrast
    strong = contrast >= _FAINT
    depth = cv2.erode(contrast, _RING) - contrast
    dips = (depth > _RIPPLE) | ((depth > 0) & _broad(strong)) if soft else depth > 0
    area = np.count_nonzero(strong)
    # Soft strokes leave such dips where they almost meet. Hard ones leave next to none.
    allowed = 20 + (0.005 * area if soft else 0.1 * area**0.5)
    if np.count_nonzero(strong & dips) > allowed:
        raise _not_strokes("its painted parts are grainy")


def read_layer(layer: Layer) -> tuple[Pixels, int]:
    """Return a layer's H x W ids, and the value among them that means no mark."""
    check_not_grainy(layer, layer.is_soft)
    if layer.is_soft:
        return _read_soft(layer)
    ids = _ink_ids(layer, list(range(len(layer.shades))))
    blank = _unused(ids)
    return layer.spread(np.array(ids, np.uint8), blank), blank


def _read_soft(layer: Layer) -> tuple[Pixels, int]:
    contrast = layer.contrast
    strong = contrast >= _FAINT
    _check_not_ringing(layer, strong)
    crest = strong & (contrast == cv2.dilate(contrast, np.ones((5, 5), np.uint8)))
    inks = _find_inks(layer, crest)
    ids = _ink_ids(layer, inks)
    blank = _unused(ids)
    result = np.full(contrast.shape, blank, np.uint8)
    owner, cover = _match(layer.offsets, layer.offsets[inks])
    inside = layer.count(_broad(strong))
    if inside[abs(cover - 1) > 0.15].sum() > 200 + 0.3 * inside.sum():
        raise _not_strokes("its broad parts are shaded, not flat")
    owners, covered = layer.spread(owner, -1), layer.spread(cover >= 0.5)
    for number, label in enumerate(ids):
        # The edge of a strong ink passes through the colour of a weaker one, but has no crest.
        own = owners == number
        count, parts = cv2.connectedComponents((own & (covered | crest)).view(np.uint8))
        crested = np.zeros(count, bool)
        crested[parts[own & crest]] = True
        result[crested[parts]] = label
    return result, blank


def _check_not_ringing(layer: Layer, strong: Pixels) -> None:
    """Refuse what was once a JPEG, by the specks of false colour around its strokes."""
    near = cv2.dilate(strong.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
    specks = ~near & (layer.contrast > cv2.dilate(layer.contrast, _RING))
    if np.count_nonzero(specks) > 20 + 0.002 * np.count_nonzero(strong):
        raise _not_strokes("specks surround its strokes, as after JPEG compression")


def _find_inks(layer: Layer, crest: Pixels) -> list[int]:
    """The shades that were on the brush: those of flat areas first, then those of thin lines."""
    flat = layer.count(crest & (layer.contrast == cv2.erode(layer.contrast, _SQUARE)))
    contrast = np.linalg.norm(layer.offsets, axis=1)
    left = np.flatnonzero(layer.count(crest))
    left = left[np.lexsort((-contrast[left], -flat[left]))]
    inks: list[int] = []
    while left.size:
        if len(inks) == limits.MAX_LABELS:
            raise _not_strokes(f"it has more than {limits.MAX_LABELS} colours")
        inks.append(int(left[0]))
        offsets, ink = layer.offsets[left], layer.offsets[inks[-1:]]
        same = np.linalg.norm(offsets - ink, axis=1) <= _SAME
        diluted = (_match(offsets, ink)[0] == 0) & (flat[left] == 0)
        left = left[~(same | diluted)]
    return inks


def _match(offsets: Pixels, inks: Pixels) -> tuple[Pixels, Pixels]:
    """For each shade: the nearest ink of which it is a dilution, or -1, and how strong a one."""
    owner = np.full(len(offsets), -1, np.int8)
    cover = np.zeros(len(offsets), np.float32)
    nearest = np.full(len(offsets), np.inf, np.float32)
    for number, ink in enumerate(inks):
        strength = (offsets * ink).sum(axis=1) / (ink * ink).sum()
        astray = np.linalg.norm(offsets - strength[:, None] * ink, axis=1)
        distance = np.linalg.norm(offsets - ink, axis=1)
        # Resampling overshoots a little, so a shade may be stronger than its ink.
        better = (astray <= _SAME) & (strength <= 1.3) & (distance < nearest)
        owner[better], cover[better], nearest[better] = number, strength[better], distance[better]
    return owner, cover


def _ink_ids(layer: Layer, inks: list[int]) -> list[int]:
    """The label of each ink. Two that look different must not share one."""
    first: dict[int, Colour] = {}
    colours = [layer.colour(ink) for ink in inks]
    ids = [colour_id(colour) for colour in colours]
    check_label_count(len(set(ids)))
    for label, colour in zip(ids, colours, strict=True):
        other = first.setdefault(label, colour)
        if max(abs(a - b) for a, b in zip(colour, other, strict=True)) > _SAME:
            raise InvalidPromptError(
                f"scribbles: the colours #{bytes(other).hex()} and #{bytes(colour).hex()} both "
                f"stand for label {label}; make them the same, or more different. If the file is a "
                "photograph or was once a JPEG, export the strokes alone as PNG"
            )
    return ids


def _broad(mask: Pixels) -> Pixels:
    """The part of a mask that is too far from its edge for a brush's softness to reach."""
    return cv2.erode(mask.view(np.uint8), np.ones((15, 15), np.uint8)) > 0


def _unused(ids: list[int]) -> int:
    return min(set(range(256)) - set(ids))


def _packed_grey(value: int) -> int:
    return 0xFF000000 + value * 0x010101


def _find_sheet(packed: Pixels, transparent: int) -> int | None:
    """The grey of the sheet, or None for a transparent one: whichever shows the most."""
    bare: dict[int | None, int] = {None: transparent}
    bare |= {grey: int(np.count_nonzero(packed == _packed_grey(grey))) for grey in (0, 255)}
    sheet = max(bare, key=bare.__getitem__)
    if sheet is not None and bare[sheet] >= _MIN_SHEET * packed.size:
        return sheet
    if not transparent:
        raise _not_strokes("it has no transparent, black or white background")
    return None


def _not_strokes(reason: str) -> InvalidPromptError:
    return InvalidPromptError(
        f"scribbles: the file looks like a photograph, not strokes alone: {reason}. Paint with a "
        "plain brush on a transparent, black or white layer, and export only that layer as PNG"
    )

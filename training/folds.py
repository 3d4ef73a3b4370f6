"""Which cases a fit may see."""

import re
import zlib

from training.cases import Case

SETS = ("graz", "gulshan", "voc")
HELD_OUT = ("nothing", "fold-0", "fold-1", *SETS)


def is_held_out(case: Case, held_out: str) -> bool:
    """Cases of one image share a fold: Graz has several to an image, and two sets draw on VOC."""
    name = re.search(r"image_\d+|\d{4}_\d{6}", case.folder.name)
    fold = zlib.adler32((name[0] if name else case.folder.name).encode()) % 2
    return held_out in (f"fold-{fold}", case.folder.parent.name)

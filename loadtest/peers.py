"""Other people's segmenters, each at the best settings that we found for it."""

import warnings

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import segmentation

from loadtest.scores import Labels


def random_walker(image: NDArray[np.uint8], scribbles: NDArray[np.uint8]) -> Labels:
    """scikit-image's, with its direct solver. It renumbers labels, so the ids are put back."""
    ids = np.union1d(scribbles, [0])
    with warnings.catch_warnings(action="ignore"):
        numbers = segmentation.random_walker(
            image, np.searchsorted(ids, scribbles), beta=1000, mode="bf", channel_axis=-1
        )
    return ids[numbers]


def watershed(image: NDArray[np.uint8], scribbles: NDArray[np.uint8]) -> Labels:
    """OpenCV's. Its one-pixel ridges take a neighbour's label."""
    ridged = cv2.watershed(image, scribbles.astype(np.int32)).clip(0).astype(np.uint8)
    return np.where(ridged, ridged, cv2.dilate(ridged, None))


def grabcut(
    image: NDArray[np.uint8],
    scribbles: NDArray[np.uint8] | None = None,
    box: tuple[int, int, int, int] | None = None,
    last: Labels | None = None,
) -> Labels:
    """OpenCV's, for 5 iterations; 1 is the background and 2 the object.

    Unmarked pixels start as probable background, or in a box as probable object. From `last`
    labels they start as those, and it takes 2 iterations, as in an editor.
    """
    mask = np.full(image.shape[:2], cv2.GC_BGD if box else cv2.GC_PR_BGD, np.uint8)
    if box:
        mask[box[1] : box[3], box[0] : box[2]] = cv2.GC_PR_FGD
        if mask.all():  # It needs some background, so a box of the whole image gives up its rim.
            mask[[0, -1]] = mask[:, [0, -1]] = cv2.GC_PR_BGD
    if last is not None:
        mask[last == 2] = cv2.GC_PR_FGD
    if scribbles is not None:
        mask[scribbles == 1], mask[scribbles == 2] = cv2.GC_BGD, cv2.GC_FGD
    cv2.setRNGSeed(0)
    cv2.grabCut(image, mask, None, None, None, 5 if last is None else 2, cv2.GC_INIT_WITH_MASK)
    return (mask & 1) + 1

"""Other people's segmenters, each at the best settings that we found for it."""

import warnings

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage import segmentation

from loadtest.cases import Labels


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

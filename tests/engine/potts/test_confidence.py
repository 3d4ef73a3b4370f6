"""Soft labels and confidence."""

import numpy as np
import pytest

import scribblecut
from scribblecut import Stroke

relaxed = pytest.mark.parametrize("method", ["lellmann", "chambolle"])


def scene():
    """Red, blue and, unmarked within the red, a green that neither label has seen."""
    image = np.zeros((90, 150, 3), np.uint8)
    image[:, :90], image[:, 90:], image[30:60, 55:85] = (200, 40, 40), (40, 40, 200), (40, 200, 40)
    return image, [Stroke(9, [(25, 10), (25, 80)]), Stroke(4, [(120, 10), (120, 80)])]


@relaxed
@pytest.mark.parametrize("box", [None, (100, 20, 140, 70)])
def test_soft_labels_are_shares_in_the_order_of_the_ids(method, box):
    image, strokes = scene()
    result = scribblecut.segment(image, strokes=strokes, box=box, method=method, soft_labels=True)
    shares = result.soft_labels
    assert (shares.shape, shares.dtype) == ((90, 150, len(result.label_ids)), np.float32)
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(2), 1, atol=1e-4)
    np.testing.assert_array_equal(np.take(result.label_ids, shares.argmax(2)), result.labels)
    assert result.confidence is None


@relaxed
def test_confidence_is_lowest_where_no_stroke_has_shown_the_colour(method):
    image, strokes = scene()
    result = scribblecut.segment(image, strokes=strokes, method=method, confidence=True)
    sure = result.confidence
    assert 0 <= sure.min() <= sure.max() == sure[40, 25] == 1
    assert sure[35:55, 60:80].max() < 0.7 < 0.9 < min(sure[:, :45].min(), sure[:, 100:].min())
    assert result.soft_labels is None

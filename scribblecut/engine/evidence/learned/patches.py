"""DINOv2's opinion: how much each patch is like a label's, directly and by walks among patches."""

from typing import Any

import numpy as np

from scribblecut.engine.evidence.auto.planes import Floats
from scribblecut.engine.evidence.learned.embedding import Embedding
from scribblecut.engine.kernels.language import Array

_MOST_EXAMPLES = 128  # patches of each side that a classifier is fitted on
_RIDGE = 0.3


def on_host(array: Array) -> Floats:
    return np.asarray(array.get() if hasattr(array, "get") else array, np.float32)


def _classified(xp: Any, embedding: Embedding, weights: Floats) -> Floats:
    """Ridge regression from the marked patches' descriptions to 1 for the label, and -1."""
    sides = [np.flatnonzero(plane) for plane in weights]
    examples = np.unique(np.concatenate([p[:: -(-len(p) // _MOST_EXAMPLES)] for p in sides]))
    own, other = weights[:, examples]
    likeness = on_host(embedding.likeness[xp.asarray(examples)])
    between = likeness[:, examples] + _RIDGE * np.eye(len(examples), dtype=np.float32)
    return np.asarray(
        np.linalg.solve(between, (own - other) / (own + other)) @ likeness, np.float32
    )


def patch_odds(xp: Any, embedding: Embedding, own: Floats, other: Floats) -> Floats:
    """The label's log odds on each patch, from how much of each it and the others have marked."""
    weights = np.array([own.ravel(), other.ravel()], np.float32)
    marked = weights / np.maximum(weights.sum(0), 0.1)
    reached = np.log(on_host(embedding.walks @ xp.asarray(marked.T)).clip(1e-9))
    short, long = reached[..., 0] - reached[..., 1]
    odds = 0.5 * short + long + 2 * _classified(xp, embedding, weights)
    return np.asarray(odds.reshape(embedding.shape), np.float32)

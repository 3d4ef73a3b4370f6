"""Cues from DINOv2: how much each patch is like a label's, directly and by walks among patches."""

from typing import Any

import numpy as np

from scribblecut.engine.evidence.auto.cues import behind_the_best_other
from scribblecut.engine.evidence.auto.scene import Floats
from scribblecut.engine.evidence.learned.embedding import Embedding
from scribblecut.engine.kernels.language import Array

FROM_SEEDS = 11
FROM_ESTIMATE = 4
_MOST_EXAMPLES = 256  # patches that a classifier is fitted on
_RIDGE = 0.3


def on_host(array: Array) -> Floats:
    return np.asarray(array.get() if hasattr(array, "get") else array, np.float32)


def _walked(xp: Any, embedding: Embedding, weights: Floats) -> list[Floats]:
    """For each walk, each label's share of what reaches each patch."""
    reached = on_host(embedding.walks @ xp.asarray(weights.T)).transpose(0, 2, 1).clip(1e-9)
    return list(reached / reached.sum(1, keepdims=True))


def lead(scores: Floats) -> Floats:
    return -behind_the_best_other(-scores)


def _classified(xp: Any, embedding: Embedding, weights: Floats) -> Floats:
    """Ridge regression from the marked patches' descriptions to their labels."""
    most = _MOST_EXAMPLES // len(weights) + 1
    own = [np.flatnonzero(plane) for plane in weights]
    examples = np.unique(np.concatenate([p[:: -(-len(p) // most) or 1] for p in own]))
    wanted = weights[:, examples] / weights[:, examples].sum(0) - 1 / len(weights)
    likeness = on_host(embedding.likeness[xp.asarray(examples)])
    between = likeness[:, examples] + _RIDGE * np.eye(len(examples), dtype=np.float32)
    return np.asarray(np.linalg.solve(between, wanted.T).T @ likeness, np.float32)


def seed_cues(xp: Any, embedding: Embedding, weights: Floats) -> tuple[Floats, Floats]:
    """Labels x `FROM_SEEDS` x patches, and each label's probability by a fixed rule."""
    nearest = np.array(
        [
            on_host(embedding.likeness[xp.asarray(np.flatnonzero(w >= 0.2 * w.max()))].max(0))
            for w in weights
        ]
    )
    marked = np.asarray(weights / np.maximum(weights.sum(0), 0.1), np.float32)
    even = marked / marked.sum(1, keepdims=True).clip(1e-6)
    shares = [*_walked(xp, embedding, marked), *_walked(xp, embedding, even)]
    classified = lead(_classified(xp, embedding, weights))
    mean = on_host(xp.asarray(even) @ embedding.likeness)
    planes = [
        *(3 * nearest - 2, 5 * lead(nearest), 3 * mean - 1, 4 * lead(mean), 2 * classified),
        *(0.4 * lead(np.log(share + 1e-3)) for share in shares),
        2 * shares[0] - 1,
        np.broadcast_to(4 * on_host(embedding.typical) - 1, weights.shape),
    ]
    odds = np.sqrt(shares[0]) * shares[1] * np.exp(classified) + 1e-20
    return np.stack(planes, 1, dtype=np.float32), odds / odds.sum(0)


def estimate_cues(xp: Any, embedding: Embedding, shares: Floats) -> Floats:
    """Labels x `FROM_ESTIMATE` x patches: what the patches like each one have been given."""
    sure = shares**3 + np.float32(1e-6)
    mean = on_host(xp.asarray(sure / sure.sum(1, keepdims=True)) @ embedding.likeness)
    walked = [0.5 * lead(np.log(share + 1e-2)) for share in _walked(xp, embedding, sure)]
    return np.stack([3 * mean - 1, 4 * lead(mean), *walked], 1, dtype=np.float32)

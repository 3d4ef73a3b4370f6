"""The cases' embeddings, kept in build/ at half precision, since each takes seconds."""

import hashlib
from functools import lru_cache
from pathlib import Path

import numpy as np

from scribblecut.engine.evidence.learned.embedding import Embedding, relate_patches, run_encoders
from scribblecut.engine.evidence.learned.runtime import Runtime, load_runtime
from training.cases import Case

FOLDER = Path(__file__).parents[1] / "build/embeddings"
_PARTS = ("fine", "middle", "coarse", "patches", "whole")


def stored_embedding(runtime: Runtime, image: np.ndarray) -> Embedding:
    path = FOLDER / f"{hashlib.sha256(image).hexdigest()[:24]}.npz"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        parts = (np.asarray(part, np.float16) for part in run_encoders(runtime, image))
        np.savez(path, allow_pickle=False, **dict(zip(_PARTS, parts, strict=True)))
    with np.load(path) as stored:
        return relate_patches(np, [np.asarray(stored[part], np.float32) for part in _PARTS])


@lru_cache(250)
def embedding_of(case: Case) -> Embedding:
    return stored_embedding(load_runtime("cpu"), case.image)

"""The fitted numbers of `auto` and `learned`, which `python -m training` writes."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scribblecut.engine.evidence.auto.network import Network
from scribblecut.engine.kernels.backends import Backend

Layers = Mapping[str, tuple[NDArray[Any], ...]]

FILE = Path(__file__).with_name("weights.npz")


def write_weights(path: Path, networks: Mapping[str, Layers]) -> None:
    arrays: dict[str, Any] = {
        f"{network}.{layer}.{part}": array
        for network, layers in networks.items()
        for layer, pair in layers.items()
        for part, array in zip(("filters", "biases"), pair, strict=True)
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **arrays)


def read_layers(path: Path, network: str) -> Layers:
    with np.load(path) as arrays:
        names = {key.split(".")[1] for key in arrays if key.startswith(f"{network}.")}
        return {
            name: (arrays[f"{network}.{name}.filters"], arrays[f"{network}.{name}.biases"])
            for name in sorted(names)
        }


@cache
def _load(backend: Backend, network: str, path: Path) -> Network:
    return Network(backend, read_layers(path, network))


def load_network(backend: Backend, network: str) -> Network:
    """The network called `image`, `label` or `learned`, loaded once for each back end."""
    return _load(backend, network, FILE)  # type: ignore[arg-type]

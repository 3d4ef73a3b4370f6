"""Fit the networks of `auto` and `learned`, on one thread and from a seed. It needs PyTorch."""

import argparse
import os
from pathlib import Path

# Examples come in many shapes, and oneDNN would otherwise build its kernels again for each.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "30000")
os.environ.setdefault("LRU_CACHE_CAPACITY", "30000")

import cv2
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from scribblecut.engine.evidence.auto import weights
from scribblecut.engine.evidence.auto.cues import CUES
from scribblecut.engine.evidence.auto.network import Network
from scribblecut.engine.evidence.learned import model_cues
from scribblecut.engine.kernels.backends import load_backend
from training.cases import load_cases
from training.folds import HELD_OUT, SETS, is_held_out
from training.learned import learned_loss
from training.losses import image_loss, label_loss
from training.networks import UNet, fit

_NETWORKS = ("image", "label", "learned")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument("--hold-out", choices=HELD_OUT, default="nothing")
    parser.add_argument("--output", type=Path, default=weights.FILE)
    parser.add_argument("--steps-per-case", type=float, default=15, help="of the label network")
    parser.add_argument("--only", nargs="+", choices=_NETWORKS, default=_NETWORKS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    rng = np.random.default_rng(options.seed)
    cases = [case for name in SETS for case in load_cases(options.data / name)]
    cases = [case for case in cases if not is_held_out(case, options.hold_out)]
    print(f"fitting on {len(cases)} cases", flush=True)
    steps = round(options.steps_per_case * len(cases))

    fitted = {
        name: weights.read_layers(options.output, name)
        for name in _NETWORKS
        if options.output.exists()
    }
    if "image" in options.only:
        image = UNet(3, (8, 24, 40, 48), top_side=3, heads=2)
        fit(image, image_loss(image, cases, rng), steps // 3, batch=4)
        fitted = {"image": image.layers()}  # The others read its output, so they would be stale.
        weights.write_weights(options.output, fitted)
    describe = Network(load_backend("cpu"), fitted["image"])
    for name, cues, loss, share in (
        ("label", CUES, label_loss, 1),
        ("learned", model_cues.CUES, learned_loss, 4),
    ):
        if name in options.only:
            torch.manual_seed(options.seed)
            network, rng = (
                UNet(cues, (16, 24, 40, 48), top_side=1, heads=1),
                np.random.default_rng(options.seed),
            )
            fit(network, loss(network, describe, cases, rng), steps // share, batch=4)
            fitted[name] = network.layers()
            weights.write_weights(options.output, fitted)


if __name__ == "__main__":
    main()

"""Fit the default method's network, and write its graph into the package.

Run it again with the same arguments to go on from its checkpoint.
"""

import argparse
from pathlib import Path

import cv2
import torch

from scribblecut.engine.evidence.auto.network import GRAPH
from training.export import WEIGHTS, load_weights, save_weights, write_graph
from training.fit import Plan, fit
from training.network import Network
from training.scenes import load_scenes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder of sets, as training/scenes.py reads")
    add("--start", type=Path, help="weights to start from, in place of ImageNet's")
    add("--checkpoint", type=Path, default=Path("build/checkpoint.pt"))
    add("--weights", type=Path, default=WEIGHTS, help="where the fitted weights go")
    add("--graph", type=Path, default=GRAPH, help="where their graph goes")
    add("--threads", type=int, default=1)
    for name, default in vars(Plan()).items():
        add(f"--{name.replace('_', '-')}", type=type(default), default=default)
    options = parser.parse_args()
    plan = Plan(**{name: getattr(options, name) for name in vars(Plan())})

    cv2.setNumThreads(1)
    torch.set_num_threads(options.threads)
    torch.manual_seed(plan.seed)
    start = load_weights(options.start) if options.start else Network(pretrained=True)
    options.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    sets = load_scenes(options.data)
    save_weights(fit(sets, plan, options.checkpoint, start), options.weights)
    write_graph(load_weights(options.weights), options.graph)


if __name__ == "__main__":
    main()

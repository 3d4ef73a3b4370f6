"""Runs the network's graph, which `python -m training` writes."""

import threading
from pathlib import Path

import cv2
import numpy as np

from scribblecut.engine.evidence.auto.planes import Floats

GRAPH = Path(__file__).with_name("network.onnx")

_LOADED = threading.local()


def run_network(colours: Floats, prompts: Floats) -> Floats:
    """The log odds that each pixel is the object's."""
    # A network holds its layers' planes, so each thread has its own, and one for each size.
    networks, side = vars(_LOADED), str(colours.shape[1])
    if side not in networks:
        networks[side] = cv2.dnn.readNetFromONNX(np.fromfile(GRAPH, np.uint8))
    network = networks[side]
    network.setInput(colours[None], "colours")
    network.setInput(prompts[None], "prompts")
    return np.array(network.forward()[0, 0], np.float32)

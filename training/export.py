"""From fitted weights to the graph that the package ships."""

from pathlib import Path

import onnx
import torch
from torch import Tensor

from scribblecut.engine.evidence.auto.planes import PROMPTS, SIDES
from training.network import Network

WEIGHTS = Path(__file__).with_name("weights.pt")  # those of the shipped graph, to fit on from


class _Answer(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, colours: Tensor, prompts: Tensor) -> Tensor:
        return self.network(colours, prompts)[0]


def save_weights(network: Network, path: Path) -> None:
    """Filters are kept in 16 bits, which halves the file and changes next to nothing."""
    state = network.state_dict().items()
    torch.save({name: part.half() if part.ndim > 1 else part for name, part in state}, path)


def load_weights(path: Path) -> Network:
    network = Network()
    network.load_state_dict(torch.load(path))
    network.eval()
    return network


def write_graph(network: Network, path: Path) -> None:
    """The graph takes a square whose side is any multiple of 32."""
    side, unit = max(SIDES), torch.export.Dim("unit", min=2, max=32)
    program = torch.onnx.export(
        _Answer(network).eval(),
        (torch.zeros(1, 3, side, side), torch.zeros(1, len(PROMPTS), side // 2, side // 2)),
        input_names=["colours", "prompts"],
        dynamic_shapes=[dict.fromkeys((2, 3), times * unit) for times in (32, 16)],
        verbose=False,
    )
    model = program.model_proto
    # The exporter's notes hold the paths of the machine that it ran on.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    onnx.save(model, path)

"""Writes the networks for ONNX Runtime, into the folder that its one argument names.

It is a process of its own, so that no solver's process holds PyTorch.
"""

import sys
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from scribblecut.engine.evidence.learned.models import load_networks
from scribblecut.engine.evidence.learned.runtime import SAM_SHAPE
from scribblecut.errors import ScribblecutError


def export(folder: Path) -> None:
    networks, pixels = load_networks(), torch.zeros(1, 3, *SAM_SHAPE)
    features = dict(zip(("fine", "middle", "coarse"), networks["encoder"](pixels), strict=True))
    prompts = {"points": torch.zeros(3, 2), "kinds": torch.ones(3, dtype=torch.int64)}
    graphs = {
        "encoder": ({"pixels": pixels}, {}),
        "decoder": (features | prompts, {name: {0: "count"} for name in prompts}),
        "describer": (
            {"pixels": torch.zeros(1, 3, 336, 448)},
            {"pixels": {2: "down", 3: "across"}},
        ),
    }
    for name, (inputs, free_axes) in graphs.items():
        exact = folder / "exact.onnx"
        torch.onnx.export(
            *(networks[name], tuple(inputs.values()), exact),
            input_names=list(inputs),
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,
        )
        # Weights of 7 bits cannot overflow on a processor that has AVX2 but no VNNI.
        quantize_dynamic(
            *(exact, folder / f"{name}.onnx"),
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
        exact.unlink()


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]))
    except ScribblecutError as error:
        sys.exit(str(error))

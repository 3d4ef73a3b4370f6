"""The method with pretrained evidence."""

from dataclasses import dataclass

from scribblecut.core.methods.auto import AutoParameters
from scribblecut.core.methods.base import Method, parameter


@dataclass(frozen=True)
class LearnedParameters(AutoParameters):
    auto_while_encoding: bool = parameter(
        False, 0, 1, "In a session, answer at once with auto until the image has been encoded."
    )


LEARNED = Method(
    parameters=LearnedParameters,
    solver="evidence.learned",
    runs_on_gpu=True,
    bytes_per_pixel=24,
    corrects=True,
    packages=("torch", "transformers", "onnx", "onnxruntime"),
    install="scribblecut[learned]",
    setting="learned",
    stand_in="auto",
)

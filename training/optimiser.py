"""How the weights are stepped, and which are left as they are."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor, nn

from training.network import Network


class _FixedFilters(torch.autograd.Function):
    """A depthwise convolution whose gradient is a convolution too. PyTorch's own way to that
    gradient is twenty times slower on a CPU."""

    @staticmethod
    def forward(context: Any, layer: nn.Conv2d, planes: Tensor) -> Tensor:
        context.layer, context.shape = layer, planes.shape
        return nn.Conv2d.forward(layer, planes)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        layer = context.layer
        if (step := layer.stride[0]) > 1:
            spread = gradient.new_zeros(context.shape).to(memory_format=torch.channels_last)
            spread[..., ::step, ::step] = gradient
            gradient = spread
        filters = layer.weight.flip(2, 3).to(gradient.dtype)
        return None, F.conv2d(gradient, filters, padding=layer.padding, groups=layer.groups)


def fix_depthwise_filters(network: Network) -> None:
    """Keep ImageNet's. On a CPU, their gradients would be half of a step."""
    for layer in network.backbone.modules():
        if getattr(layer, "groups", 1) > 1:
            layer.requires_grad_(False).forward = partial(_FixedFilters.apply, layer)


class FullPrecision(torch.overrides.TorchFunctionMode):
    """Keeps PyTorch's Muon from bfloat16, which is most of a step on a processor without it."""

    def __torch_function__(self, call: Any, _: Any, given: Any = (), named: Any = None) -> Any:
        if named and named.get("dtype") is torch.bfloat16:
            named = named | {"dtype": torch.float32}
        return call(*given, **named or {})


class Optimiser:
    """Muon for the filters, since it needs fewer steps, and AdamW for the rest."""

    def __init__(self, network: Network, rate: float, backbone_rate: float) -> None:
        self._filters: dict[Tensor, Tensor] = {}  # Muon takes only matrices, so it is given views.
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                if is_filter := weight.ndim > 1 and min(weight.shape[:2]) >= 16:
                    self._filters[weight] = self._matrix(weight.detach())
                group = groups.setdefault((is_filter, name.startswith("backbone")), [])
                group.append(self._filters.get(weight, weight))
        filters, others = (
            [
                {"params": groups[kind, True], "peak": backbone_rate * (1 if kind else 3)},
                {"params": groups[kind, False], "peak": rate * (1 if kind else 2)},
            ]
            for kind in (True, False)
        )
        self.parts = [
            torch.optim.Muon(filters, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0, fused=True),
        ]

    @staticmethod
    def _matrix(weight: Tensor) -> Tensor:
        return weight.permute(0, 2, 3, 1).flatten(1) if weight.ndim == 4 else weight

    def step(self, pace: float) -> None:
        for weight, matrix in self._filters.items():
            matrix.grad = self._matrix(weight.grad)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = pace * group["peak"]
            part.step()

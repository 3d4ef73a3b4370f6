"""The engine's U-Net again, in PyTorch, and the loop that fits one."""

from collections.abc import Callable
from time import monotonic

import numpy as np
import torch
from torch.nn import functional

from scribblecut.engine.evidence.auto.network import LEVELS


class UNet(torch.nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...], top_side: int, heads: int) -> None:
        super().__init__()
        shapes = {"up0": (8, widths[0], 3), "head0": (8, 8, 1), "head1": (8, widths[1], 1)}
        for level, (before, width) in enumerate(zip((inputs, *widths), widths, strict=False)):
            shapes[f"down{level}a"] = (width, before, 3 if level else top_side)
            shapes[f"down{level}b"] = (width, width, 3 if level else top_side)
            if level:
                shapes[f"up{level}"] = (before, width, 3)
        if heads == 1:
            del shapes["head1"]
        self.shapes = {name: (n, side, side, m) for name, (n, m, side) in shapes.items()}
        # As matrices, for Muon. Viewed as filters they have their channels last.
        self.weights = torch.nn.ParameterDict()
        self.biases = torch.nn.ParameterDict()
        for name, (outputs, *rest) in self.shapes.items():
            gain = 0.3 if name.startswith("head") else 1.2
            self.weights[name] = torch.randn(outputs, np.prod(rest)) * gain / np.prod(rest) ** 0.5
            self.biases[name] = torch.zeros(outputs)

    def filters(self, name: str) -> torch.Tensor:
        return self.weights[name].view(self.shapes[name]).permute(0, 3, 1, 2)

    def _layer(self, name: str, planes: torch.Tensor) -> torch.Tensor:
        filters = self.filters(name)
        planes = functional.conv2d(planes, filters, self.biases[name], padding="same")
        return planes if name.startswith("head") else planes.relu_()

    def forward(self, planes: torch.Tensor) -> list[torch.Tensor]:
        skips = []
        for level in range(LEVELS):
            planes = functional.avg_pool2d(planes, 2) if level else planes
            planes = self._layer(f"down{level}b", self._layer(f"down{level}a", planes))
            skips.append(planes)
        for level in range(LEVELS - 1, 0, -1):
            coarse = self._layer(f"up{level}", skips[level])
            skips[level - 1] = skips[level - 1] + functional.interpolate(coarse, scale_factor=2)
        skips[0] = self._layer("up0", skips[0])
        return [self._layer(f"head{k}", skips[k]) for k in range(2) if f"head{k}" in self.shapes]

    def layers(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """As the engine's `Network` takes them."""
        return {
            name: tuple(t.detach().numpy().astype(np.float16) for t in (self.filters(name), bias))
            for name, bias in self.biases.items()
        }


def as_batch(planes: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(planes).contiguous(memory_format=torch.channels_last)


def fit(network: UNet, loss: Callable[[], torch.Tensor], steps: int, batch: int) -> None:
    """Each call of `loss` draws a new example."""
    inner = [w for name, w in network.weights.items() if name[:5] not in ("head0", "head1")]
    rest = [p for p in network.parameters() if not any(p is w for w in inner)]
    rates = {
        torch.optim.Muon(inner, momentum=0.9, weight_decay=0.05): 0.008,
        torch.optim.Adam(rest, betas=(0.9, 0.99)): 0.004,
    }
    started, recent = monotonic(), []
    for step in range(steps):
        for _ in range(batch):
            value = loss()
            value.backward()
            recent.append(value.item())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0 * batch)
        for optimiser, rate in rates.items():
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 20, 1 - step / steps)
            optimiser.step()
            optimiser.zero_grad()
        if (step + 1) % max(steps // 10, 1) == 0:
            print(
                f"step {step + 1}: loss {np.mean(recent):.4f}, {monotonic() - started:.0f} s",
                flush=True,
            )
            recent = []

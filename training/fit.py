"""The fit: seeded, and resumable from its checkpoint with the same result."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.examples import Example, new_example, next_example
from training.network import Network
from training.optimiser import Optimiser, fix_depthwise_filters
from training.scenes import Scene

# The sides of the squares of successive steps, before and after `Plan.small_steps`.
_EARLY, _LATE = (128, 96, 128), (192, 128, 192, 192, 96, 192)
_WAITING = 8  # batches of answered examples, from which the corrections are drawn
_CORRECTIONS = 0.4  # of a batch
_AVERAGE_EVERY = 10  # steps
_SAVE_EVERY = 100  # steps


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        small_steps: The first steps are on smaller squares, which take half the time.
        cooling_steps: The rate falls to 0 over the last. Until then a fit can be lengthened.
        backbone_rate: At ten times this, the backbone forgets ImageNet within minutes.
        workers: Processes that make examples, for a GPU.
    """

    steps: int = 11_000
    small_steps: int = 5_500
    cooling_steps: int = 6_000
    batch: int = 32
    rate: float = 1.5e-3
    backbone_rate: float = 1.5e-4
    seed: int = 0
    device: str = "cpu"
    workers: int = 0

    def side(self, step: int) -> int:
        sides = _EARLY if step < self.small_steps else _LATE
        return sides[step % len(sides)]

    def pace(self, step: int) -> float:
        return min(1, (step + 1) / 100, (self.steps - step) / self.cooling_steps)


@dataclass(frozen=True)
class _NewExamples:
    """Those of each step depend on the seed and the step alone."""

    sets: dict[str, list[Scene]]
    plan: Plan

    def __getitem__(self, step: int) -> list[Example]:
        rng, plan = np.random.default_rng([self.plan.seed, step]), self.plan
        count = plan.batch - round(_CORRECTIONS * plan.batch)
        return [new_example(self.sets, plan.side(step), rng) for _ in range(count)]


def loss_of(logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the mean overlap. Its focal part puts the weight on the outline and on the
    errors, and its plain part keeps the odds honest."""
    chance, pixels = logits.sigmoid(), (1, 2, 3)
    surprise = F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    focus = (chance - truth).detach() ** 2
    focal = (focus * surprise).sum(pixels) / (focus.sum(pixels) + 1)
    both = (chance * truth).sum(pixels)
    overlap = both / ((chance + truth).sum(pixels) - both + 1)
    return (0.4 * focal + surprise.mean(pixels) + 1 - overlap).mean(), overlap.mean()


def _tensors(batch: list[Example], device: str) -> Iterator[Tensor]:
    colours, prompts, truth = (
        torch.from_numpy(np.stack(planes)).to(device)
        for planes in zip(*(example.planes() for example in batch), strict=True)
    )
    for planes in (colours, prompts / 255):
        yield planes.to(torch.bfloat16, memory_format=torch.channels_last)
    yield truth[:, None] / 255


def fit(sets: dict[str, list[Scene]], plan: Plan, checkpoint: Path, start: Network) -> Network:
    """Go on from the checkpoint, if there is one. Return the average of the last steps' weights."""
    network = start.to(plan.device, memory_format=torch.channels_last).train()
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.9), use_buffers=True)
    if plan.device == "cpu":
        fix_depthwise_filters(network)
    optimiser = Optimiser(network, plan.rate, plan.backbone_rate)
    parts: list[Any] = [network, average, *optimiser.parts]
    first, pools = 0, {side: list[Example]() for side in _LATE}
    if checkpoint.exists():
        first, pools, states = torch.load(checkpoint, plan.device, weights_only=False)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    def judge(colours: Tensor, prompts: Tensor, truth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(plan.device, torch.bfloat16):
            logits, guess = network(colours, prompts)
        loss, overlap = loss_of(logits.float(), truth)
        return loss + 0.3 * loss_of(guess.float(), F.avg_pool2d(truth, 4))[0], overlap, logits > 0

    steps, overlaps, began = range(first, plan.steps), [], time.monotonic()
    new = torch.utils.data.DataLoader(
        _NewExamples(sets, plan), None, sampler=steps, num_workers=plan.workers, collate_fn=list
    )
    for step, batch in zip(steps, new, strict=True):
        rng = np.random.default_rng([plan.seed, step, 1])
        waiting = pools[plan.side(step)]
        while len(batch) < plan.batch:
            full = len(waiting) >= _WAITING * plan.batch
            drawn = waiting.pop(rng.integers(len(waiting))) if full else None
            batch.append(drawn or new_example(sets, plan.side(step), rng))
        loss, overlap, answers = judge(*_tensors(batch, plan.device))
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 3)
        optimiser.step(plan.pace(step))
        if (step + 1) % _AVERAGE_EVERY == 0 or step + 1 == plan.steps:
            average.update_parameters(network)
        answered = answers[:, 0].cpu().contiguous().numpy()
        for k in rng.permutation(plan.batch)[: round(_CORRECTIONS * plan.batch)]:
            waiting.append(next_example(batch[k], answered[k], rng))
        overlaps.append(overlap.item())
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == plan.steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step + 1, pools, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
            minutes, mean = (time.monotonic() - began) / 60, np.mean(overlaps[-_SAVE_EVERY:])
            print(f"step {step + 1}, {minutes:.1f} minutes: overlap {mean:.4f}", flush=True)
    return average.module.cpu().eval()  # type: ignore[return-value]

"""The fit: seeded, and resumable from its checkpoint with the same result."""

import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from training.examples import Example, corrections, new_example
from training.network import Network
from training.optimiser import FullPrecision, Optimiser, fix_depthwise_filters
from training.scenes import Array, Scene

_SIDES = (128, 192, 96, 192, 128, 192, 128)  # of the squares of successive steps
_AVERAGE_EVERY = 10  # steps
_SETTLING = 0.1  # of the steps: the last normalise as in use, by one mean for all sides


@dataclass(frozen=True)
class Plan:
    """
    Attributes:
        cooling_steps: The rate falls to 0 over the last. Until then a fit can be lengthened.
        save_every: Steps between checkpoints.
        backbone_rate: At ten times this, the backbone soon forgets ImageNet.
        bits: Of the sums. 32 is faster on a processor that has no bfloat16.
        workers: Processes that make examples, for a GPU.
    """

    steps: int = 11_700
    cooling_steps: int = 4_000
    save_every: int = 250
    batch: int = 32
    rate: float = 1.5e-3
    backbone_rate: float = 1.5e-4
    seed: int = 0
    device: str = "cpu"
    bits: int = 16
    workers: int = 0

    @property
    def lag(self) -> int:
        """Steps from a batch to its corrections, which the same worker makes at the same side."""
        cycle = math.lcm(len(_SIDES), self.workers or 1)
        return (2 * self.workers // cycle + 1) * cycle

    def pace(self, step: int) -> float:
        return min(1, (step + 1) / 100, (self.steps - step) / self.cooling_steps)


@dataclass(frozen=True)
class _Batches:
    """Half of each is new, and half corrects the network's answers to an earlier one."""

    sets: dict[str, list[Scene]]
    plan: Plan
    made: dict[int, list[Example]] = field(default_factory=dict)

    def __getitem__(self, order: tuple[int, Array | None]) -> list[Tensor]:
        (step, answers), plan = order, self.plan
        rng, batch = np.random.default_rng([plan.seed, step]), []
        if answers is not None:
            batch = corrections(self.made.pop(step - plan.lag), answers, plan.batch // 2, rng)
        while len(batch) < plan.batch:
            batch.append(new_example(self.sets, _SIDES[step % len(_SIDES)], rng))
        self.made[step] = batch
        colours, prompts, truth = (
            torch.from_numpy(np.stack(planes))
            for planes in zip(*(example.planes() for example in batch), strict=True)
        )
        return [colours.bfloat16(), prompts, truth]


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


def _batches(
    sets: dict[str, list[Scene]], plan: Plan, steps: range, answers: dict[int, Array]
) -> Iterator[list[Tensor]]:
    """Colours, prompts and truth. The caller puts its answer to each into `answers`."""
    loader = torch.utils.data.DataLoader(
        _Batches(sets, plan),
        batch_size=None,
        sampler=((step, answers.pop(step - plan.lag, None)) for step in steps),
        num_workers=plan.workers,
        pin_memory=plan.device != "cpu",
        multiprocessing_context="fork" if plan.workers else None,  # They share the scenes.
    )
    for batch in loader:
        colours, prompts, truth = (part.to(plan.device, non_blocking=True) for part in batch)
        dtype = torch.bfloat16 if plan.bits == 16 else torch.float32
        layout = {"dtype": dtype, "memory_format": torch.channels_last}
        yield [colours.to(**layout), (prompts / 255).to(**layout), truth[:, None] / 255]


def fit(sets: dict[str, list[Scene]], plan: Plan, checkpoint: Path, start: Network) -> Network:
    """Go on from the checkpoint, if there is one. Return the average of the last steps' weights."""
    network = start.to(plan.device, memory_format=torch.channels_last)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.95), use_buffers=True)
    if plan.device == "cpu":
        fix_depthwise_filters(network)
    optimiser = Optimiser(network, plan.rate, plan.backbone_rate)
    parts: list[Any] = [network, average, *optimiser.parts]
    done, began = 0, time.monotonic()
    if checkpoint.exists():
        done, states = torch.load(checkpoint, plan.device)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)

    for first in range(done, plan.steps, plan.save_every):
        steps, overlaps = range(first, min(first + plan.save_every, plan.steps)), []
        answers: dict[int, Array] = {}
        batches = _batches(sets, plan, steps, answers)
        for step, (colours, prompts, truth) in zip(steps, batches, strict=True):
            network.train(step < (1 - _SETTLING) * plan.steps)
            with torch.autocast(plan.device, torch.bfloat16, enabled=plan.bits == 16):
                logits, guess = network(colours, prompts)
            answer = 255 * F.avg_pool2d((logits > 0).float(), 2)[:, 0]
            answers[step] = answer.byte().cpu().contiguous().numpy()
            loss, overlap = loss_of(logits.float(), truth)
            network.zero_grad()
            (loss + 0.3 * loss_of(guess.float(), F.avg_pool2d(truth, 4))[0]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 3)
            with nullcontext() if plan.bits == 16 else FullPrecision():
                optimiser.step(plan.pace(step))
            if (step + 1) % _AVERAGE_EVERY == 0 or step + 1 == plan.steps:
                average.update_parameters(network)
            overlaps.append(overlap.detach())
        partial = checkpoint.with_suffix(".partial")
        torch.save((steps.stop, [part.state_dict() for part in parts]), partial)
        partial.replace(checkpoint)
        seconds, mean = time.monotonic() - began, torch.stack(overlaps).mean()
        print(f"step {steps.stop}, {seconds:.0f} s: overlap {mean:.4f}", flush=True)
    fitted: Network = average.module.cpu().eval()
    return fitted

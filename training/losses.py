"""What each network is fitted to, on one random example at a time."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch.nn import functional

from scribblecut.engine.evidence.auto.cell_marks import marks_on_cells
from scribblecut.engine.evidence.auto.cues import add_estimate, add_guess, prompt_cues, seed_costs
from scribblecut.engine.evidence.auto.network import Network
from scribblecut.engine.evidence.auto.scene import Scene, image_network_input, prepare, resized
from scribblecut.engine.kernels.backends import load_backend
from scribblecut.engine.marks import Marks
from scribblecut.engine.terms.colour import intensity_range
from training.cases import Case
from training.composites import composite
from training.networks import UNet, as_batch
from training.prompts import correct, random_prompts
from training.views import View, random_view

Loss = Callable[[], torch.Tensor]
_Example = tuple[Scene, Marks, np.ndarray, torch.Tensor]  # with the truth, and an error to mend
_CPU = load_backend("cpu")
_BOXED = 0.18  # of the views
_MADE_UP = 0.1
_CORRECTED = 0.35  # of the examples
_ASKED_AGAIN = 0.45  # of those: their marks all at once, as from a tool that keeps no session
_INSISTENCE = 0.12  # the weight of the error that a correction points at, however small it is
_POOL = 200  # prepared views that examples are drawn from


def shares_in(truth: np.ndarray, labels: Iterable[int]) -> np.ndarray:
    """Each label's share of each cell."""
    rows, columns = truth.shape[0] // 2, truth.shape[1] // 2
    return np.array([resized(np.asarray(truth == k, np.float32), rows, columns) for k in labels])


def _boundaries(truth: np.ndarray) -> np.ndarray:
    """Where the label changes to the right or below, once ignored pixels take their nearest's."""
    nearest = cv2.distanceTransformWithLabels(
        np.asarray(truth == 0, np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    filled = truth[truth > 0][nearest.astype(np.intp) - 1]
    return (
        np.diff(filled, axis=0, append=filled[-1:]) | np.diff(filled, append=filled[:, -1:])
    ) > 0


def image_loss(network: UNet, cases: list[Case], rng: np.random.Generator) -> Loss:
    """Find the boundaries, and describe cells so that each is most like those of its own label."""

    def loss() -> torch.Tensor:
        view = random_view(cases[rng.integers(len(cases))], rng, rng.random() < _BOXED)
        labels = np.flatnonzero(np.bincount(view.truth.ravel())[1:] > 40) + 1
        if len(labels) < 2:
            return loss()
        black, white = intensity_range(view.image)
        lab = image_network_input(_CPU, view.image, black, 1 / (white - black))
        edges, description = network(as_batch(lab[None]))
        target = torch.from_numpy(np.asarray(_boundaries(view.truth), np.float32))
        by_edges = functional.binary_cross_entropy_with_logits(
            edges[0, 0], target, pos_weight=torch.tensor(5.0)
        )

        shares = shares_in(view.truth, labels).reshape(len(labels), -1)
        picks = [rng.choice(np.flatnonzero(s >= 0.75 * s.max()), 96) for s in shares]
        points = description[0].flatten(1).T[np.array(picks)]
        asked, known = points[:, :72].flatten(0, 1), points[:, 72:]
        density = ((1 + ((asked[:, None, None] - known) ** 2).sum(-1)) ** -3).mean(-1)
        answers = torch.arange(len(labels)).repeat_interleave(72)
        return 4 * by_edges + functional.cross_entropy((density + 1e-7).log(), answers)

    return loss


def mistakes(logits: torch.Tensor, wanted: torch.Tensor, pointed_at: torch.Tensor) -> torch.Tensor:
    """Cross-entropy that favours small labels, and one less the mean overlap."""
    areas, log_shares = wanted.sum((1, 2)) + 1, logits.log_softmax(0)
    entropy = -((wanted * log_shares).sum((1, 2)) / areas.sqrt()).sum() / areas.sqrt().sum()
    entropy -= _INSISTENCE * (wanted * log_shares * pointed_at).sum() / (pointed_at.sum() + 10)
    shares = log_shares.exp() * wanted.sum(0)
    both = (shares * wanted).sum((1, 2))
    return entropy + 1.5 * (1 - (both / (areas + shares.sum((1, 2)) - both)).mean())


def label_loss(
    network: UNet, describe: Network, cases: list[Case], rng: np.random.Generator
) -> Loss:
    """Label the cells from the prompts, then again from that answer, perhaps after a correction."""
    sets = Counter(case.folder.parent for case in cases)
    chances = [1 / (len(sets) * sets[case.folder.parent]) for case in cases]  # even over the sets
    pool: list[tuple[View, Scene]] = []
    again: list[_Example] = []

    def new_example() -> _Example:
        while len(pool) < _POOL // 4 or rng.random() < 0.33:
            made_up = rng.random() < _MADE_UP
            case = composite(cases, rng) if made_up else cases[rng.choice(len(cases), p=chances)]
            if not (case.truth > 1).any():
                continue
            view = random_view(case, rng, rng.random() < (2 if made_up else 1) * _BOXED)
            shape = (view.truth.shape[0] // 2, view.truth.shape[1] // 2)
            pool[:] = [*pool[-_POOL:], (view, prepare(_CPU, view.image, describe, shape))]
        view, scene = pool[rng.integers(len(pool))]
        if (prompts := random_prompts(view, rng)) is None:
            return new_example()
        return scene, *prompts, torch.zeros(())

    def loss() -> torch.Tensor:
        scene, marks, truth, pointed_at = again.pop() if again else new_example()
        wanted = torch.from_numpy(shares_in(truth, range(1, marks.count + 1)))
        shares: np.ndarray | None = None
        total, rounds = torch.zeros(()), rng.choice([2, 2, 3])
        for turn in range(rounds):
            edited = shares is not None and turn == rounds - 1 and rng.random() < _CORRECTED
            if edited and shares is not None:
                labels = np.argmax([resized(plane, *truth.shape) for plane in shares], 0) + 1
                marks = replace(marks, pixels=marks.pixels.copy())
                error = correct(marks.pixels, labels, truth, rng)
                pointed_at = torch.from_numpy(shares_in(error, [True])[0])
                if rng.random() < _ASKED_AGAIN:
                    again.append((scene, marks, truth, pointed_at))
                shares = shares_in(labels, range(1, marks.count + 1))
            if shares is None or edited:
                cell_marks = marks_on_cells(marks, *wanted.shape[1:])
                costs = np.array([seed_costs(scene, seeds) for seeds in cell_marks.seeds])
                cues = prompt_cues(scene, cell_marks, costs)
            if shares is None:
                add_guess(cues, scene, cell_marks)
            else:
                add_estimate(cues, scene, cell_marks, shares)
            # Two of the rounds are fitted, which bounds the time of an example.
            with torch.set_grad_enabled(bool(turn >= rounds - 2)):
                logits = network(as_batch(cues))[0][:, 0]
            if logits.requires_grad:
                total = total + mistakes(logits, wanted, pointed_at)
            shares = logits.detach().softmax(0).numpy()
        return total / 2

    return loss

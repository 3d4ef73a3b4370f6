"""Whether a device's answers are the CPU's, as far as rounding lets them be.

The two devices fuse their sums differently. So a near tie may go either way and take a whole region
with it, and no single case can be held to the CPU's labels. Such a tie hardly changes the energy,
and is rare. So each case is held to its energy, and all cases together to their labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scribblecut.core.result import Result

LEAST_AGREEMENT = 0.995
_ROUNDING = 0.01  # of the energy, and 1 more for energies near zero
_MOST_SOFT_ERROR = 0.02  # the mean, of soft labels or confidence where the labels agree
_FULL_WEIGHT_PIXELS = 250_000  # A larger case counts as no more, so that it cannot hide the others.


@dataclass(frozen=True)
class Comparison:
    """One case on both devices.

    Attributes:
        agreement: The share of pixels with the same label.
        energy_error: The difference in energy, as a multiple of what the gaps and rounding allow.
        faults: What is wrong that no tie explains.
    """

    name: str
    pixels: int
    agreement: float
    energy_error: float
    faults: tuple[str, ...] = ()


def compare(name: str, runs: Sequence[Result], on_cpu: Result, device: str) -> Comparison:
    """`runs` are the device's answers to the same request."""
    first, same = runs[0], runs[0].labels == on_cpu.labels
    faults = [] if first.device == device else [f"it ran on the {first.device}"]
    if any(run.energy != first.energy or (run.labels != first.labels).any() for run in runs):
        faults.append("it does not repeat")
    for field in ("soft_labels", "confidence"):
        if (expected := getattr(on_cpu, field)) is not None:
            error = np.abs(getattr(first, field) - expected)[same].mean()
            if not error <= _MOST_SOFT_ERROR:
                faults.append(f"{field} is off by {error:.3f}")
    # Each energy lies above the same optimum by no more than its own gap. The device's gap is not
    # believed past the CPU's by much, or a solver that stopped far too early would pass.
    gap = max(on_cpu.gap, min(first.gap, 2 * on_cpu.gap + 0.05))
    allowed = (gap + _ROUNDING) * abs(on_cpu.energy) + 1
    error = np.nan_to_num(abs(first.energy - on_cpu.energy) / allowed, nan=np.inf)
    return Comparison(name, same.size, float(same.mean()), float(error), tuple(faults))


def agreement_over(cases: Sequence[Comparison]) -> float:
    weights = [min(case.pixels, _FULL_WEIGHT_PIXELS) for case in cases]
    return float(np.average([case.agreement for case in cases], weights=weights))


def find_faults(cases: Sequence[Comparison], fixed_costs: bool = True) -> list[str]:
    """Why these cases fail, or nothing if they pass.

    Without `fixed_costs`, each round's costs follow from the last round's labels. A tie can then
    change the energy too, so one case in twenty may differ in it.
    """
    faults = [f"{case.name}: {fault}" for case in cases for fault in case.faults]
    off = [case.name for case in cases if case.energy_error > 1]
    if len(off) > (0 if fixed_costs else len(cases) // 20):
        faults.append(f"the energy is not the CPU's for {', '.join(off)}")
    if (agreement := agreement_over(cases)) < LEAST_AGREEMENT:
        faults.append(f"{agreement:.2%} of all labels are the CPU's, under {LEAST_AGREEMENT:.1%}")
    return faults


def describe(cases: Sequence[Comparison]) -> str:
    labels = min(cases, key=lambda case: case.agreement)
    energy = max(cases, key=lambda case: case.energy_error)
    return (
        f"{agreement_over(cases):.3%} of labels are the CPU's over {len(cases)} cases. "
        f"Worst labels: {labels.name}, {labels.agreement:.2%}. "
        f"Worst energy: {energy.name}, {energy.energy_error:.2f} of what is allowed."
    )

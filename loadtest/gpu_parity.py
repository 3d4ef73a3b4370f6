"""Whether a device's answers are the CPU's, as far as rounding lets them be.

The two devices fuse their sums differently. So a near tie may go either way and take a whole region
with it, and no single case can be held to the CPU's labels. Such a tie hardly changes the energy,
and is rare. So each case is held to its energy, and all cases together to their labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scribblecut.core.result import Result

_LEAST_MEDIAN = 0.995  # of the cases' agreement. It catches a small fault in all of them.
_LEAST_MEAN = 0.98  # It catches a large fault in a few.
_ROUNDING = 0.01  # of the energy, and 1 more for energies near zero
_MOST_SOFT_ERROR = 0.02  # the mean, of soft labels or confidence where the labels agree


@dataclass(frozen=True)
class Comparison:
    """One case on both devices.

    Attributes:
        agreement: The share of pixels with the same label.
        energy_error: The difference in energy, as a multiple of what the gaps and rounding allow.
        faults: What is wrong that no tie explains.
    """

    name: str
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
    return Comparison(name, float(same.mean()), float(error), tuple(faults))


def _summarise(cases: Sequence[Comparison]) -> str:
    shares = [case.agreement for case in cases]
    return f"median {np.median(shares):.2%}, mean {np.mean(shares):.2%}"


def find_faults(cases: Sequence[Comparison], fixed_costs: bool = True) -> list[str]:
    """Why these cases fail, or nothing if they pass.

    Without `fixed_costs`, each round's costs follow from the last round's labels. A tie can then
    change the energy too, so one case may differ in it, or one in twenty if that is more.
    """
    faults = [f"{case.name}: {fault}" for case in cases for fault in case.faults]
    off = [case.name for case in cases if case.energy_error > 1]
    if len(off) > (0 if fixed_costs else max(1, len(cases) // 20)):
        faults.append(f"the energy is not the CPU's for {', '.join(off)}")
    shares = [case.agreement for case in cases]
    if np.median(shares) < _LEAST_MEDIAN or np.mean(shares) < _LEAST_MEAN:
        faults.append(f"too few labels are the CPU's: {_summarise(cases)}")
    return faults


def describe(cases: Sequence[Comparison]) -> str:
    labels = min(cases, key=lambda case: case.agreement)
    energy = max(cases, key=lambda case: case.energy_error)
    return (
        f"Labels as on the CPU over {len(cases)} cases: {_summarise(cases)}. "
        f"Worst labels: {labels.name}, {labels.agreement:.2%}. "
        f"Worst energy: {energy.name}, {energy.energy_error:.2f} of what is allowed."
    )

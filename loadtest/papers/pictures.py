"""The plot and the example results of docs/papers.md."""

import numpy as np
from matplotlib.figure import Figure

import scribblecut
from loadtest.pages import DOCS
from scribblecut import sample
from scribblecut.formats.images import read_image
from scribblecut.formats.overlay import overlay_picture

SOLVERS = {
    "4 neighbours": {"method": "alpha-expansion", "connectivity": 4},
    "8 neighbours": {"method": "alpha-expansion", "connectivity": 8},
    "lellmann": {"method": "lellmann"},
    "chambolle": {"method": "chambolle"},
}


def _save(figure: Figure, name: str) -> str:
    figure.savefig(DOCS / "images" / name, dpi=90)
    return f"images/{name}"


def plot_times(counts: np.ndarray, times: np.ndarray) -> str:
    """`times` has a row for each case, with that many labels, and a column for each solver."""
    figure = Figure((6.5, 3.6), layout="constrained")
    axes = figure.subplots()
    present = np.unique(counts)
    for name, column in zip(SOLVERS, times.T, strict=True):
        axes.plot(present, [column[counts == n].mean() for n in present], "o-", label=name)
    axes.set(xlabel="labels", ylabel="mean ms on one thread", ylim=0, xticks=present)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return _save(figure, "time-by-labels.png")


def grid_bias() -> str:
    """The sample with the defaults and, below, with edges ignored so that length alone decides."""
    image = read_image(sample.IMAGE.read_bytes())
    figure = Figure((13, 4.7), layout="constrained")
    rows = figure.subplots(2, len(SOLVERS))
    settings = {"defaults": {}, "edges ignored": {"edge_sensitivity": 0, "smoothness": 120}}
    for row, (caption, parameters) in zip(rows, settings.items(), strict=True):
        for axes, (name, solver) in zip(row, SOLVERS.items(), strict=True):
            labels = scribblecut.segment(image, sample.STROKES, **solver, **parameters).labels
            axes.imshow(overlay_picture(image, labels))
            axes.set(xticks=[], yticks=[], title=f"{name}, {caption}")
    return f"![The four solvers on the sample]({_save(figure, 'grid-bias.jpg')})\n"

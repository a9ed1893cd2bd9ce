"""A training run's curves, one panel each."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

COLUMNS = 3
TOGETHER = ("gradient", "probe")


def draw_curves(curves: Mapping[str, Sequence[Sequence[float]]], title: str) -> Figure:
    """Each curve is a list of (step, value). The gradients share a panel, and so do the probes."""
    panels = defaultdict(list)
    for name in curves:
        family = name.partition("/")[0]
        if family != "kept":
            panels[family if family in TOGETHER else name].append(name)
    rows = math.ceil(len(panels) / COLUMNS)
    figure = Figure((3.2 * COLUMNS, 2.2 * rows + 0.4))
    figure.subplots_adjust(0.07, 0.2 / rows, 0.98, 1 - 0.3 / rows, wspace=0.3, hspace=0.6)
    for number, (panel, names) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=panel, xlabel="step")
        for name in names:
            label = name.partition("/")[2]
            axes.plot(*zip(*curves[name], strict=True), marker=".", markersize=3, label=label)
        if panel in TOGETHER:
            axes.legend(fontsize=6)
    figure.suptitle(title, y=0.995)
    return figure

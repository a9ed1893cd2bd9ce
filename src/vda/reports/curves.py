"""A training run's curves, one panel each."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

COLUMNS = 3


def draw_curves(curves: Mapping[str, Sequence[Sequence[float]]], title: str) -> Figure:
    """Each curve is a list of (step, value)."""
    rows = math.ceil(len(curves) / COLUMNS)
    figure = Figure((3.2 * COLUMNS, 2.2 * rows + 0.4))
    figure.subplots_adjust(0.07, 0.2 / rows, 0.98, 1 - 0.3 / rows, wspace=0.3, hspace=0.6)
    for number, (name, points) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, COLUMNS, number, title=name, xlabel="step")
        axes.plot(*zip(*points, strict=True), marker=".", markersize=3)
    figure.suptitle(title, y=0.995)
    return figure

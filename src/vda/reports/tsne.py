"""The paper's Figure 3: a t-SNE of the style vectors, coloured by answer type."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from vda.files import atomic

COLORS = {"yes/no": "#0072b2", "number": "#e69f00", "other": "#009e73"}
COLUMNS = 4


def draw_tsne(
    panels: Mapping[str, np.ndarray], answer_types: Sequence[str], note: str, path: Path
) -> None:
    """Every panel holds zs, (N, D), of the same N questions."""
    columns, rows = min(len(panels), COLUMNS), math.ceil(len(panels) / COLUMNS)
    figure = Figure((max(3.2 * columns, 7), 3.2 * rows + 1), layout="constrained")
    types = np.array(answer_types)
    for number, (title, style) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number, title=title, xticks=[], yticks=[])
        axes.set_box_aspect(1)
        points = _embed(style)
        for kind, color in COLORS.items():
            x, y = points[types == kind].T
            axes.scatter(x, y, s=12, c=color, alpha=0.7, lw=0, label=kind)
    figure.legend(
        *axes.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
        frameon=False,
        markerscale=2,
    )
    figure.suptitle(f"t-SNE of the style $z_s$, by answer type\n{note}", fontsize=11)
    with atomic(path) as partial:
        figure.savefig(partial, dpi=150)


def _embed(style: np.ndarray) -> np.ndarray:
    if len(style) < 2:
        return np.zeros((len(style), 2))
    with threadpool_limits(1):  # so that the picture does not depend on the runner
        return TSNE(perplexity=min(30, len(style) / 4), random_state=0).fit_transform(style)

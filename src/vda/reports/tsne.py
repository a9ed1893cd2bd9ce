"""The paper's Figure 3: a t-SNE of the style vectors, coloured by answer type."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from vda.metrics.clusters import silhouettes
from vda.reports.drawing import COLORS, new_figure, save, styled

KINDS = ("yes/no", "number", "other")
COLUMNS = 5


@styled
def draw_tsne(
    panels: Mapping[str, np.ndarray],
    question_types: np.ndarray,
    answer_types: np.ndarray,
    note: str,
    path: Path,
) -> None:
    """Every panel holds zs, (N, D), of the same N questions."""
    columns, rows = min(len(panels), COLUMNS), math.ceil(len(panels) / COLUMNS)
    figure = new_figure(2.6 * columns, 2.9 * rows + 1)
    for number, (title, style) in enumerate(panels.items(), 1):
        values = silhouettes(style, question_types, answer_types)
        measure = "" if np.isnan(values).all() else f"\nsilhouette {np.nanmean(values):.0f}"
        axes = figure.add_subplot(rows, columns, number, title=title + measure)
        axes.set(box_aspect=1, xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="0.8")
        points = _embed(style)
        for kind, color in zip(KINDS, COLORS, strict=False):
            x, y = points[answer_types == kind].T
            axes.scatter(x, y, s=12, c=color, alpha=0.7, lw=0, label=kind)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=2
    )
    title = "t-SNE of the style vectors. A high silhouette means that question types form clusters."
    save(figure, title, note, path)


def _embed(style: np.ndarray) -> np.ndarray:
    if len(style) < 2:
        return np.zeros((len(style), 2))
    with threadpool_limits(1):  # so that the image does not depend on the runner
        return TSNE(perplexity=min(30, len(style) / 4), random_state=0).fit_transform(style)

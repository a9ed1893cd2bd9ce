"""The figure of each model's score under each kind of history."""

import numpy as np
import pandas as pd

from vda.evaluation.conditions import KINDS
from vda.reports.drawing import COLORS, as_png_and_pdf, new_figure, styled
from vda.reports.test_page import UNITS, short_names


@styled
def draw_histories(scores: pd.DataFrame, title: str) -> tuple[bytes, bytes]:
    """Draw the table of `vda test` as PNG and as PDF, with a panel for each task."""
    names, tasks = short_names([*scores["model"].unique()]), scores.groupby("task", sort=False)
    rows = [table["history"].nunique() for _, table in tasks]
    figure = new_figure(8, 1.2 + sum(rows) * max(0.38, 0.13 * len(names)) + 0.4 * len(rows))
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=rows)[:, 0]
    for axes, (task, table) in zip(panels, tasks, strict=True):
        kinds = [kind for kind in KINDS if kind in {*table["history"]}]
        for n, (model, label) in enumerate(names.items()):
            own = table[table["model"] == model].dropna(subset="score")
            y = own["history"].map(kinds.index) + 0.6 * ((n + 0.5) / len(names) - 0.5)
            errors = np.abs([own["score"] - own["low"], own["high"] - own["score"]])
            color = COLORS[n % len(COLORS)]
            axes.errorbar(own["score"], y, xerr=errors, fmt="o", ms=4, color=color, label=label)
            axes.plot(own["score"] - own["change"], y, "|", ms=9, mew=1.5, color=color)
        axes.set_yticks(range(len(kinds)), [f"{kind}\n{KINDS[kind].meaning}" for kind in kinds])
        axes.tick_params("y", labelsize=8, length=0)
        axes.set(xlim=(-2, 102), ylim=(len(kinds) - 0.5, -0.5))
        axes.set_xlabel(
            f"Score on the {UNITS[str(task)]} in percent, with its 95% interval.\n"
            "A short vertical line is their score with the true history."
        )
        for row in range(0, len(kinds), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", lw=0, zorder=0)
    handles = panels[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=min(2, len(names)))
    figure.suptitle(title, fontsize=10)
    return as_png_and_pdf(figure, {})

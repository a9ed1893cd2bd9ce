"""What the regularizer and the gates really do."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vda.reports.drawing import new_figure, save, styled

REGULARIZER, GATES = "What the regularizer does", "What the gates do"
NONE = "none"  # in place of γ, for vda-noreg
OVER_GAMMA = {  # a title, its unit, and the label of each curve
    ("The two entropies of Eq. 6, at the last step", "nats"): {
        "loss/style_entropy": "H(p(y | zs))",
        "loss/answer_entropy": "H(p(y | x, image))",
    },
    ("Each term's gradient on the answer's weights", "gradient norm"): {
        "kept/gradient/style_entropy": "γ · H(p(y | zs))",
        "kept/gradient/answer_entropy": "H(p(y | x, image))",
        "kept/gradient/answer": "the answer's loss",
        "kept/gradient/club": "CLUB",
    },
    ("What a linear probe predicts", "validation accuracy"): {
        "kept/probe/answer_from_style": "answer, from zs",
        "kept/probe/answer_from_content": "answer, from zc",
        "kept/probe/type_from_style": "question type, from zs",
        "kept/probe/type_from_content": "question type, from zc",
    },
    ("The model's own answers", "accuracy"): {
        "in_domain": "validation, in domain",
        "kept/shifted": "validation, shifted priors",
    },
}
OVER_TRAINING = {
    "gradient/style_entropy": ("The gradient of γ · H(p(y | zs)), over training", "gradient norm"),
    "probe/answer_from_style": ("The answer from zs, over training", "validation accuracy"),
}


@styled
def draw_regularizer(points: pd.DataFrame, note: str, path: Path) -> None:
    """`points` has the columns gamma, as text, seed, name, step and value."""
    figure, gammas = new_figure(8, 9.5), [*points["gamma"].unique()]
    panels = iter(figure.subplots(3, 2).flat)
    last = points.groupby(["name", "gamma", "seed"], sort=False)["value"].last().reset_index()
    for ((title, unit), curves), axes in zip(OVER_GAMMA.items(), panels, strict=False):
        for name, label in curves.items():
            own = last[last["name"] == name]
            _line(axes, own["value"].groupby(own["gamma"].map(gammas.index)), label)
        axes.set_xticks(range(len(gammas)), gammas)
        _finish(axes, title, "γ", unit)
    for (name, (title, unit)), axes in zip(OVER_TRAINING.items(), panels, strict=True):
        for gamma in gammas:
            own = points[(points["name"] == name) & (points["gamma"] == gamma)]
            _line(axes, own.groupby("step")["value"], "no R_H" if gamma == NONE else f"γ = {gamma}")
        _finish(axes, title, "step", unit)
    save(figure, REGULARIZER, note, path)


@styled
def draw_gates(
    examples: Mapping[str, Sequence[Mapping[str, np.ndarray]]],
    divergences: pd.DataFrame,
    note: str,
    path: Path,
) -> None:
    """`examples` has each model's seeds, and `divergences` the columns model, step and value."""
    figure = new_figure(8, 6.4)
    kept, free, share, kl = figure.subplots(2, 2).flat

    def by_round(axes: Axes, model: str, name: str, label: str, among: str = "") -> None:
        rounds = pd.concat(
            pd.DataFrame({"seed": n, "round": seed["round"] + 1, "value": seed[name]})[
                seed[among] if among else np.isfinite(seed["share" if "share" in name else name])
            ]
            for n, seed in enumerate(examples[model])
        )
        _line(axes, rounds.groupby(["round", "seed"])["value"].mean().groupby("round"), label)

    for model in examples:
        by_round(kept, model, "kept", model)
        by_round(free, model, "kept", model, among="context_free")
        by_round(share, model, "share", model)
        _line(kl, divergences[divergences["model"] == model].groupby("step")["value"], model)
    by_round(share, next(iter(examples)), "share_by_chance", "chance")
    for axes in (kept, free, share):
        axes.locator_params("x", integer=True, min_n_ticks=1)
    _finish(kept, "How many entries a round keeps", "round", "sum of the gates")
    _finish(free, "Entries kept where none is needed", "round", "sum of the gates")
    _finish(
        share,
        "Whether the kept entries are the right ones",
        "round",
        "share of the weight, in percent",
    )
    _finish(kl, "The KL term, over training", "step", "nats")
    save(figure, GATES, note, path)


def _line(axes: Axes, groups: "pd.api.typing.SeriesGroupBy", label: str) -> None:
    """Plot the mean and the spread over seeds. An empty line keeps the other lines' colours.

    Each line has smaller marks than the one before, so that none hides another.
    """
    mean, spread = groups.mean().astype(float), groups.std().astype(float).fillna(0)
    across = mean.index.astype(float)  # an empty column has no numeric type
    named, size = label if len(mean) else None, 7 * 0.7 ** len(axes.lines)
    [line] = axes.plot(across, mean, marker="o", ms=size, label=named)
    axes.fill_between(
        across, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0
    )


def _finish(axes: Axes, title: str, across: str, up: str) -> None:
    room = 1.3 if up == "gradient norm" else 1.08  # for the legend, where lines fill the panel
    axes.set(xlabel=across, ylabel=up, ylim=(min(0, axes.dataLim.y0), room * axes.get_ylim()[1]))
    axes.set_title(title, fontsize=9.5)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, ncols=1 + (len(axes.lines) > 3), columnspacing=0.8)

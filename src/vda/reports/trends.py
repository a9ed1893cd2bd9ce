"""Scores against γ, and against the amount of noise. Spreads are between seeds."""

from pathlib import Path

import pandas as pd

from vda.reports.drawing import COLORS, new_figure, save, styled

DOMAINS = {"in_domain": "In domain: the validation set that chose the epoch", "test": "Test set"}
NOISES = {"words": "Words replaced", "turns": "Whole turns from other dialogs"}


@styled
def draw_gamma(runs: pd.DataFrame, note: str, path: Path) -> None:
    """`runs` has a row for each checkpoint: model, gamma, in_domain and test."""
    figure, swept = new_figure(9, 3.9), runs["gamma"].notna()
    for axes, (column, title) in zip(figure.subplots(1, 2), DOMAINS.items(), strict=True):
        by_gamma = runs[swept].groupby("gamma")[column]
        if swept.any():
            mean, spread = by_gamma.mean(), by_gamma.std().fillna(0)
            axes.errorbar(mean.index, mean, spread, marker="o", capsize=3, label="vda")
            axes.set_xticks(mean.index)
        others = runs[~swept].groupby("model", sort=False)[column].agg(["mean", "std"]).fillna(0)
        for n, (model, score, deviation) in enumerate(others.itertuples(), 1):
            color = COLORS[n % len(COLORS)]
            axes.axhline(score, color=color, ls="--", lw=1.2, label=model)
            axes.axhspan(score - deviation, score + deviation, color=color, alpha=0.1, lw=0)
        axes.set(title=title, xlabel="γ", ylabel="accuracy")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    note += ". Bars and bands: one standard deviation" * bool(
        runs.duplicated(["model", "gamma"]).any()
    )
    save(figure, "Accuracy against γ, for the same checkpoints on both splits", note, path)


@styled
def draw_noise(runs: pd.DataFrame, note: str, path: Path) -> None:
    """`runs` has a row for each seed of each model, kind of noise and amount, with its mrr."""
    figure = new_figure(9, 4.1)
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), NOISES, strict=True):
        for model, own in runs[runs["noise"] == kind].groupby("model", sort=False):
            mrr = own.groupby("amount")["mrr"]
            mean, spread = mrr.mean(), mrr.std().fillna(0)
            axes.errorbar(mean.index, mean, spread, marker="o", ms=3, capsize=2, label=model)
        axes.set(title=NOISES[kind], xlabel="changed turns in each dialog", xticks=mean.index)
    figure.axes[0].set_ylabel("MRR")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    save(figure, "Scores against the amount of noise in the history", note, path)

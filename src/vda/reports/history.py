"""The paper's Figures 4 and 8: each round's attention over its history, model beside model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from vda.datasets.rounds import CONTEXT_FREE
from vda.reports.drawing import RIGHT, WRONG, new_figure, save, short, styled

TITLE = (
    "Attention over the history. Green: the turn that is needed. Red: needless attention in round 1"
)
DIALOGS, ROUNDS = 2, 10


@styled
def draw_history(shown: Mapping[str, Sequence[Mapping[str, Any]]], note: str, path: Path) -> None:
    """Draw each model on the same dialogs, from caption, turns, needs and attention (R, H)."""
    dialogs = min(DIALOGS, *map(len, shown.values()))
    figure = new_figure(3.6 + 2.7 * len(shown), 3.1 * dialogs + 0.8)
    grid = figure.subplots(dialogs, len(shown), squeeze=False, sharey="row")
    for column, (model, examples) in enumerate(shown.items()):
        for axes, example in zip(grid[:, column], examples, strict=False):
            weights = np.array(example["attention"])[:ROUNDS, :ROUNDS]
            rounds = range(len(weights))
            seen = np.ma.masked_where(np.tri(len(weights)) == 0, weights)
            image = axes.imshow(seen, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            for r, entry in zip(rounds, example["needs"], strict=False):
                failure = r == 0 and entry == CONTEXT_FREE and weights[0, 0] > 0.5
                if entry >= 0 or failure:
                    corner, color = (max(entry, 0) - 0.5, r - 0.5), WRONG if failure else RIGHT
                    axes.add_patch(Rectangle(corner, 1, 1, fill=False, ec=color, lw=2))
            turns = [
                f"{r + 1}  {short(q, 36)}? {short(a, 14)}"
                for r, (q, a) in enumerate(example["turns"])
            ]
            axes.set_yticks(rounds, turns[:ROUNDS], fontsize=8)
            axes.set_xticks(rounds, ["C", *map(str, rounds[1:])])
            axes.set_title(model)
    for axes, example in zip(grid[:, 0], examples, strict=False):
        axes.set_xlabel(f"C, the caption: {short(example['caption'], 60)}", fontsize=8, loc="right")
    figure.colorbar(image, ax=grid, shrink=0.5, label="weight, or the gate's probability")
    save(figure, TITLE, note, path)

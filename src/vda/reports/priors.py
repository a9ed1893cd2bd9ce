"""The answers to the most frequent question types, in the training and the test split."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from vda.reports.drawing import new_figure, save, short, styled

TYPES, ANSWERS, COLUMNS = 12, 5, 4


@styled
def draw_priors(questions: pd.DataFrame, note: str, path: Path) -> None:
    """`questions` has the columns type, answer and side, which is "train" or "test"."""
    types = questions["type"].value_counts().index[:TYPES]
    rows = math.ceil(len(types) / COLUMNS)
    figure = new_figure(2.7 * COLUMNS, 1.7 * rows + 1)
    for number, kind in enumerate(types, 1):
        asked = questions[questions["type"] == kind]
        answers = asked["answer"].value_counts().index[:ANSWERS]
        axes = figure.add_subplot(rows, COLUMNS, number, title=short(kind, 28), xlim=(0, 100))
        places = np.arange(len(answers))
        for offset, side in (-0.2, "train"), (0.2, "test"):
            shares = asked.loc[asked["side"] == side, "answer"].value_counts(normalize=True)
            axes.barh(places + offset, 100 * shares.reindex(answers).fillna(0), 0.4, label=side)
        axes.set_yticks(places, [short(answer, 12) for answer in answers])
        axes.invert_yaxis()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    save(figure, "Answer priors: each answer's share of its question type, in percent", note, path)

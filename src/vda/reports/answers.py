"""The paper's Figure 7: questions whose answer changes with γ."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL.Image import Image

from vda.reports.drawing import RIGHT, WRONG, new_figure, save, short, styled, write_lines

TITLE = "Answers that change with γ; green is right"
COLUMNS = 4


class Change(NamedTuple):
    picture: Image | None
    question: str
    truth: str
    prior: str  # the commonest training answer of its type
    answers: dict[str, tuple[str, bool]]  # each model's, and whether it earned over half the credit


@styled
def draw_changes(changes: Sequence[Change], note: str, path: Path) -> None:
    rows, seen = math.ceil(len(changes) / COLUMNS), any(c.picture for c in changes)
    height = 0.17 * (len(changes[0].answers) + 7) + 1.9 * seen
    figure = new_figure(2.5 * COLUMNS, height * rows + 0.8)
    for number, change in enumerate(changes, 1):
        axes = figure.add_subplot(rows, COLUMNS, number)
        axes.set_axis_off()
        if change.picture:
            axes.imshow(change.picture)
        lines = [(line, "black") for line in textwrap.wrap(short(change.question, 70), 36)]
        lines += [(f"true: {short(change.truth, 14)}; prior: {short(change.prior, 14)}", "0.4")]
        lines += [
            (f"{model}: {short(answer, 20)}", RIGHT if right else WRONG)
            for model, (answer, right) in change.answers.items()
        ]
        axes.set_anchor("N")
        write_lines(axes, lines, -0.03 if change.picture else 1)
    save(figure, TITLE, note, path)

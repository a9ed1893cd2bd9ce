"""The kept regions, round by round."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL.Image import Image

from vda.reports.boxes import light_up
from vda.reports.drawing import RIGHT, WRONG, new_figure, save, short, styled, write_lines

TITLE = "The regions that the gate keeps, each as bright as its weight"
ROUNDS = 5


@styled
def draw_regions(
    examples: Sequence[Mapping[str, Any]], pictures: Sequence[Image], note: str, path: Path
) -> None:
    """An example has its caption, turns, chosen answers, boxes (K, 4) and regions (R, K)."""
    figure = new_figure(2.2 * ROUNDS, 2.7 * len(examples) + 0.6)
    for row, (example, picture) in enumerate(zip(examples, pictures, strict=True)):
        rounds = zip(example["turns"], example["chosen"], example["regions"][:ROUNDS], strict=False)
        for r, ((question, answer), chosen, weights) in enumerate(rounds):
            axes = figure.add_subplot(len(examples), ROUNDS, row * ROUNDS + r + 1)
            axes.imshow(light_up(picture, example["boxes"], weights))
            axes.set_axis_off()
            if r == 0:
                title = axes.set_title(short(example["caption"], 120), fontsize=8, loc="left")
                title.set_in_layout(False)
            said = f"{short(chosen, 16)} (true: {short(answer, 14)})"
            color = RIGHT if chosen == answer else WRONG
            write_lines(axes, [(f"{short(question, 34)}?", "black"), (said, color), ("", "black")])
    save(figure, TITLE, note + "\n", path)

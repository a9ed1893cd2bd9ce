"""Where a captioner or a translator looks as it writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL.Image import Image

from vda.reports.drawing import save, styled

Example = Mapping[str, Any]  # tokens (T), attention (T, S), and source (S) or boxes (S, 4)

WORDS = 12  # of a caption
SIDE = 192
UNSEEN = 0.25  # the brightness of what gets no attention


@styled
def draw_alignments(examples: Sequence[Example], note: str, path: Path) -> None:
    figure = Figure((max(4.6 * len(examples), 7), 5.4), layout="constrained")
    for number, example in enumerate(examples, 1):
        axes = figure.add_subplot(1, len(examples), number)
        source, tokens = (_labels(example[key]) for key in ("source", "tokens"))
        if tokens:
            axes.imshow(example["attention"], cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(source)), source, rotation=90)
        axes.set_yticks(range(len(tokens)), tokens)
    save(figure, "Attention to the source (across) for each token written (down)", note, path)


@styled
def draw_glances(
    examples: Sequence[Example], pictures: Sequence[Image], note: str, path: Path
) -> None:
    """A row for each caption: the image, then the image as each token sees it."""
    columns = 1 + min(WORDS, max(len(example["tokens"]) for example in examples))
    figure = Figure((max(1.3 * columns, 7), 1.6 * len(examples) + 0.7), layout="constrained")
    y, x = (np.mgrid[:SIDE, :SIDE, :1][:2] + 0.5) / SIDE
    for row, (example, picture) in enumerate(zip(examples, pictures, strict=True)):
        x1, y1, x2, y2 = np.array(example["boxes"]).T
        inside = (x1 <= x) & (x <= x2) & (y1 <= y) & (y <= y2)  # (SIDE, SIDE, S)
        lights = [np.ones((SIDE, SIDE)), *(inside @ a for a in example["attention"])]
        pixels = np.array(picture.resize((SIDE, SIDE))) / 255
        panels = list(zip(["", *_labels(example["tokens"])], lights, strict=True))
        for column, (token, light) in enumerate(panels[:columns], 1):
            axes = figure.add_subplot(len(examples), columns, row * columns + column)
            brightness = UNSEEN + (1 - UNSEEN) * light / max(light.max(), 1e-9)
            axes.imshow((pixels * brightness[..., None]).clip(0, 1))
            axes.set_title(token, fontsize=10)
            axes.set_axis_off()
    save(figure, "The regions attended to for each token written", note, path)


def _labels(tokens: Sequence[str]) -> list[str]:
    """The tokens as labels. A piece that continues a word starts with a dot."""
    return [token[1:] if token.startswith("▁") else f"·{token}" for token in tokens]

"""A data set's examples for a captioner or a translator, by split."""

from collections import defaultdict
from typing import NamedTuple

from vda.datasets.dataset import Dataset


class Example(NamedTuple):
    source: str  # a sentence, or an image's key
    references: list[str]  # the first is the training target


def translations(data: Dataset) -> dict[str, list[Example]]:
    """Sentence pairs by split. With both a val and a test file, val chooses the checkpoint."""
    sides = {
        side: [Example(source, [target]) for source, target in pairs]
        for side, pairs in data.parallel.items()
    }
    if "val" in sides:
        sides["held_out" if "test" in sides else "test"] = sides.pop("val")
    return sides


def captions(data: Dataset) -> dict[str, list[Example]]:
    """Each split's COCO captions, or else its dialogs' captions. No test image is trained on."""
    found: dict[str, dict[str, list[str]]] = {"train": defaultdict(list), "val": defaultdict(list)}
    for side, by_picture in found.items():
        if file := data.captions.get(side):
            kind, texts = "captions", file.texts
        else:
            kind, texts = "dialogs", [d.caption for d in data.dialogs[side].dialogs]
        for picture, text in zip(data.pictures[kind, side], texts, strict=True):
            by_picture[picture].append(text)
    return {
        "train": [Example(*item) for item in found["train"].items() if item[0] not in found["val"]],
        "test": [Example(*item) for item in found["val"].items()],
    }

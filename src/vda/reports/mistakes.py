"""One self-contained page on which to look through each model's answers."""

import io
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from vda.datasets.pictures import open_picture, picture_exists
from vda.evaluation.outcomes import Outcomes
from vda.progress import track
from vda.reports.categories import values_of
from vda.reports.display import PRETRAINED
from vda.reports.examples import Examples
from vda.reports.templates import render_template
from vda.scoring.rules import explained

SIDE = 256  # pixels of a thumbnail
SIDES = {400: 1024, 1000: 512, 2000: SIDE, inf: 128}  # on this page, for up to so many images


def render(every: Sequence[Examples], root: Path, data: str) -> str:
    """The page holds the examples as JSON, and draws only those that are in view."""
    keys = sorted({key for examples in every for some in examples.pictures for key in some})
    side = next(side for most, side in SIDES.items() if len(keys) <= most)
    number = {key: n for n, key in enumerate(keys)}
    thumbnails = [thumbnail(root / key, side) for key in track(keys, "thumbnails", len(keys))]
    content = {"names": keys, "thumbnails": thumbnails, "tasks": [_task(e, number) for e in every]}
    return render_template("mistakes.html", data=data, content=content)


def _task(examples: Examples, number: dict[str, int]) -> dict[str, Any]:
    shown = len(examples.questions)
    categories = {name: values[:shown] for name, values in examples.categories[0].items()}
    entries = {
        text: n for n, text in enumerate(dict.fromkeys(t for h in examples.histories for t in h))
    }
    return {
        "title": examples.title,
        "unit": "questions" if examples.task == "vqa" else "rounds",
        "ranked": examples.is_ranked,
        "reported": examples.reported,
        "rule": explained(next(iter(examples.models.values()))[0].rule),
        "count": len(next(iter(examples.models.values()))[0].scores),
        "pictures": [[number[key] for key in some] for some in examples.pictures],
        "questions": examples.questions,
        "truths": [_truth(answers) for answers in examples.truths],
        "entries": [*entries],
        "histories": [[entries[text] for text in history] for history in examples.histories],
        "categories": [(name, values_of(values), values) for name, values in categories.items()],
        "seeds": len(next(iter(examples.models.values()))),
        "models": [_model(name, seeds[0]) for name, seeds in examples.models.items()],
    }


def _model(name: str, outcomes: Outcomes) -> dict[str, Any]:
    def in_percent(values: np.ndarray | None) -> Any:
        return (
            None
            if values is None
            else (100 * np.nan_to_num(values.astype(float))).round().astype(int).tolist()
        )

    scores = outcomes.scores[: len(outcomes.answers)].round(3).tolist()
    return {
        "name": name + PRETRAINED * outcomes.pretrained,
        "answers": outcomes.answers,
        "scores": [None if np.isnan(x) else x for x in scores],
        "boxes": in_percent(outcomes.boxes),
        "turns": in_percent(outcomes.turns),
    }


def _truth(answers: list[str]) -> str:
    counts = Counter(answers).most_common()
    return ", ".join(f"{text} ×{times}" for text, times in counts) if answers[1:] else answers[0]


def thumbnail(path: Path, side: int = SIDE) -> str:
    """A base64 JPEG thumbnail, or "" if there is no file, as with imported regions."""
    if not picture_exists(path):
        return ""
    (picture := open_picture(path)).thumbnail((side, side))
    picture.save(content := io.BytesIO(), "JPEG", quality=70)
    return b64encode(content.getvalue()).decode()

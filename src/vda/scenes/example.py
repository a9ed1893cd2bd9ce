"""A small data set to try the commands on, laid out as a user's own would be."""

import csv
from pathlib import Path
from random import Random

from PIL import Image

from vda.errors import InputError
from vda.files import atomic_folder
from vda.scenes.questions import ask
from vda.scenes.world import compose, paint

IMAGES = {"train": 100, "test": 20}
QUESTIONS_EACH, SIDE = 6, 256
KINDS = {"truth": "yes/no", "side": "position"}


def write_example(folder: Path) -> int:
    """Write the example data set, and return its number of questions."""
    if folder.exists() or folder.is_symlink():
        raise InputError(f"{folder} exists already. Name a new folder.")
    count = 0
    with atomic_folder(folder) as root:
        (root / "images").mkdir(parents=True)
        for split, images in IMAGES.items():
            random, rows = Random(f"example {split}"), []
            for number in range(1, images + 1):
                scene, name = compose(random), f"images/{split}-{number}.png"
                paint(scene, random).resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(
                    root / name
                )
                facts = ask(scene, QUESTIONS_EACH, random)
                rows += [
                    (name, f"{f.question.capitalize()}?", f.answer, KINDS.get(f.kind, f.kind))
                    for f in facts
                ]
            with (root / f"{split}.csv").open("w", newline="") as file:
                csv.writer(file).writerows([("image", "question", "answer", "category"), *rows])
            count += len(rows)
    return count

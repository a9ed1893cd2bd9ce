"""`vda check`: what lies under a data root, and what is wrong with it."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path, PurePosixPath

from vda.datasets.dataset import Dataset, read_dataset
from vda.datasets.layout import Layout
from vda.datasets.pictures import list_pictures


def survey(root: Path, layout: Layout) -> tuple[Dataset, list[str]]:
    """The data under `root`, and the folders of the pictures that it is about."""
    keys = list_pictures(root, ["."])
    data = read_dataset(root, layout, keys or None)
    named = (root / name for name in set(chain(*data.pictures.values())) if "." in name)
    if not keys and (unread := next(filter(Path.is_file, named), None)):
        data.problems.append(f"{unread} is no JPEG, PNG, WebP or BMP file. Convert the pictures.")
    found = keys if data.problems else chain(*data.pictures.values())  # a faulty file may mean any
    used = {PurePosixPath(key).parent for key in found}
    outermost = (folder for folder in used if not used.intersection(folder.parents))
    return data, sorted(map(str, outermost)) if keys else []


def describe(root: Path, data: Dataset, folders: list[str]) -> Iterator[str]:
    """A line of counts for each file and folder."""

    def where(path: Path, side: str, val_file: str | None) -> str:
        return f"{'in' if side == 'train' or val_file else 'held out of'} {path.relative_to(root)}"

    for side, asked in data.questions.items():
        images = len({question.image for question in asked.questions})
        place = where(asked.path, side, data.layout.val_questions)
        yield f"{side} questions: {len(asked.questions):,} about {images:,} images, {place}"
    if data.cp_test:
        yield f"official VQA-CP: {len(data.cp_test):,} of the questions are on its test side"
    for side, held in data.dialogs.items():
        rounds = sum(len(dialog.rounds) for dialog in held.dialogs)
        options = "candidates given" if held.option_counts else "candidates to be built"
        place = where(held.path, side, data.layout.val_dialogs)
        yield f"{side} dialogs: {len(held.dialogs):,} with {rounds:,} rounds, {options}, {place}"
    for side, relevance in data.relevance.items():
        yield f"{side} dense relevance: {len(relevance):,} rounds"
    for side, written in data.captions.items():
        yield f"{side} captions: {len(written.texts):,}, in {written.path.relative_to(root)}"
    for side, pairs in data.parallel.items():
        source, target = (getattr(data.layout, f"{side}_{part}") for part in ("source", "target"))
        yield f"{side} sentences: {len(pairs):,}, from {source} into {target}"
    for folder in folders:
        yield f"pictures: {len(list_pictures(root, [folder])):,} in {folder}"
    if data.pictures and not folders and not data.problems:
        yield "pictures: none, so the models train blind"

"""A whole data set, read and checked in one pass that gathers every problem."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from vda.errors import InputError
from vda.formats.coco import CaptionFile, read_captions
from vda.formats.layout import Layout
from vda.formats.parallel import read_parallel
from vda.formats.picture_index import PictureIndex
from vda.formats.records import numbered, parse_each
from vda.formats.rounds import Place, read_references, read_relevance
from vda.formats.visdial import DialogFile, read_dialogs
from vda.formats.vqa import QuestionFile, read_questions


@dataclass
class Dataset:
    """Files are keyed by their side: "train", "val" or, for parallel text, "test"."""

    layout: Layout
    questions: dict[str, QuestionFile] = field(default_factory=dict)
    dialogs: dict[str, DialogFile] = field(default_factory=dict)
    captions: dict[str, CaptionFile] = field(default_factory=dict)
    parallel: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    relevance: dict[str, dict[Place, np.ndarray]] = field(default_factory=dict)
    references: dict[Place, int] = field(default_factory=dict)  # of the val dialogs
    pictures: dict[Path, list[str]] = field(default_factory=dict)  # of each record, by file
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def gathering_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems += error.problems

    def require_sound(self) -> None:
        if self.problems:
            raise InputError(*self.problems)


def read_dataset(root: Path, layout: Layout, picture_keys: list[str] | None) -> Dataset:
    """With `picture_keys` None the data is blind, and an image's id stands in for its key."""
    data = Dataset(layout)
    index = None if picture_keys is None else PictureIndex(picture_keys)

    def locate(path: Path, collection: str, images: list[tuple[str, int | str | None]]) -> None:
        if index is None:
            data.pictures[path] = [
                place if image is None else str(image) for place, image in images
            ]
        else:
            data.pictures[path] = parse_each(path, images, lambda i: index.find(i, collection))

    for side, questions, annotations in (
        ("train", layout.train_questions, layout.train_annotations),
        ("val", layout.val_questions, layout.val_annotations),
    ):
        with data.gathering_problems():
            if questions and annotations:
                asked = data.questions[side] = read_questions(root / questions, root / annotations)
                places = [(f"question {q.id}", q.image) for q in asked.questions]
                locate(asked.path, asked.collection, list(places))
    for side, dialogs in (("train", layout.train_dialogs), ("val", layout.val_dialogs)):
        with data.gathering_problems():
            if dialogs:
                held = data.dialogs[side] = read_dialogs(root / dialogs)
                locate(
                    held.path,
                    held.collection,
                    [*numbered("dialog", (d.image for d in held.dialogs))],
                )
    for side, relevance in (("train", layout.train_relevance), ("val", layout.val_relevance)):
        with data.gathering_problems():
            if relevance and side in data.dialogs:
                data.relevance[side] = read_relevance(root / relevance, data.dialogs[side])
    with data.gathering_problems():
        if layout.val_references and "val" in data.dialogs:
            data.references = read_references(root / layout.val_references, data.dialogs["val"])
    for side, captions in (("train", layout.train_captions), ("val", layout.val_captions)):
        with data.gathering_problems():
            if captions:
                written = data.captions[side] = read_captions(root / captions)
                locate(written.path, f"{side}2014", [*numbered("annotation", written.images)])
    for side, source, target in (
        ("train", layout.train_source, layout.train_target),
        ("val", layout.val_source, layout.val_target),
        ("test", layout.test_source, layout.test_target),
    ):
        with data.gathering_problems():
            if source and target:
                data.parallel[side] = read_parallel(root / source, root / target)
    for file in (data.questions.get("train"), data.dialogs.get("train")):
        if file and len(set(data.pictures.get(file.path, ()))) == 1:
            data.problems.append(
                f"{file.path} is about one image, which leaves none to hold out. Add more."
            )
    return data

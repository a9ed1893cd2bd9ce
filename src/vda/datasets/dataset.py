"""A whole data set, read and checked in one pass that gathers every problem."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from vda.datasets.coco import CaptionFile, read_captions
from vda.datasets.layout import Layout, is_table
from vda.datasets.parallel import read_parallel
from vda.datasets.picture_index import PictureIndex
from vda.datasets.records import numbered, parse_each
from vda.datasets.rounds import Place, read_references, read_relevance
from vda.datasets.visdial import DialogFile, read_dialogs
from vda.datasets.vqa import QuestionFile, read_question_ids, read_question_table, read_questions
from vda.errors import InputError

VALIDATION_SHARE = 0.2  # of the pictures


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
    cp_test: set[int] = field(default_factory=set)  # the official VQA-CP's test questions
    # Each record's picture, by kind and side, such as ("dialogs", "val").
    pictures: dict[tuple[str, str], list[str]] = field(default_factory=dict)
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

    def locate(path: Path, collection: str, images: Iterable[tuple[str, Any]]) -> list[str]:
        if index is None:
            return [f"{path.name}, {at}" if image is None else str(image) for at, image in images]
        return parse_each(path, images, lambda image: index.find(image, collection))

    for side, questions, annotations in (
        ("train", layout.train_questions, layout.train_annotations),
        ("val", layout.val_questions, layout.val_annotations),
    ):
        with data.gathering_problems():
            if questions:
                taken = (q.id for file in data.questions.values() for q in file.questions)
                asked = data.questions[side] = (
                    read_question_table(root / questions, max(taken, default=0) + 1)
                    if is_table(questions)
                    else read_questions(root / questions, root / str(annotations))
                )
                places = ((_place(q.line, f"question {q.id}"), q.image) for q in asked.questions)
                data.pictures["questions", side] = locate(asked.path, asked.collection, places)
    for side, dialogs in (("train", layout.train_dialogs), ("val", layout.val_dialogs)):
        with data.gathering_problems():
            if dialogs:
                held = data.dialogs[side] = read_dialogs(root / dialogs)
                places = (
                    (_place(d.line, at), d.image) for at, d in numbered("dialog", held.dialogs)
                )
                data.pictures["dialogs", side] = locate(held.path, held.collection, places)
    for side, captions in (("train", layout.train_captions), ("val", layout.val_captions)):
        with data.gathering_problems():
            if captions:
                written = data.captions[side] = read_captions(root / captions)
                images = numbered("annotation", written.images)
                data.pictures["captions", side] = locate(written.path, f"{side}2014", images)
    _read_extras(root, data)
    _hold_out_validation(data)
    return data


def _place(line: int, otherwise: str) -> str:
    return f"line {line}" if line else otherwise


def _read_extras(root: Path, data: Dataset) -> None:
    """The files that name no pictures."""
    layout = data.layout
    for side, relevance in (("train", layout.train_relevance), ("val", layout.val_relevance)):
        with data.gathering_problems():
            if relevance and side in data.dialogs:
                data.relevance[side] = read_relevance(root / relevance, data.dialogs[side])
    with data.gathering_problems():
        if layout.val_references and "val" in data.dialogs:
            data.references = read_references(root / layout.val_references, data.dialogs["val"])
    with data.gathering_problems():
        if layout.cp_train_questions and layout.cp_test_questions:
            data.cp_test = _cp_test(
                root / layout.cp_train_questions, root / layout.cp_test_questions, data
            )
    for side, source, target in (
        ("train", layout.train_source, layout.train_target),
        ("val", layout.val_source, layout.val_target),
        ("test", layout.test_source, layout.test_target),
    ):
        with data.gathering_problems():
            if source and target:
                data.parallel[side] = read_parallel(root / source, root / target)


def _cp_test(train_path: Path, test_path: Path, data: Dataset) -> set[int]:
    train, test = read_question_ids(train_path), read_question_ids(test_path)
    ids = {question.id for file in data.questions.values() for question in file.questions}
    if astray := ids - (train ^ test):
        raise InputError(
            f"{test_path} and {train_path.name}: {len(astray):,} questions, first {min(astray)}, "
            "are in both or in neither. Copy the two again, or remove them to rebuild the split."
        )
    if ids and not ids & test:
        raise InputError(f"{test_path} has none of the questions. Remove it, and its train file.")
    return ids & test


def _hold_out_validation(data: Dataset) -> None:
    """Where there is no file for it. Questions and dialogs give up the same pictures."""
    wanted = {"questions": data.layout.val_questions, "dialogs": data.layout.val_dialogs}
    known = {
        kind: data.pictures[kind, "train"] for kind in wanted if (kind, "train") in data.pictures
    }
    every = {picture for kind in known if not wanted[kind] for picture in known[kind]}
    order = sorted(every, key=lambda picture: sha256(picture.encode(errors="replace")).digest())
    chosen = set(order[: round(VALIDATION_SHARE * len(order))])
    for kind, pictures in known.items():
        files, distinct, least = getattr(data, kind), set(pictures), 2 if wanted[kind] else 3
        if len(distinct) < least:
            data.problems.append(
                f"{files['train'].path} is about fewer than {least} images, which leaves none to "
                "hold out. Add more."
            )
        elif not wanted[kind]:
            if not 0 < len(held := chosen & distinct) < len(distinct) - 1:
                held = {next(picture for picture in order if picture in distinct)}
            whole = files["train"]
            for side in ("train", "val"):
                kept = [(picture in held) == (side == "val") for picture in pictures]
                files[side] = whole._replace(**{kind: list(compress(getattr(whole, kind), kept))})
                data.pictures[kind, side] = list(compress(pictures, kept))

"""Questions or dialogs whose answers are not known: a challenge's test split, or a user's file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.datasets.picture_index import PictureIndex
from vda.datasets.records import field, numbered, parse_each, read_json, require_records
from vda.datasets.tables import SUFFIXES, suffix
from vda.datasets.visdial import Dialog, DialogFile, Round, read_dialogs
from vda.datasets.vqa import new_id
from vda.errors import InputError


class Unlabelled(NamedTuple):
    file: DialogFile  # a single question is a dialog of one round, and an unknown answer is ""
    ids: list[int] | None = None  # of VQA's questions


def read_unlabelled(path: Path) -> Unlabelled:
    if suffix(path) not in (*SUFFIXES, ".json"):
        raise InputError(f"{path} is of no known kind. Save it as {', '.join(SUFFIXES)} or .json.")
    if suffix(path) == ".json":
        content = read_json(path)
        if not (isinstance(content, dict) and "data" in content):
            return _questions(path, content)
    return Unlabelled(read_dialogs(path, answered=False))


def locate(asked: Unlabelled, index: PictureIndex) -> list[str]:
    """The key of each one's picture."""
    file = asked.file
    places = (
        (f"line {dialog.line}" if dialog.line else place, dialog.image)
        for place, dialog in numbered("question" if asked.ids else "dialog", file.dialogs)
    )
    collection = file.collection.replace("-dev", "")  # VQA's test-dev is part of its test split
    return parse_each(file.path, places, lambda image: index.find(image, collection))


def _questions(path: Path, content: Any) -> Unlabelled:
    header = content if isinstance(content, dict) else {"questions": content}
    found: dict[int, Dialog] = {}

    def parse(record: Any) -> None:
        question_id, turn = (
            new_id(record, found),
            Round(field(record, "question", str), "", None, None),
        )
        found[question_id] = Dialog(field(record, "image_id", int), "", [turn])

    records = require_records(path, header.get("questions"), "questions")
    parse_each(path, numbered("question", records), parse)
    file = DialogFile(path, str(header.get("data_subtype", "")), [], list(found.values()))
    return Unlabelled(file, list(found))


def with_options(asked: Unlabelled, task: str) -> DialogFile:
    """Only a dialog's last round is ranked. The others borrow its options, to fill the arrays."""
    file, images = asked.file, set()
    if (task == "vqa") != bool(asked.ids):
        wanted = "VQA's questions, each with its question_id" if task == "vqa" else "dialogs"
        raise InputError(f"{file.path} does not hold {wanted}. Correct unlabelled in params.yaml.")
    dialogs, answers = [], [*file.answers, ""]
    for number, dialog in enumerate(file.dialogs, 1):
        options = np.zeros(1, np.int32) if asked.ids else dialog.rounds[-1].options
        if options is None or not (asked.ids or dialog.image not in images):
            fault = (
                "its last round has no answer_options" if options is None else "its image recurs"
            )
            raise InputError(f"{file.path}, dialog {number}: {fault}. Use the challenge's file.")
        images.add(dialog.image)
        rounds = [turn._replace(options=options, gt_index=0) for turn in dialog.rounds]
        answers += [turn.answer for turn in rounds if turn.answer]
        dialogs.append(dialog._replace(rounds=rounds))
    return file._replace(answers=answers, dialogs=dialogs)

"""Questions or dialogs whose answers are not known: a challenge's test split, or a user's file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.datasets.dialogs import read_dialogs
from vda.datasets.picture_index import Naming, PictureIndex
from vda.datasets.records import (
    Problems,
    field,
    numbered,
    parse_each,
    read_json,
    require_records,
    starts_with,
)
from vda.datasets.roles import NO_OPTIONS, Options
from vda.datasets.sheets import suffix
from vda.datasets.visdial import Dialog, DialogFile, Round, is_visdial
from vda.datasets.vqa import new_id
from vda.errors import InputError


class Unlabelled(NamedTuple):
    file: DialogFile  # a single question is a dialog of one round, and an unknown answer is ""
    ids: list[int] | None = None  # of VQA's questions


def read_unlabelled(path: Path, options: Options = NO_OPTIONS, side: str = "") -> Unlabelled:
    """Read the file's questions or dialogs. With a `side`, only the rows of that split."""
    if suffix(path) == ".json" and not is_visdial(path) and _is_vqa_question_file(path):
        return _questions(path, read_json(path))
    file = read_dialogs(path, answered=False, options=options)
    named = (d._replace(name=d.name or n) for n, d in enumerate(file.dialogs, 1))
    if not (kept := [dialog for dialog in named if side in ("", dialog.side)]):
        raise InputError(f"{path} has no row with {options.test_where}. Correct --test-where.")
    return Unlabelled(file._replace(dialogs=kept))


def _is_vqa_question_file(path: Path) -> bool:
    """Whether the file holds only questions with their ids and image ids, as VQA's files do."""
    numbered_as = r'(?=.*"question_id"\s*:\s*\d)(?=.*"image_id"\s*:\s*\d)(?=.*"question"\s*:)'
    more = r'(?!.*"(\w*answers?|options|choices|hint|split|image)"\s*:)'
    return starts_with(path, rf'(?s)^(?=\s*\[|.*"questions"){numbered_as}{more}', 2**16)


def locate(asked: Unlabelled, index: PictureIndex, beside: str = ".") -> list[str]:
    """The key of each question's or dialog's image."""
    file, problems = asked.file, Problems()
    records = (
        Naming(dialog.place or place, dialog.image, dialog.rounds[-1].row.id, dialog.side)
        for place, dialog in numbered("question" if asked.ids else "dialog", file.dialogs)
    )
    collection = file.collection.replace("-dev", "")  # VQA's test-dev is part of its test split
    keys = index.locate(file.path, collection, beside, records, problems)
    problems.require_none()
    return keys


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
    """Give every round the options of the last, to fill the arrays. Only the last one is ranked."""
    file, images = asked.file, set()
    if (task == "vqa") != bool(asked.ids):
        wanted = "VQA's questions, each with its question_id" if task == "vqa" else "dialogs"
        raise InputError(f"{file.path} does not hold {wanted}. Correct unlabelled in params.yaml.")
    dialogs, answers = [], [*file.answers, ""]
    for number, dialog in enumerate(file.dialogs, 1):
        options = np.zeros(1, np.int32) if asked.ids else dialog.rounds[-1].options
        if options is None or not (asked.ids or dialog.image not in images):
            fault = (
                "its last round has no answer_options"
                if options is None
                else "its image occurs twice"
            )
            raise InputError(f"{file.path}, dialog {number}: {fault}. Use the challenge's file.")
        images.add(dialog.image)
        rounds = [turn._replace(options=options, gt_index=0) for turn in dialog.rounds]
        answers += [turn.answer for turn in rounds if turn.answer]
        dialogs.append(dialog._replace(rounds=rounds))
    return file._replace(answers=answers, dialogs=dialogs)

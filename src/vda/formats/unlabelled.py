"""Questions or dialogs whose answers are not known: a challenge's test split, or a user's file."""

from pathlib import Path
from typing import Any, NamedTuple

from vda.errors import InputError
from vda.formats.picture_index import PictureIndex
from vda.formats.records import field, numbered, parse_each, read_json, require_records
from vda.formats.tables import SUFFIXES, suffix
from vda.formats.visdial import Dialog, DialogFile, Round, read_dialogs
from vda.formats.vqa import new_id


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

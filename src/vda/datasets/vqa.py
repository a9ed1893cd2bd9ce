"""Questions with their answers: in the files of VQA v2 and OK-VQA, or in a table."""

import re
import sys
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from vda.datasets.ambiguities import require_splits
from vda.datasets.columns import Columns
from vda.datasets.records import (
    Fault,
    field,
    numbered,
    parse_each,
    read_json,
    read_list,
    require_records,
)
from vda.datasets.tables import Row, commonest, require_columns, require_filled, rows_of
from vda.datasets.words import words_in
from vda.errors import InputError

ANSWER_TYPES = ("yes/no", "number", "other")
MAX_ANSWERS = 100  # to one question
_NUMBER = re.compile(r"[-+]?\d[\d.,]*|zero|one|two|three|four|five|six|seven|eight|nine|ten")


class Annotation(NamedTuple):
    question_type: str
    answer_type: str
    consensus: str  # the files' multiple_choice_answer
    answers: tuple[str, ...]  # one per annotator
    image: int | None = None  # where a file of annotations says so


class Question(NamedTuple):
    id: int
    image: int | str | None  # an id or a file's name; None in data with no images
    text: str
    annotation: Annotation
    row: Row = Row()  # what else a table says about the question

    @property
    def place(self) -> str:
        return self.row.place

    @property
    def side(self) -> str:
        return self.row.side

    @property
    def posed(self) -> str:
        return self.row.posed if self.row.is_posed else self.text


class QuestionFile(NamedTuple):
    path: Path
    collection: str  # of its images, such as "train2014"; empty if the file names none
    questions: list[Question]


def read_annotations(path: Path) -> dict[int, Annotation]:
    found: dict[int, Annotation] = {}

    def parse(record: Any) -> None:
        question_id = new_id(record, found)
        answers = tuple(sys.intern(field(a, "answer", str)) for a in field(record, "answers", list))
        if not 1 <= len(answers) <= MAX_ANSWERS:
            raise Fault(
                f"question {question_id} has {len(answers)} answers. Give 1 to {MAX_ANSWERS}"
            )

        def given(key: str) -> str:
            return "" if record.get(key) is None else field(record, key, str)

        consensus = given("multiple_choice_answer") or commonest(answers)
        kind = given("answer_type") or answer_type(consensus, "")
        image = record["image_id"] if type(record.get("image_id")) is int else None
        found[question_id] = Annotation(given("question_type"), kind, consensus, answers, image)

    parse_each(path, numbered("annotation", read_list(path, "annotations")), parse)
    return found


def read_questions(path: Path, annotations_path: Path) -> QuestionFile:
    """The questions, joined with their annotations."""
    content = read_json(path)
    header = content if isinstance(content, dict) else {"questions": content}
    records = require_records(path, header.get("questions"), "questions")
    annotations = read_annotations(annotations_path)
    found: dict[int, Question] = {}

    def parse(record: Any) -> None:
        question_id = new_id(record, found)
        if question_id not in annotations:
            raise Fault(
                f"question {question_id} is not in {annotations_path.name}. Annotate or remove it"
            )
        image, text = field(record, "image_id", int), field(record, "question", str)
        found[question_id] = Question(question_id, image, text, annotations[question_id])

    parse_each(path, numbered("question", records), parse)
    if orphans := annotations.keys() - found.keys():
        raise InputError(
            *(
                f"{annotations_path}: question {orphan} is not in {path.name}. "
                "Add the question, or remove its annotation."
                for orphan in sorted(orphans)
            )
        )
    return QuestionFile(path, str(header.get("data_subtype", "")), list(found.values()))


def questions_in(table: Columns, first_id: int = 1) -> QuestionFile:
    """A table's questions, numbered in order. A question's type is its first two words."""

    def parse(numbered_row: tuple[int, Row]) -> Question:
        number, row = numbered_row
        if len(row.answers) > MAX_ANSWERS:
            raise Fault(f"it has {len(row.answers):,} answers. Give at most {MAX_ANSWERS}")
        first_words = " ".join(words_in(row.question.lower())[:2])
        kind = answer_type(consensus := row.consensus, row.categories.get("answer_type", ""))
        note = Annotation(first_words, kind, consensus, row.answers)
        return Question(number, row.image or None, row.question, note, row)

    path = table.sheet.path
    if holds_dialogs(table):
        unread = (r for r in ("dialog", "round", "history") if r in table.roles)
        raise InputError(
            f"{path} holds dialogs. Put it in visdial/, or name it with --table. For single "
            f"questions, add {' '.join(f'--column {role}=' for role in unread) or '--column'}."
        )
    require_columns(table)
    require_filled(table, rows := rows_of(table), answered=True)
    require_splits(table, rows)
    places = ((row.place, (n, row)) for n, row in enumerate(rows, first_id))
    return QuestionFile(path, "", parse_each(path, places, parse))


def holds_dialogs(table: Columns) -> bool:
    """Whether a table has whole dialogs, rows that share a dialog id, or several round numbers."""
    ids, rounds = (table.values(table.roles.get(role, "")) for role in ("dialog", "round"))
    is_whole = bool({"conversation", "history"} & {*table.roles})
    return is_whole or len({*rounds}) > 1 or (any(ids) and len({*ids}) < len(ids))


@lru_cache(maxsize=4096)
def answer_type(answer: str, stated: str) -> str:
    """One of VQA's three answer types. Any other type that a table states is a category."""
    if (stated := re.sub(r"yes[\W_]*no", "yes/no", stated.lower())) in ANSWER_TYPES:
        return stated
    if (answer := answer.lower().rstrip(".!")) in ("yes", "no"):
        return "yes/no"
    return "number" if _NUMBER.fullmatch(answer) else "other"


def by_ten_people(notes: Collection[Annotation]) -> bool:
    """Whether most questions have ten answers, as in the benchmarks, unlike a user's own data."""
    return 2 * sum(len(note.answers) == 10 for note in notes) > len(notes)


def read_question_ids(path: Path) -> set[int]:
    """The question ids of one split of the official VQA-CP, whose records are those of VQA v2."""
    records = numbered("question", read_list(path, "questions"))
    return set(parse_each(path, records, lambda record: field(record, "question_id", int)))


def new_id(record: Any, seen: dict[int, Any]) -> int:
    if (question_id := field(record, "question_id", int)) in seen:
        raise Fault(f"question_id {question_id} occurs twice. Give each question its own")
    return question_id

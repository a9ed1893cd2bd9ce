"""VQA v2 questions, annotations and results."""

import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

from vda.datasets.records import (
    Fault,
    field,
    numbered,
    parse_each,
    read_json,
    read_list,
    require_records,
)
from vda.datasets.tables import Row, read_rows
from vda.errors import InputError

ANSWER_TYPES = ("yes/no", "number", "other")
MAX_ANSWERS = 100  # to one question
_NUMBER = re.compile(r"[-+]?\d[\d.,]*|zero|one|two|three|four|five|six|seven|eight|nine|ten")


class Annotation(NamedTuple):
    question_type: str
    answer_type: str
    consensus: str  # the files' multiple_choice_answer
    answers: tuple[str, ...]  # one per person


class Question(NamedTuple):
    id: int
    image: int | str | None  # an id or a file's name; None in data with no pictures
    text: str
    annotation: Annotation
    line: int = 0  # in a table


class QuestionFile(NamedTuple):
    path: Path
    collection: str  # of its pictures, such as "train2014"; empty if the file names none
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
        if (answer_type := field(record, "answer_type", str)) not in ANSWER_TYPES:
            raise Fault(f'"answer_type" is {answer_type!r}. Use {", ".join(ANSWER_TYPES)}')
        found[question_id] = Annotation(
            field(record, "question_type", str),
            answer_type,
            field(record, "multiple_choice_answer", str),
            answers,
        )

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


def read_question_table(path: Path, first_id: int = 1) -> QuestionFile:
    """Its questions are numbered in order. A question's type is its first two words."""

    def parse(numbered_row: tuple[int, Row]) -> Question:
        question_id, row = numbered_row
        if len(row.answers) > MAX_ANSWERS:
            raise Fault(f"it has {len(row.answers):,} answers. Give at most {MAX_ANSWERS}")
        opening = " ".join(re.findall(r"\w+", row.question.lower())[:2])
        note = Annotation(opening, _answer_type(row), row.consensus, row.answers)
        return Question(question_id, row.image or None, row.question, note, row.line)

    rows = ((f"line {row.line}", (n, row)) for n, row in enumerate(read_rows(path), first_id))
    return QuestionFile(path, "", parse_each(path, rows, parse))


def _answer_type(row: Row) -> str:
    if row.answer_type:
        if (stated := re.sub(r"yes[\W_]*no", "yes/no", row.answer_type.lower())) in ANSWER_TYPES:
            return stated
        raise Fault(f'"answer_type" is {row.answer_type!r}. Use {", ".join(ANSWER_TYPES)}')
    answer = row.consensus.lower().rstrip(".!")
    return (
        "yes/no" if answer in ("yes", "no") else "number" if _NUMBER.fullmatch(answer) else "other"
    )


def read_question_ids(path: Path) -> set[int]:
    """Of one side of the official VQA-CP, whose records are those of VQA v2."""
    records = numbered("question", read_list(path, "questions"))
    return set(parse_each(path, records, lambda record: field(record, "question_id", int)))


def read_predictions(path: Path, annotations: dict[int, Annotation]) -> list[str]:
    """A results file's answers, in the order of `annotations`, whose ids it must match."""
    found: dict[int, str] = {}

    def parse(record: Any) -> None:
        if (question_id := new_id(record, found)) not in annotations:
            raise Fault(f"question {question_id} has no annotation. Score against its own split")
        found[question_id] = field(record, "answer", str)

    parse_each(path, numbered("prediction", read_list(path)), parse)
    if missing := sorted(annotations.keys() - found.keys()):
        raise InputError(
            f"{path} lacks {len(missing):,} of the annotated questions, first {missing[0]}. "
            "Answer every question."
        )
    return [found[question_id] for question_id in annotations]


def new_id(record: Any, seen: dict[int, Any]) -> int:
    if (question_id := field(record, "question_id", int)) in seen:
        raise Fault(f"question_id {question_id} occurs twice. Give each question its own")
    return question_id

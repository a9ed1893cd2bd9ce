"""Anyone's answers to questions, set beside the true ones."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from vda.datasets.answers import cell_text, one_answer
from vda.datasets.columns import NO_OPTIONS, Columns, Options
from vda.datasets.records import Fault, parse_each, read_bytes, require_records
from vda.datasets.sheets import read_sheet, suffix
from vda.datasets.tables import open_table, picture_named
from vda.datasets.visdial import dialogs_in, is_visdial, read_dialogs
from vda.datasets.vqa import (
    Annotation,
    Question,
    answer_type,
    by_ten_people,
    questions_in,
    read_annotations,
)
from vda.errors import InputError

_PREDICTED = re.compile(
    r"(model_)?(pred(iction|icted)?|response|output|generation|completion)s?"
    r"|(pred|predicted|model|generated)_(answer|text|label)"
)
_GUARD = re.compile(r"^'(?= *[=+\-@\t\r])")  # which keeps a spreadsheet from running the text


class Truth(NamedTuple):
    path: Path
    questions: list[Question]
    scored: list[int]  # those of its test side, or else of its val side, or else all
    official: bool  # whether VQA's own normalization holds


class Prediction(NamedTuple):
    place: str
    answer: str
    id: str
    image: str
    question: str | None
    true_answer: str


def read_truth(path: Path, options: Options = NO_OPTIONS) -> Truth:
    """VQA's annotations, or any table of questions or of dialogs, whose rounds then count."""
    start = read_bytes(path, start=2**16).replace(b"\0", b"") if suffix(path) == ".json" else b""
    if (
        b'"answers"' in start
        and b'"question_id"' in start
        and not re.search(rb'"question"\s*:', start)
    ):
        notes = read_annotations(path)
        questions = [
            Question(id_, note.image, "", note, name=str(id_)) for id_, note in notes.items()
        ]
        return Truth(path, questions, [*range(len(questions))], by_ten_people(questions))
    table = None if is_visdial(path) else open_table(path, options)
    if table and not {"conversation", "dialog"} & table.roles.keys():
        questions = questions_in(table).questions
    else:
        dialogs = (dialogs_in(table) if table else read_dialogs(path)).dialogs
        questions = [
            Question(n, d.image, turn.question, _note(turn.answer), d.place, side=d.side)
            for n, (d, turn) in enumerate(((d, turn) for d in dialogs for turn in d.rounds), 1)
        ]
    sides = {question.side for question in questions}
    if options.test_where and "test" not in sides:
        raise InputError(f"{path} has no row with {options.test_where}. Correct --test-where.")
    side = next((side for side in ("test", "val") if side in sides), None)
    return Truth(
        path, questions, [n for n, q in enumerate(questions) if side in (None, q.side)], False
    )


def read_predictions(path: Path) -> list[Prediction]:
    """Beside a column such as "prediction", the column "answer" is the truth."""
    sheet = read_sheet(path, {"prediction", "answer", "question", "question_id", "id"})
    table, plain = Columns(sheet, Options({"answer": ""})), ("answer", "text")
    names = [name for name in sheet.columns if _PREDICTED.fullmatch(name)]
    names = names or [name for name in plain if name in sheet.columns][:1]
    if len(names) != 1 or (names[0] not in plain and {"answer", "true_answer"} <= {*sheet.columns}):
        require_records(path, sheet.records, "predictions")
        raise InputError(
            f"{path} does not show which column holds the predictions. Its columns are "
            f'{", ".join(sheet.columns)}. Call that one "prediction", and no other like it.'
        )
    [said], named = names, table.roles.get("id", "id")
    asked = None if said == "text" else table.roles.get("question")
    true = "answer" if said not in plain and "answer" in sheet.columns else "true_answer"

    def parse(n: int) -> Prediction:
        place, record = sheet.records[n]

        def text(name: str) -> str:
            return _GUARD.sub("", cell_text(name, record.get(name)))

        if said not in record:
            raise Fault(f'"{said}" is missing. Add it')
        image = _GUARD.sub("", picture_named(record.get(table.roles.get("image", ""))))
        question = text(asked) if asked else None
        answer, truth = (
            _GUARD.sub("", one_answer(name, record.get(name))) for name in (said, true)
        )
        return Prediction(place, answer, text(named), image, question, truth)

    require_records(path, sheet.records, "predictions")
    return parse_each(path, ((place, n) for n, (place, _) in enumerate(sheet.records)), parse)


def own_truth(path: Path, predictions: list[Prediction]) -> Truth:
    """From the column true_answer, which `vda predict` writes."""
    if not all(found.true_answer for found in predictions):
        raise InputError(f"{path} lacks true answers. Name their file with --annotations.")
    questions = [
        Question(
            n, found.image or None, found.question or "", _note(found.true_answer), name=found.id
        )
        for n, found in enumerate(predictions, 1)
    ]
    return Truth(path, questions, [*range(len(questions))], False)


def answers_to(truth: Truth, path: Path, predictions: list[Prediction]) -> list[str]:
    """In the order of `truth.scored`. The letter of an option stands for its text."""
    ours, theirs = _keys(truth, path, predictions)
    rows, scored = defaultdict(list), set(truth.scored)
    everything = len(predictions) > len(scored)  # and then equal questions come in the file's order
    for n, question in enumerate(truth.questions):
        rows[ours(question)].append(n)
    found: dict[int, str] = {}

    def parse(prediction: Prediction) -> None:
        name = f"question {prediction.id or repr(prediction.question or prediction.image):.80}"
        if (key := theirs(prediction)) not in rows:
            raise Fault(f"{name} has no annotation. Score against its own split")
        if not (free := [n for n in rows[key] if n not in found]):
            raise Fault(f"{name} occurs twice. Give each question one answer")
        found[min(free, key=lambda n: not everything and n not in scored)] = prediction.answer

    parse_each(path, ((prediction.place, prediction) for prediction in predictions), parse)
    if missing := [truth.questions[n] for n in truth.scored if n not in found]:
        raise InputError(
            f"{path} lacks {len(missing):,} of the annotated questions, first "
            f"{missing[0].place or missing[0].id}. Answer every question, or choose the test rows "
            "with --test-where."
        )
    return [
        truth.questions[n].options.get(found[n].strip("(). ").lower(), found[n])
        for n in truth.scored
    ]


def _keys(
    truth: Truth, path: Path, predictions: list[Prediction]
) -> tuple[Callable[[Question], Hashable], Callable[[Prediction], Hashable]]:
    """The file's own ids if they fit, and otherwise the picture and the question."""
    first, sample = truth.questions[0], predictions[0]
    both_show = bool(sample.image) and first.image is not None and not first.annotation.image

    def key(image: object, text: str | None) -> tuple[str, str]:
        return str(image or "") * both_show, " ".join((text or "").lower().split())

    def fits(prediction: Prediction) -> bool:
        if not (question := by_id.get(prediction.id)):
            return False
        ours = key(_file_name(question.image), prediction.question and question.text)
        return ours == key(_file_name(prediction.image), prediction.question)

    by_id = {question.name: question for question in truth.questions if question.name}
    if len(by_id) == len(truth.questions) and all(map(fits, predictions)):
        return lambda q: q.name, lambda p: p.id
    if sample.question is not None and any(question.text for question in truth.questions):
        return lambda q: key(q.image, q.text), lambda p: key(p.image, p.question)
    if sample.id:
        return lambda q: q.name or str(q.id), lambda p: p.id
    if both_show:  # as in VizWiz, which asks one question about each
        return lambda q: _file_name(q.image), lambda p: _file_name(p.image)
    raise InputError(f"{path} does not say which question each answer is for. Add a question_id.")


def _file_name(image: object) -> str:
    return PureWindowsPath(str(image)).name


def _note(answer: str) -> Annotation:
    return Annotation("", answer_type(answer, ""), answer, (answer,))

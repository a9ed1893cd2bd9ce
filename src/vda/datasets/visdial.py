"""Dialogs: in the VisDial v1.0 layout, one a line as JSON, or one round a row in a table."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.datasets.records import (
    Fault,
    field,
    numbered,
    parse_each,
    read_json,
    require_records,
    require_whole,
    text_list,
)
from vda.datasets.tables import Row, column_name, json_lines, read_rows, suffix
from vda.errors import InputError

MAX_ROUNDS, MAX_OPTIONS = 50, 1000


class Round(NamedTuple):
    question: str
    answer: str
    options: np.ndarray | None  # indices into the file's `answers`; None if it gives no candidates
    gt_index: int | None


class Dialog(NamedTuple):
    image: int | str | None  # an id or a file's name; None in data with no pictures
    caption: str
    rounds: list[Round]
    line: int = 0  # where it starts, in a file of lines
    name: str = ""  # its id, if the file gives one


class DialogFile(NamedTuple):
    path: Path
    collection: str  # of its pictures, such as "val2018"; empty if the file names none
    answers: list[str]
    dialogs: list[Dialog]

    @property
    def option_counts(self) -> set[int]:
        return {len(r.options) for d in self.dialogs for r in d.rounds if r.options is not None}


def read_dialogs(path: Path, answered: bool = True) -> DialogFile:
    """Unless they are `answered`, a round may lack its answer, which is then empty."""
    readers = {".jsonl": _read_lines, ".csv": _read_table, ".tsv": _read_table}
    file = readers.get(suffix(path), _read_official)(path, answered)
    if len(counts := file.option_counts) > 1:
        raise InputError(
            f"{path}: its rounds have from {min(counts)} to {max(counts)} answer_options. "
            "Give all the same number, or none."
        )
    return file


def _read_official(path: Path, answered: bool) -> DialogFile:
    content = read_json(path, _pack_options)
    try:
        data = field(content, "data", dict)
        questions, answers = text_list(data, "questions"), text_list(data, "answers")
    except Fault as fault:
        raise InputError(f"{path} is not in the VisDial layout: {fault}.") from None

    def parse_round(record: Any) -> Round:
        question = questions[_index(record, "question", len(questions))]
        known = answered or record.get("answer") is not None
        answer = answers[_index(record, "answer", len(answers))] if known else ""
        if (options := record.get("answer_options")) is None:
            return Round(question, answer, None, None)
        if (
            not isinstance(options, np.ndarray)
            or options.min() < 0
            or options.max() >= len(answers)
        ):
            raise Fault(f'"answer_options" is wrong. List numbers from 0 to {len(answers) - 1}')
        return _with_options(record, question, answer, options, answers if answered else None)

    records = numbered("dialog", require_records(path, data.get("dialogs"), "dialogs"))
    dialogs = parse_each(path, records, lambda record: _dialog(record, parse_round))
    return DialogFile(path, str(content.get("split", "")), answers, dialogs)


def _pack_options(record: dict[str, Any]) -> dict[str, Any]:
    """Pack options while parsing: as Python ints, those of VisDial's train file take 4 GB."""
    if isinstance(options := record.get("answer_options"), list):
        with suppress(ValueError):  # what stays a list is reported, with its place
            if (packed := np.array(options)).dtype.kind == "i" and packed.ndim == 1:
                record["answer_options"] = packed.clip(-1, 2**31 - 1).astype(np.int32)
    return record


def _read_table(path: Path, answered: bool) -> DialogFile:
    """Rows with one `dialog` id and one picture form a dialog. Any other row stands alone.

    As merged cells are saved, a row may leave out the id or the picture of the dialog above it.
    """
    groups: dict[tuple[str | int, str], list[Row]] = {}
    latest: dict[str | int, str] = {}  # each dialog's picture
    name: str | int = 0
    for row in read_rows(path, answered):
        goes_on = isinstance(name, str) and row.image in ("", latest[name])
        name = row.dialog or (name if goes_on else row.line)
        latest[name] = row.image or latest.get(name, "")
        groups.setdefault((name, latest[name]), []).append(row)

    def parse(rows: list[Row]) -> Dialog:
        if len(captions := {row.caption for row in rows} - {""}) > 1:
            raise Fault(f"dialog {rows[0].dialog} has {len(captions)} captions. Keep one")
        _require_few(rows)
        rounds = [Round(r.question, r.consensus, None, None) for r in rows]
        first = rows[0]
        label = first.dialog or first.question_id
        return Dialog(first.image or None, "".join(captions), rounds, first.line, label)

    records = ((f"line {rows[0].line}", rows) for rows in groups.values())
    return DialogFile(path, "", [], parse_each(path, records, parse))


def _read_lines(path: Path, answered: bool) -> DialogFile:
    lines = [(f"line {n}", (n, record)) for n, record in json_lines(path, numbers=None)]
    if not any(isinstance(record.get("dialog"), list) for _, (_, record) in lines):
        return _read_table(path, answered)
    answers: list[str] = []
    numbers: dict[str, int] = {}

    def number(text: str) -> int:
        if numbers.setdefault(text, len(answers)) == len(answers):
            answers.append(text)
        return numbers[text]

    def parse_round(record: Any) -> Round:
        if isinstance(record, dict):
            record = {column_name(key): value for key, value in record.items()}
            if type(record.get("answer")) is int:
                record["answer"] = str(record["answer"])
        question = field(record, "question", str)
        answer = field(record, "answer", str) if answered or record.get("answer") else ""
        if record.get("answer_options") is None:
            return Round(question, answer, None, None)
        if not (texts := text_list(record, "answer_options")):
            raise Fault('"answer_options" is empty. List the candidates, or remove it')
        options = np.array([number(text) for text in texts], np.int32)
        return _with_options(record, question, answer, options, answers if answered else None)

    def parse(line: int, record: dict[str, Any]) -> Dialog:
        name = str(record.get("dialog_id", ""))
        require_whole("dialog_id", name)
        return _dialog(record, parse_round)._replace(line=line, name=name)

    dialogs = parse_each(path, lines, lambda at: parse(*at))
    return DialogFile(path, "", answers, dialogs)


def _dialog(record: Any, parse_round: Callable[[Any], Round]) -> Dialog:
    records = _require_few(field(record, "dialog", list))
    caption = "" if record.get("caption") is None else field(record, "caption", str)
    image: int | str | None = None
    if "image" in record:
        image = field(record, "image", str)
    elif "image_id" in record:
        image = field(record, "image_id", int)
    rounds = []
    for place, item in numbered("round", records):
        try:
            rounds.append(parse_round(item))
        except Fault as fault:
            raise Fault(f"in {place} of image {image}, {fault}") from None
    if not rounds:
        raise Fault('"dialog" is empty. Give it a round, or remove it')
    return Dialog(image, caption, rounds)


def _with_options(
    record: Any, question: str, answer: str, options: np.ndarray, answers: list[str] | None
) -> Round:
    if len(options) > MAX_OPTIONS:
        raise Fault(f'"answer_options" has {len(options):,} entries. Give at most {MAX_OPTIONS:,}')
    if answers is None:
        return Round(question, answer, options, None)
    gt_index = _index(record, "gt_index", len(options))
    if answers[options[gt_index]] != answer:
        raise Fault(f'"gt_index" {gt_index} is not the option {answer!r}. Point it at the answer')
    return Round(question, answer, options, gt_index)


def _require_few(rounds: list[Any]) -> list[Any]:
    if len(rounds) > MAX_ROUNDS:
        raise Fault(f"the dialog has {len(rounds):,} rounds. Split it into some of {MAX_ROUNDS}")
    return rounds


def _index(record: Any, key: str, size: int) -> int:
    if not 0 <= (index := field(record, key, int)) < size:
        raise Fault(f'"{key}" is {index}, out of range. Use 0 to {size - 1}')
    return index

"""Dialogs, in the VisDial v1.0 layout or as JSON Lines."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.errors import InputError
from vda.formats.records import (
    Fault,
    field,
    numbered,
    parse_each,
    read_json,
    read_text,
    require_records,
    text_list,
)


class Round(NamedTuple):
    question: str
    answer: str
    options: np.ndarray | None  # indices into the file's `answers`; None if it gives no candidates
    gt_index: int | None


class Dialog(NamedTuple):
    image: int | str | None  # an id or a file's name; None in data with no pictures
    caption: str
    rounds: list[Round]


class DialogFile(NamedTuple):
    path: Path
    collection: str  # of its pictures, such as "val2018"; empty if the file names none
    answers: list[str]
    dialogs: list[Dialog]

    @property
    def option_counts(self) -> set[int]:
        return {len(r.options) for d in self.dialogs for r in d.rounds if r.options is not None}


def read_dialogs(path: Path) -> DialogFile:
    is_lines = path.name.lower().removesuffix(".gz").endswith(".jsonl")
    file = _read_lines(path) if is_lines else _read_official(path)
    if len(counts := file.option_counts) > 1:
        raise InputError(
            f"{path}: its rounds have from {min(counts)} to {max(counts)} answer_options. "
            "Give all the same number, or none."
        )
    return file


def _read_official(path: Path) -> DialogFile:
    content = read_json(path, _pack_options)
    try:
        data = field(content, "data", dict)
        questions, answers = text_list(data, "questions"), text_list(data, "answers")
    except Fault as fault:
        raise InputError(f"{path} is not in the VisDial layout: {fault}.") from None

    def parse_round(record: Any) -> Round:
        question = questions[_index(record, "question", len(questions))]
        answer = answers[_index(record, "answer", len(answers))]
        if (options := record.get("answer_options")) is None:
            return Round(question, answer, None, None)
        if (
            not isinstance(options, np.ndarray)
            or options.min() < 0
            or options.max() >= len(answers)
        ):
            raise Fault(f'"answer_options" is wrong. List numbers from 0 to {len(answers) - 1}')
        return _with_options(record, question, answer, options, answers)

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


def _read_lines(path: Path) -> DialogFile:
    answers: list[str] = []
    numbers: dict[str, int] = {}

    def number(text: str) -> int:
        if numbers.setdefault(text, len(answers)) == len(answers):
            answers.append(text)
        return numbers[text]

    def parse_round(record: Any) -> Round:
        question, answer = field(record, "question", str), field(record, "answer", str)
        if record.get("answer_options") is None:
            return Round(question, answer, None, None)
        if not (texts := text_list(record, "answer_options")):
            raise Fault('"answer_options" is empty. List the candidates, or remove it')
        options = np.array([number(text) for text in texts], np.int32)
        return _with_options(record, question, answer, options, answers)

    def parse_line(line: str) -> Dialog:
        try:
            return _dialog(json.loads(line), parse_round)
        except json.JSONDecodeError as error:
            raise Fault(
                f"truncated or not JSON at column {error.colno}. Write one whole dialog a line"
            ) from None

    lines = [
        (at, line) for at, line in numbered("line", read_text(path).split("\n")) if line.strip()
    ]
    dialogs = parse_each(path, require_records(path, lines, "dialogs"), parse_line)
    return DialogFile(path, "", answers, dialogs)


def _dialog(record: Any, parse_round: Callable[[Any], Round]) -> Dialog:
    caption = field(record, "caption", str)
    image: int | str | None = None
    if "image" in record:
        image = field(record, "image", str)
    elif "image_id" in record:
        image = field(record, "image_id", int)
    rounds = []
    for place, item in numbered("round", field(record, "dialog", list)):
        try:
            rounds.append(parse_round(item))
        except Fault as fault:
            raise Fault(f"in {place} of image {image}, {fault}") from None
    if not rounds:
        raise Fault('"dialog" is empty. Give it a round, or remove it')
    return Dialog(image, caption, rounds)


def _with_options(
    record: Any, question: str, answer: str, options: np.ndarray, answers: list[str]
) -> Round:
    gt_index = _index(record, "gt_index", len(options))
    if answers[options[gt_index]] != answer:
        raise Fault(f'"gt_index" {gt_index} is not the option {answer!r}. Point it at the answer')
    return Round(question, answer, options, gt_index)


def _index(record: Any, key: str, size: int) -> int:
    if not 0 <= (index := field(record, key, int)) < size:
        raise Fault(f'"{key}" is {index}, out of range. Use 0 to {size - 1}')
    return index

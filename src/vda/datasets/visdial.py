"""Dialogs, and the VisDial v1.0 layout."""

from collections.abc import Callable, Mapping, Sequence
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
    starts_with,
    text_list,
)
from vda.datasets.sheets import suffix
from vda.datasets.tables import Row
from vda.errors import InputError

MAX_ROUNDS, MAX_OPTIONS = 50, 1000
_START = r'^\s*\{(?:[^{\[])*"data"\s*:\s*\{\s*"(questions|answers|dialogs)"'


class Round(NamedTuple):
    question: str
    answer: str
    options: np.ndarray | None  # indices into the file's `answers`; None if it gives no candidates
    gt_index: int | None
    row: Row = Row()  # what else a table says about the round

    @property
    def posed(self) -> str:
        return self.row.posed if self.row.is_posed else self.question


class Dialog(NamedTuple):
    image: int | str | None  # an id or a file's name; None in data with no images
    caption: str
    rounds: list[Round]
    place: str = ""  # where it starts, in a table
    name: str | int = ""  # its id, if the file gives one
    side: str = ""  # train, val or test, if the table says


class DialogFile(NamedTuple):
    path: Path
    collection: str  # of its images, such as "val2018"; empty if the file names none
    answers: list[str]
    dialogs: list[Dialog]

    @property
    def option_counts(self) -> set[int]:
        return {len(r.options) for d in self.dialogs for r in d.rounds if r.options is not None}


def are_single_questions(dialogs: Sequence[Dialog]) -> bool:
    return not any(d.caption or d.rounds[1:] or d.rounds[0].options is not None for d in dialogs)


def is_visdial(path: Path) -> bool:
    """Whether the file is in VisDial's own layout, judging by its name or its start."""
    return "visdial_1.0_" in path.name.lower() or (
        suffix(path) == ".json" and starts_with(path, _START, 4096)
    )


def joined(files: Sequence[DialogFile]) -> DialogFile:
    """Merge files under the first one's path. All rounds need equally many options, or none."""
    file, path = files[0], files[0].path
    for other in files[1:]:
        start = len(file.answers)
        moved = [
            dialog._replace(
                rounds=[
                    turn._replace(options=_shifted_options(start, turn)) for turn in dialog.rounds
                ]
            )
            for dialog in other.dialogs
        ]
        file = file._replace(answers=file.answers + other.answers, dialogs=file.dialogs + moved)
    if len(counts := file.option_counts) > 1:
        raise InputError(
            f"{path}: its rounds have from {min(counts)} to {max(counts)} answer_options. "
            "Give all the same number, or none."
        )
    return file


def _shifted_options(start: int, turn: Round) -> np.ndarray | None:
    return None if turn.options is None else turn.options + start


def read_visdial(path: Path, answered: bool) -> DialogFile:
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
        return with_candidates(record, question, answer, options, answers if answered else None)

    records = numbered("dialog", require_records(path, data.get("dialogs"), "dialogs"))
    dialogs = parse_each(path, records, lambda record: _dialog(record, parse_round))
    return joined([DialogFile(path, str(content.get("split", "")), answers, dialogs)])


def _pack_options(record: dict[str, Any]) -> dict[str, Any]:
    """Pack options while parsing: as Python ints, those of VisDial's train file take 4 GB."""
    if isinstance(options := record.get("answer_options"), list):
        with suppress(ValueError):  # what stays a list is reported, with its place
            if (packed := np.array(options)).dtype.kind == "i" and packed.ndim == 1:
                record["answer_options"] = packed.clip(-1, 2**31 - 1).astype(np.int32)
    return record


def _dialog(record: Any, parse_round: Callable[[Any], Round]) -> Dialog:
    records = require_few(field(record, "dialog", list))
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


def with_candidates(
    record: Any,
    question: str,
    answer: str,
    options: np.ndarray,
    answers: Sequence[str] | Mapping[int, str] | None,
) -> Round:
    if len(options) > MAX_OPTIONS:
        raise Fault(f'"answer_options" has {len(options):,} entries. Give at most {MAX_OPTIONS:,}')
    if answers is None:
        return Round(question, answer, options, None)
    gt_index = _index(record, "gt_index", len(options))
    if answers[options[gt_index]] != answer:
        raise Fault(f'"gt_index" {gt_index} is not the option {answer!r}. Point it at the answer')
    return Round(question, answer, options, gt_index)


def require_few(rounds: list[Any]) -> list[Any]:
    if len(rounds) > MAX_ROUNDS:
        raise Fault(
            f"the dialog has {len(rounds):,} rounds. Split it into parts of at most {MAX_ROUNDS}"
        )
    return rounds


def _index(record: Any, key: str, size: int) -> int:
    if not 0 <= (index := field(record, key, int)) < size:
        raise Fault(f'"{key}" is {index}, out of range. Use 0 to {size - 1}')
    return index

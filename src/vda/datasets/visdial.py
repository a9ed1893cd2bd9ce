"""Dialogs: in the VisDial v1.0 layout, or in a table with a round or a whole dialog in each row."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vda.datasets.answers import cell_list, cell_text
from vda.datasets.columns import NO_OPTIONS, Columns, Options
from vda.datasets.conversations import in_sentences, rounds_in
from vda.datasets.records import (
    Fault,
    field,
    numbered,
    parse_each,
    read_bytes,
    read_json,
    require_records,
    text_list,
)
from vda.datasets.sheets import suffix
from vda.datasets.tables import Categories, Row, open_table, picture_named, require_columns, rows_of
from vda.errors import InputError

MAX_ROUNDS, MAX_OPTIONS = 50, 1000


class Round(NamedTuple):
    question: str
    answer: str
    options: np.ndarray | None  # indices into the file's `answers`; None if it gives no candidates
    gt_index: int | None
    categories: Categories = {}  # noqa: RUF012


class Dialog(NamedTuple):
    image: int | str | None  # an id or a file's name; None in data with no pictures
    caption: str
    rounds: list[Round]
    place: str = ""  # where it starts, in a table
    name: str | int = ""  # its id, if the file gives one
    side: str = ""  # train, val or test, if the table says


class DialogFile(NamedTuple):
    path: Path
    collection: str  # of its pictures, such as "val2018"; empty if the file names none
    answers: list[str]
    dialogs: list[Dialog]

    @property
    def option_counts(self) -> set[int]:
        return {len(r.options) for d in self.dialogs for r in d.rounds if r.options is not None}


def is_visdial(path: Path) -> bool:
    """Whether it is in VisDial's own layout, which its name or its start shows."""
    start = read_bytes(path, start=4096).replace(b"\0", b"") if suffix(path) == ".json" else b""
    return (
        bool(re.search(rb'"data"\s*:\s*\{\s*"[a-z]', start)) or "visdial_1.0_" in path.name.lower()
    )


def read_dialogs(path: Path, answered: bool = True, options: Options = NO_OPTIONS) -> DialogFile:
    """Unless they are `answered`, a round may lack its answer, which is then empty."""
    if is_visdial(path):
        return joined([_read_official(path, answered)])
    return dialogs_in(open_table(path, options), answered)


def dialogs_in(table: Columns, answered: bool = True) -> DialogFile:
    read = _whole_dialogs if "conversation" in table.roles else _single_rounds
    return joined([read(table, answered)])


def joined(files: Sequence[DialogFile]) -> DialogFile:
    """As one, under the first one's path. All its rounds must have as many options, or none."""
    file, path = files[0], files[0].path
    for other in files[1:]:
        start = len(file.answers)
        moved = [
            dialog._replace(
                rounds=[turn._replace(options=_past(start, turn)) for turn in dialog.rounds]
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


def _past(start: int, turn: Round) -> np.ndarray | None:
    return None if turn.options is None else turn.options + start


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


def _single_rounds(table: Columns, answered: bool) -> DialogFile:
    """Rows with one `dialog` id and one picture form a dialog. Any other row stands alone.

    As merged cells are saved, a row may leave out the id or the picture of the dialog above it.
    With numbered rounds and no id, a dialog goes on for as long as the number rises.
    """
    groups: dict[tuple[str | int, str], list[Row]] = {}
    latest: dict[str | int, str] = {}  # each dialog's picture
    name: str | int = -1
    before: float = np.inf  # the number of the row above
    for n, row in enumerate(rows_of(table, answered=answered)):
        number = int(row.round) if row.round.isdecimal() and len(row.round) < 9 else -np.inf
        goes_on = (isinstance(name, str) or number > before) and row.image in ("", latest[name])
        name, before = row.dialog or (name if goes_on else n), number if number >= 0 else np.inf
        latest[name] = row.image or latest.get(name, "")
        groups.setdefault((name, latest[name]), []).append(row)

    def parse(rows: list[Row]) -> Dialog:
        first = rows[0]
        if len(captions := {row.caption for row in rows} - {""}) > 1:
            raise Fault(f"dialog {first.dialog} has {len(captions)} captions. Keep one")
        if len(sides := {row.side for row in rows} - {""}) > 1:
            raise Fault(
                f"dialog {first.dialog} is in {' and '.join(sorted(sides))}. Keep it in one"
            )
        if all(row.round.isdecimal() for row in _require_few(rows)):
            rows = sorted(rows, key=lambda row: (len(row.round), row.round))
        rounds = [Round(r.question, r.consensus, None, None, r.categories) for r in rows]
        label, side = first.dialog or first.id, "".join(sides)
        return Dialog(first.image or None, "".join(captions), rounds, first.place, label, side)

    records = ((rows[0].place, rows) for rows in groups.values())
    return DialogFile(table.sheet.path, "", [], parse_each(table.sheet.path, records, parse))


def _whole_dialogs(table: Columns, answered: bool) -> DialogFile:
    require_columns(table, answered=answered)
    roles, sides, categories = table.roles, table.sides(), table.categories(set())
    answers: list[str] = []
    numbers: dict[str, int] = {}

    def number(text: str) -> int:
        if numbers.setdefault(text, len(answers)) == len(answers):
            answers.append(text)
        return numbers[text]

    def parse_round(record: Any) -> Round:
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

    def parse(n: int) -> Dialog:
        place, record = table.sheet.records[n]
        if (items := record.get(column := roles["conversation"])) is None:
            raise Fault(f'"{column}" is missing. Add it')
        items, caption = cell_list(column, items), record.get(roles.get("caption", ""))
        caption, items = in_sentences(items) or (caption, items)
        rounds, pictures = rounds_in(items)
        cell = record.get(roles.get("image", ""))
        cell = record.get("image_id") if cell is None else cell
        whole: dict[str, Any] = {"dialog": rounds, "caption": caption}
        if type(cell) is int:
            whole["image_id"] = cell
        elif named := picture_named(cell) or picture_named(pictures):
            whole["image"] = named
        dialog = _dialog(whole, parse_round)
        kinds = {name: values[n] for name, values in categories.items()}
        turns = (
            [turn._replace(categories=kinds) for turn in dialog.rounds] if kinds else dialog.rounds
        )
        name = cell_text("dialog_id", record.get(roles.get("dialog", "id")))
        return dialog._replace(rounds=turns, place=place, name=name, side=sides[n])

    places = ((place, n) for n, (place, _) in enumerate(table.sheet.records))
    return DialogFile(table.sheet.path, "", answers, parse_each(table.sheet.path, places, parse))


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

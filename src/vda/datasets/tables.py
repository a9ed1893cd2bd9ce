"""A user's table, as rows of a question and its answers."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vda.datasets.answers import AnswerReader, cell_text
from vda.datasets.columns import NO_OPTIONS, Columns, Options
from vda.datasets.records import Fault, parse_each, require_records
from vda.datasets.sheets import read_sheet

Categories = Mapping[str, str]  # a row's value in each column that is one


class Row(NamedTuple):
    """A cell is empty where the table lacks its column."""

    place: str
    question: str
    answers: tuple[str, ...]
    image: str
    caption: str
    dialog: str
    round: str
    id: str
    side: str  # train, val or test
    categories: Categories
    options: Mapping[str, str]  # of a multiple-choice question, by their letters

    @property
    def consensus(self) -> str:
        """The commonest answer, and the first of equals."""
        return self.answers[0] if len(self.answers) == 1 else commonest(self.answers)


def commonest(answers: tuple[str, ...]) -> str:
    return Counter(answers).most_common(1)[0][0]


def by_column(rows: list[Categories]) -> dict[str, list[str]]:
    """Empty where a row's table lacks the column."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


def open_table(path: Path, options: Options = NO_OPTIONS) -> Columns:
    return Columns(read_sheet(path, options.keys), options)


def require_columns(table: Columns, *, answered: bool) -> None:
    if not table.has_questions:
        raise table.refusal('has no column "question"', "question")
    if answered and not table.has_answers:
        raise table.refusal('has no column "answer"', "answer")
    require_records(table.sheet.path, table.sheet.records, "rows")


def rows_of(table: Columns, *, answered: bool = True) -> list[Row]:
    """Unless they are `answered`, a row may lack its answer, which is then empty."""
    require_columns(table, answered=answered)
    read_answers, sides = AnswerReader(table), table.sides()
    categories = table.categories(read_answers.taken)
    asked, image = table.roles["question"], table.roles.get("image")
    others = [table.roles.get(role) for role in ("caption", "dialog", "round", "id")]

    def parse(n: int) -> Row:
        place, record = table.sheet.records[n]
        if not (answers := read_answers(record)) and answered:
            raise Fault("it has no answer. Fill one in, or remove the row")
        if not (question := cell_text("question", record.get(asked))) and not answered:
            raise Fault("its question is empty. Fill it in, or remove the row")
        if not answered and record.get("answer_options"):
            raise Fault(
                '"answer_options" is read only in the rounds of a whole dialog. Remove it, or '
                'write lines such as {"dialog": [{"question": "...", "answer_options": ["a"]}]}'
            )
        caption, dialog, turn, id_ = [cell_text(c, record.get(c)) if c else "" for c in others]
        named = picture_named(record.get(image)) if image else ""
        kinds = {name: values[n] for name, values in categories.items()}
        about = caption, dialog, turn, id_, sides[n], kinds, read_answers.lettered(record)
        return Row(place, question, answers or ("",), named, *about)

    places = ((place, n) for n, (place, _) in enumerate(table.sheet.records))
    rows = parse_each(table.sheet.path, places, parse)
    if empty := [row.place for row in rows if not row.question]:
        table.warnings.append(
            f"{table.sheet.path}: {len(empty):,} questions are empty, first in {empty[0]}."
        )
    return rows


def picture_named(cell: Any) -> str:
    """By text, in a list of one, or in an object with its path or its address."""
    if isinstance(cell, list):
        if cell[1:]:
            raise Fault(f"it has {len(cell)} pictures. Give it one, or remove it")
        cell = cell[0] if cell else None
    if isinstance(cell, dict):
        cell = cell.get("path") or cell.get("url")
    return cell_text("image", cell)

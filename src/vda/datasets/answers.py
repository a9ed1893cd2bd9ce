"""A table's true answers: one answer, several, or the correct one of some options."""

import re
from contextlib import suppress
from typing import Any

from vda.datasets.advice import flag
from vda.datasets.cells import AS_A_LIST, Number, cell_list, cell_text, nested
from vda.datasets.columns import Columns
from vda.datasets.options import (
    Choices,
    are_numbers,
    are_spelt_out,
    first_number,
    lettered_in,
    may_be_either,
    option_columns,
    place_of,
)
from vda.datasets.paths import step
from vda.datasets.records import Fault
from vda.datasets.sheets import Record
from vda.errors import InputError

WITHHELD = {"-1", "?"}  # what a test set has throughout, in place of answers that are not public


class AnswerReader:
    """Decides once, for a whole table, where its answers and options are, and how they relate."""

    def __init__(self, table: Columns) -> None:
        self._table, self._main = table, table.roles.get("answer", "")
        self._answers, self._options = self._columns()
        table.also_read = [*self._answers, *self._options]
        table.require_distinct(table.also_read)
        self._require_single_answers()
        answered = []
        for _, record in table.sheet.records if self._options else ():
            with suppress(Fault):
                answers, options = self._written(record)
                answered += [(answers[0], options)] if options and len(answers) == 1 else []
        answered = [pair for pair in answered if pair[0] not in WITHHELD]
        is_either = (
            "answer" not in table.options.columns
            and "true_" not in self._main
            and may_be_either(answered)
        )
        are_places = re.search("(idx|index)$", self._main) or are_numbers(answered)
        if table.first_option is None and answered and (are_places or is_either):
            table.first_option = first_number(answered) if are_places else None
            if table.first_option is None:
                spelt = table.sheet.columns[self._main or self._answers[0]]
                raise InputError(
                    f"{table.sheet.path}: its column {spelt} numbers the options, and nothing "
                    f"shows whether from 0 or from 1. Add {flag('answer_from_0', spelt)} or "
                    f"{flag('answer_from_1', spelt)}."
                    + f" If it holds their texts, add {flag('answer', spelt)}."
                    * (not are_places)
                )
        self._spelt_out = table.first_option is None and are_spelt_out(answered)

    def __call__(self, record: Record) -> tuple[tuple[str, ...], Choices]:
        """A record's answers and options. An answer that names an option becomes its text."""
        answers, options = self._written(record)

        def spelt_out(answer: str) -> str:
            place = place_of(answer, options, self._table.first_option, self._spelt_out)
            if place is not None and 0 <= place < len(options) and options[place]:
                return options[place]
            if place is not None and len(answers) == 1:
                raise Fault(f"its answer is option {answer}, which it lacks. Fill that in")
            return answer

        return (*(map(spelt_out, answers) if options else answers),), options

    def _written(self, record: Record) -> tuple[list[str], Choices]:
        found = [answer for name in self._answers for answer in answers_in(name, record.get(name))]
        cells = [record.get(name) for name in self._options]
        options = options_in(cells[0] if len(cells) == 1 else cells) if cells else ()
        return found or answers_in(self._main, record.get(self._main)), options

    def _columns(self) -> tuple[list[str], list[str]]:
        """The answer columns and the option columns. answer_1 and so on may be either."""
        table, main = self._table, [*filter(None, [self._main])]
        options = [*filter(None, [table.roles.get("options")])]
        if "options" not in {*table.roles, *table.options.columns}:
            renamed = {re.sub("^answer", "option", name): name for name in table.free}
            options = [renamed[name] for name in option_columns([*renamed])]
        if not any(re.fullmatch(r"\D+0?[01]", name) for name in table.numbered):
            return main + table.numbered, options  # then `answer` is the first
        rows = [
            [*filter(None, row)] for row in zip(*map(table.values, table.numbered), strict=True)
        ]
        differ = [len({*map(str.lower, row)}) == len(row) for row in rows if row[1:]]
        if main and 2 * sum(differ) >= len(differ):
            return main, options or table.numbered
        if main:
            table.warnings.append(
                f"{table.sheet.path}: {table.numbered[0]} to {table.numbered[-1]} are read as "
                f"annotators' answers. To read {main[0]} alone, add {flag('answer', main[0])}."
            )
        return table.numbered, options

    def _require_single_answers(self) -> None:
        """Refuse cells with ten answers and a separator, which would be read as one answer."""
        table = self._table
        texts = [c for c in table.cells(self._main)[:200] if type(c) is str and c[:1] != "["]
        for mark in () if "answer" in table.options.columns else ",;|":
            parts = [[*map(str.strip, text.split(mark))] for text in texts]
            if 2 * sum(len(some) == 10 > len({*some}) for some in parts) > len(texts):
                spelt = table.sheet.columns[self._main]
                path = f"split({step(spelt)}, '{mark}')"
                raise InputError(
                    f"{table.sheet.path}: its column {spelt} seems to hold ten answers in a cell. "
                    f"If it does, add {flag('answer', path)}. {AS_A_LIST} to need no flag. If each "
                    "cell is one answer, name the column with --column."
                )


def options_in(cell: Any) -> Choices:
    """A cell's options, from a list, an object keyed by letter, or text like "A. red B. green"."""
    if isinstance(cell := nested(cell), dict):
        cell = cell["text"] if "text" in cell else [cell[key] for key in sorted(cell)]
    if not isinstance(cell, list | tuple):
        if (text := cell_text("options", cell)) and not lettered_in(text):
            cure = 'Write them as ["a", "b"], or add --column "options=split(options, \'|\')"'
            raise Fault(f"its options are {text!r:.40}. {cure} with their separator")
        return lettered_in(text)
    texts = [cell_text("options", x.get("text", x) if isinstance(x, dict) else x) for x in cell]
    while texts and not texts[-1]:
        texts.pop()
    if len(plain := lettered_in("\n".join(texts))) == len(texts):
        texts = [*plain]
    return (*texts,) if len({*texts}) > 1 else ()


def answers_in(name: str, cell: Any) -> list[str]:
    """The answers in a cell.

    A list of bare numbers is one answer (a box or a point), unless it has ten numbers or the
    column's name is a plural.
    """
    values = cell_list(name, cell)
    if values and all(isinstance(value, list) for value in values):  # several boxes
        return [str(values).replace("'", "")]
    texts = [cell_text(name, v.get("answer", v) if isinstance(v, dict) else v) for v in values]
    if len({*texts}) > 1 and all(type(value) in (int, float, Number) for value in values):
        is_box = len(texts) == 4 and (len({*texts}) > 2 or len({*map(len, texts)}) > 1)
        if len(texts) != 10 and (is_box or not name.endswith("answers")):
            return [f"[{', '.join(texts)}]"]
    return [text for text in texts if text]


def one_answer(name: str, cell: Any) -> str:
    """A prediction, which may be in a list of one. A box is formatted as in a table's answers."""
    while isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    with suppress(Fault):
        if len(found := answers_in(name, cell)) <= 1:
            return "".join(found)
    return cell_text(name, cell)

"""A table's answers: one, several people's, or the right one of some options."""

import ast
import json
import re
from contextlib import suppress
from typing import Any
from unicodedata import normalize

from vda.datasets.columns import Columns
from vda.datasets.records import Fault, require_whole
from vda.datasets.sheets import Record

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\d[\d.]*""")
_STARTS_A_LIST = re.compile(r"""\s*\[\s*(['"{]|-?\d.*[, ].*\]$)""")
_NUMBER = re.compile(r"-?[\d.]+")
_OPTION = re.compile(r"(option|choice)_?(\d+|[a-h])|[a-h]|options|choices")
_AS_A_LIST = 'Write one or more as ["a", "b"], or in the columns answer_1, answer_2 and so on'


class AnswerReader:
    """Decides once, for a whole table, which of its columns are votes and which are options."""

    def __init__(self, columns: Columns) -> None:
        self._main, numbered = columns.roles.get("answer"), columns.numbered
        self._votes = [*filter(None, [self._main]), *numbered]
        self._options = [name for name in columns.sheet.columns if _OPTION.fullmatch(name)]
        if any(re.fullmatch(r"\D+0?[01]", name) for name in numbered):  # else `answer` is the first
            rows = [
                [*filter(None, row)] for row in zip(*map(columns.values, numbered), strict=True)
            ]
            rows = [row for row in rows if row[1:]]
            differ = sum(len({*map(str.lower, row)}) == len(row) for row in rows)
            if self._main and 2 * differ >= len(rows):
                self._votes, self._options = [self._main], numbered
            else:
                self._votes = numbered
            if self._main and self._main not in self._votes:
                columns.warnings.append(
                    f"{columns.sheet.path}: {numbered[0]} to {numbered[-1]} are read as people's "
                    f"answers. To read {self._main} alone, add --column answer={self._main}."
                )
            elif differ > 0.9 * len(rows) and not self._main and len(numbered) > 2:
                columns.warnings.append(
                    f"{columns.sheet.path}: {numbered[0]} to {numbered[-1]} are read as people's "
                    "answers, yet they always differ. If they are options, say which column holds "
                    "the right one with --column answer=NAME."
                )
        elif not numbered:  # which --column answer=NAME leaves out
            self._options += [n for n in columns.sheet.columns if re.fullmatch(r"answer_?\d+", n)]
        self.taken = {*self._votes, *self._options}
        self._labels = self._labels_of(columns) if self._main and self._options else ""

    def __call__(self, record: Record) -> tuple[str, ...]:
        found = [answer for name in self._votes for answer in _answers(name, record.get(name))]
        if not found and self._main:
            found = _answers(self._main, record.get(self._main))
        if found and self._labels:
            options, place = self._options_of(record), self._labels.index(found[0].lower())
            if place >= len(options) or not options[place]:
                raise Fault(f"its answer is option {found[0]}, which it lacks. Fill that in")
            return (options[place],)
        return tuple(found)

    def lettered(self, record: Record) -> dict[str, str]:
        """The options, by the letters or digits that a prediction may give in their place."""
        if not self._options:
            return {}
        with suppress(Fault):
            options = self._options_of(record)
            pairs = zip(self._labels or "abcdefgh", options, strict=False)
            return {label: text for label, text in pairs if label not in map(str.lower, options)}
        return {}

    def _options_of(self, record: Record) -> list[str]:
        cells = [record.get(name) for name in self._options]
        cells = cell_list("options", cells[0]) if len(cells) == 1 else cells
        return [cell_text("options", cell) for cell in cells]

    def _labels_of(self, columns: Columns) -> str:
        """The letters or digits by which the answers name an option; "" if they spell it out."""
        given = [value.lower() for value in columns.values(self._main or "")]
        if not all(len(value) <= 1 for value in given):
            return ""
        with suppress(Fault):
            options = [[*map(str.lower, self._options_of(r))] for _, r in columns.sheet.records]
            most, marks = max(map(len, options)), {*given} - {""}
            if most < 2 or all(not g or g in row for g, row in zip(given, options, strict=True)):
                return ""
            fitting = [s for s in ("abcdefgh", "0123456789", "123456789") if marks <= {*s[:most]}]
            if fitting[1:]:
                fault = "numbers its options, and nothing shows whether from 0 or from 1"
                raise columns.refusal(f"{fault}, so write the answers out", "answer")
            return "".join(fitting)
        return ""


def cell_text(name: str, value: Any) -> str:
    if isinstance(value, str):
        if value.isascii():
            return value.strip()
        require_whole(name, value)
        return normalize("NFC", value).strip().replace("\xa0", "\xa0" if name == "image" else " ")
    if isinstance(value, list | dict | bytes):
        raise Fault(f'"{name}" is {value!r:.40}. Make it text')
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def cell_list(name: str, cell: Any) -> list[Any]:
    """A list as JSON, pandas or NumPy writes it. The last has no commas."""
    if not (isinstance(cell, str) and _STARTS_A_LIST.match(cell)):
        return cell if isinstance(cell, list) else [cell]
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_float=str)
    with suppress(ValueError, SyntaxError, RecursionError, TypeError):
        if (cell := cell.strip()).startswith("[{"):  # records, as in VQA's answers
            return list(ast.literal_eval(cell))
        if re.fullmatch(r"\[[,\s]*\]", _ITEM.sub("", cell)):
            items = _ITEM.findall(cell)
            return [ast.literal_eval(item) if item[0] in "'\"" else item for item in items]
    raise Fault(f'"{name}" starts like a list, and is none. {_AS_A_LIST}')


def one_answer(name: str, cell: Any) -> str:
    """A prediction. A box is spelt as a table's is."""
    with suppress(Fault):
        if len(found := _answers(name, cell)) == 1:
            return found[0]
    return cell_text(name, cell)


def _answers(name: str, cell: Any) -> list[str]:
    values = cell_list(name, cell)
    if values == [cell]:
        if isinstance(cell, str) and len(cell) > 18 and max(map(cell.count, ",;|")) == 9:
            raise Fault(f'"{name}" seems to hold ten answers. {_AS_A_LIST}')
    elif values and all(isinstance(value, list) for value in values):  # several boxes
        return [str(values).replace("'", "")]
    texts = [cell_text(name, v.get("answer", v) if isinstance(v, dict) else v) for v in values]
    if len({*texts}) > 1 and all(map(_NUMBER.fullmatch, texts)):
        is_box = len(texts) == 4 and (len({*texts}) > 2 or len({*map(len, texts)}) > 1)
        is_quoted = bool(re.search(r"""['"]\d+['"]""", str(cell)))
        is_voted = len(texts) == 10 or (name == "answers" and not is_box)
        if not (is_quoted or is_voted or isinstance(values[0], dict)):  # a box or a point
            return [f"[{', '.join(texts)}]"]
    return [text for text in texts if text]

"""Rows of questions and answers, as CSV, TSV or JSON Lines. Every cell is text."""

import ast
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from unicodedata import normalize

from vda.datasets.records import Fault, parse_each, read_text, require_records, require_whole
from vda.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl")
HEADER_WITHIN = 100  # lines
_ANSWER = re.compile(r"answers?_?\d*")
SEPARATORS = ",;\t|"
_AROUND_QUESTION = re.compile(rf'[{SEPARATORS}][ "]*question\b|\bquestion[ "]*[{SEPARATORS}]', re.I)
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d[\d.]*""")
_AS_A_LIST = 'Write one or more as ["a", "b"], or in the columns answer_1, answer_2 and so on'
_COLUMNS = {"image", "question", "caption", "answer_type", "dialog"}
_ALIASES = {"image_id": "image", "dialog_id": "dialog", "dialogue": "dialog"}


class Row(NamedTuple):
    """A cell is empty where the file lacks its column."""

    line: int
    question: str
    answers: tuple[str, ...]
    image: str = ""
    caption: str = ""
    answer_type: str = ""
    dialog: str = ""
    question_id: str = ""  # read only where there are no answers to learn from

    @property
    def consensus(self) -> str:
        """The commonest answer, and the first of equals."""
        return Counter(self.answers).most_common(1)[0][0]


def suffix(path: PurePath | str) -> str:
    return PurePath(str(path).lower().removesuffix(".gz")).suffix


def read_rows(path: Path, answered: bool = True) -> list[Row]:
    found = json_lines(path) if suffix(path) == ".jsonl" else _separated(path, answered)
    records = [(f"line {line}", (line, cells)) for line, cells in found]
    require_records(path, records, "rows")
    return parse_each(path, records, lambda record: _row(*record, answered))


def json_lines(path: Path, numbers: type | None = str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line, and with its keys spelt as ours."""

    def parse(line: str) -> dict[str, Any]:
        try:
            record = json.loads(line, parse_int=numbers, parse_float=numbers)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "colno", 1)
            raise Fault(f"truncated or not JSON at column {at}. Write one object a line") from None
        if not isinstance(record, dict):
            raise Fault("not an object. Write one object a line")
        return {column_name(key): value for key, value in record.items()}

    lines = {n: line for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()}
    records = parse_each(path, ((f"line {n}", line) for n, line in lines.items()), parse)
    return zip(lines, records, strict=True)


def column_name(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().lower())


def _separated(path: Path, answered: bool) -> list[tuple[int, dict[str, Any]]]:
    lines = io.StringIO(read_text(path)).readlines()
    start, separator, names = _header(path, lines, answered)
    try:
        return _records(path, lines, start, separator, names, csv.QUOTE_MINIMAL)
    except InputError as error:
        if separator == "\t":  # most programs write tabs with no quoting at all
            with suppress(InputError):
                return _records(path, lines, start, separator, names, csv.QUOTE_NONE)
        raise error


def _records(
    path: Path, lines: list[str], start: int, separator: str, names: list[str], quoting: Any
) -> list[tuple[int, dict[str, Any]]]:
    spaced = re.compile(rf'(?<=[^{separator}" ]") +(?=[{separator}]|$)')  # after a closing quote
    body = (spaced.sub("", line) if '" ' in line else line for line in lines[start:])
    reader = csv.reader(
        body, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    line, records, faults = start + 1, [], []
    try:
        for cells in reader:
            if any(map(str.strip, cells[len(names) :])):
                cure = f"Put text that holds {separator!r} in double quotes"
                faults.append((line, f"more cells than the header has. {cure}"))
            elif separator == "\t" and any("\n" in cell and "\t" in cell for cell in cells):
                faults.append((line, "a quote swallows the next rows. Write it twice"))
            elif any(map(str.strip, cells)) and [*map(column_name, cells[: len(names)])] != names:
                records.append((line, dict(zip(names, cells, strict=False))))
            line = start + reader.line_num + 1
    except csv.Error as error:
        cure = "Close the cell's quotes, and write a quote within it twice"
        limit = f"A cell holds at most {csv.field_size_limit():,} characters"
        faults.append((line, f"{error}. {cure}. {limit}"))
    if faults:
        raise InputError(*(f"{path}, line {line}: {fault}." for line, fault in faults))
    return records


def _header(path: Path, lines: list[str], answered: bool) -> tuple[int, str, list[str]]:
    """The last line of the row that names our columns, its separator, and all its names."""
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        if not answered and column_name(line.strip().strip('"')) == "question":
            return number + 1, "\t", ["question"]
        if not (ours := _AROUND_QUESTION.search(line)):
            continue
        with suppress(csv.Error):  # other columns' names may hold commas, so they are not sniffed
            separator = csv.Sniffer().sniff(ours[0].replace('"', ""), SEPARATORS).delimiter
            reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
            names = [column_name(cell) for cell in next(reader)]
            while not names[-1]:
                names.pop()
            if "question" in names and (not answered or any(map(_ANSWER.fullmatch, names))):
                read = [name for name in names if name in _COLUMNS or _ANSWER.fullmatch(name)]
                if twice := [name for name in read if read.count(name) > 1]:
                    raise InputError(
                        f'{path}, line {number + 1}: two columns are named "{twice[0]}". Rename '
                        "one; several answers go in answer_1, answer_2 and so on."
                    )
                return number + reader.line_num, separator, names
    columns = 'columns "question" and "answer"' if answered else 'column "question"'
    raise InputError(
        f"{path}: none of the first {HEADER_WITHIN} lines names the {columns}. Add a header such "
        f"as image,question{',answer' * answered}."
    )


def _row(line: int, record: dict[str, Any], answered: bool) -> Row:
    named = {_ALIASES[key]: record[key] for key in _ALIASES if key in record} | record
    if "question" not in named:
        raise Fault('"question" is missing. Add it')
    several = [key for key in named if _ANSWER.fullmatch(key)]
    if any(re.fullmatch(r"answers|answers?_?0?[01]", key) for key in several):
        several = [key for key in several if key != "answer"]  # which then only sums them up
    answers = [answer for key in several for answer in _answers(key, named[key])]
    if not (answers := answers or _answers("answer", named.get("answer"))) and answered:
        raise Fault("it has no answer. Fill one in, or remove the row")
    cells = {key: _text(key, named[key]) for key in _COLUMNS if key in named}
    if not answered:
        if not cells["question"]:
            raise Fault("its question is empty. Fill it in, or remove the row")
        if named.get("answer_options"):
            raise Fault(
                '"answer_options" is read only in the rounds of a whole dialog. Remove it, or '
                'write lines such as {"dialog": [{"question": "...", "answer_options": ["a"]}]}'
            )
        cells["question_id"] = _text("question_id", named.get("question_id"))
    return Row(line, answers=tuple(answers or [""]), **cells)


def _answers(key: str, cell: Any) -> list[str]:
    if isinstance(cell, str) and re.match(r"""\s*\[\s*(['"{]|\d.*[, ].*\]$)""", cell):
        cell = _listed(key, cell.strip())
    if isinstance(cell, str) and max(cell.count(mark) for mark in ",;|") == 9:
        raise Fault(f'"{key}" seems to hold ten answers. {_AS_A_LIST}')
    values = cell if isinstance(cell, list) else [cell]
    texts = (_text(key, v.get("answer", v) if isinstance(v, dict) else v) for v in values)
    return [text for text in texts if text]


def _listed(key: str, cell: str) -> list[Any]:
    """A list as JSON, pandas or NumPy writes it. The last has no commas."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell, parse_int=str, parse_float=str)
    with suppress(ValueError, SyntaxError, RecursionError, TypeError):
        if cell.startswith("[{"):  # VQA's own records of answers
            return list(ast.literal_eval(cell))
        if re.fullmatch(r"\[[,\s]*\]", _ITEM.sub("", cell)):
            return [
                item if item[0].isdigit() else ast.literal_eval(item)
                for item in _ITEM.findall(cell)
            ]
    raise Fault(f'"{key}" starts like a list, and is none. {_AS_A_LIST}')


def _text(key: str, value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise Fault(f'"{key}" is {value!r:.40}. Make it text')
    require_whole(key, value or "")
    text = normalize("NFC", value or "").strip()
    return text if key == "image" else text.replace("\xa0", " ")

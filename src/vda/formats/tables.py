"""Rows of questions and answers, as CSV, TSV or JSON Lines. Every cell is text."""

import ast
import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from unicodedata import normalize

from vda.errors import InputError
from vda.formats.records import Fault, parse_each, read_text, require_records, require_whole

SUFFIXES = (".csv", ".tsv", ".jsonl")
HEADER_WITHIN = 100  # lines
_ANSWER = re.compile(r"answers?_?\d*")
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


def suffix(path: PurePath | str) -> str:
    return PurePath(str(path).lower().removesuffix(".gz")).suffix


def read_rows(path: Path) -> list[Row]:
    found = json_lines(path) if suffix(path) == ".jsonl" else _separated(path)
    records = [(f"line {line}", (line, cells)) for line, cells in found]
    return parse_each(path, require_records(path, records, "rows"), lambda record: _row(*record))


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
        return {_name(key): value for key, value in record.items()}

    lines = {n: line for n, line in enumerate(read_text(path).split("\n"), 1) if line.strip()}
    records = parse_each(path, ((f"line {n}", line) for n, line in lines.items()), parse)
    return zip(lines, records, strict=True)


def _name(header: str) -> str:
    return re.sub(r"[\s_-]+", "_", header.strip().lower())


def _separated(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    lines = io.StringIO(read_text(path))
    start, separator, names = _header(path, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line, problems = start + 1, []
    try:
        for cells in reader:
            if any(map(str.strip, cells[len(names) :])):
                problems.append(
                    f"{path}, line {line}: more cells than the header has. Put text that holds "
                    f"{separator!r} in double quotes."
                )
            elif any(map(str.strip, cells)) and [*map(_name, cells)] != names:
                yield line, dict(zip(names, cells, strict=False))
            line = start + reader.line_num + 1
    except csv.Error as error:
        problems.append(
            f"{path}, line {line}: {error}. Close the cell's quotes, and write a quote within it "
            f"twice. A cell holds at most {csv.field_size_limit():,} characters."
        )
    if problems:
        raise InputError(*problems)


def _header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """The line that names our columns, its separator, and all its names."""
    for number, line in enumerate(islice(lines, HEADER_WITHIN), 1):
        with suppress(csv.Error):
            separator = csv.Sniffer().sniff(line[:4096], ",;\t|").delimiter
            [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
            names = [_name(cell) for cell in cells]
            if "question" in names and any(map(_ANSWER.fullmatch, names)):
                ours = [name for name in names if name in _COLUMNS or _ANSWER.fullmatch(name)]
                if twice := [name for name in ours if ours.count(name) > 1]:
                    raise InputError(
                        f'{path}, line {number}: two columns are named "{twice[0]}". Rename one; '
                        "several answers go in answer_1, answer_2 and so on."
                    )
                return number, separator, names
    raise InputError(
        f'{path}: none of the first {HEADER_WITHIN} lines names the columns "question" and '
        '"answer". Add a header such as image,question,answer.'
    )


def _row(line: int, record: dict[str, Any]) -> Row:
    named = {_ALIASES[key]: record[key] for key in _ALIASES if key in record} | record
    if "question" not in named:
        raise Fault('"question" is missing. Add it')
    several = [key for key in named if key != "answer" and _ANSWER.fullmatch(key)]
    answers = [answer for key in several for answer in _answers(key, named[key])]
    if not (answers := answers or _answers("answer", named.get("answer"))):
        raise Fault("it has no answer. Fill one in, or remove the row")
    cells = {key: _text(key, named[key]) for key in _COLUMNS if key in named}
    return Row(line, answers=tuple(answers), **cells)


def _answers(key: str, cell: Any) -> list[str]:
    """A cell may hold a list, as JSON or pandas writes one."""
    if isinstance(cell, str) and re.match(r"""\s*\[\s*['"]""", cell):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, RecursionError, TypeError):
                cell = list(parse(cell.strip()))
                break
    if isinstance(cell, str) and max(map(cell.count, "|;")) >= 9:
        raise Fault(
            f'"{key}" seems to hold ten answers. Write them as ["a", "b", ...], or in the columns '
            "answer_1 to answer_10"
        )
    texts = (_text(key, value) for value in (cell if isinstance(cell, list) else [cell]))
    return [text for text in texts if text]


def _text(key: str, value: Any) -> str:
    if value is not None and not isinstance(value, str):
        raise Fault(f'"{key}" is {value!r:.40}. Make it text')
    require_whole(key, value or "")
    text = normalize("NFC", value or "").strip()
    return text if key == "image" else text.replace("\xa0", " ")

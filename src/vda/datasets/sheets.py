"""Any table as records of cells. A new format is one function, and an entry in READERS."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from warnings import catch_warnings

from vda.datasets.embedded import parquet_records
from vda.datasets.records import MAX_BYTES, Fault, parse_each, parsing_json, read_bytes, readable
from vda.errors import InputError

HEADER_WITHIN = 100  # lines
SEPARATORS = ",;\t|"
SHEET = "sheet"  # the column that names a row's sheet, in a workbook with several

Record = dict[str, Any]
Records = list[tuple[str, Record]]  # each with its place, such as "line 2"
Keys = Collection[str]  # names of which the header has one


class Sheet(NamedTuple):
    path: Path
    columns: dict[str, str]  # as the file spells them, by the `column_name` that records use
    records: Records
    warnings: tuple[str, ...] = ()


def suffix(path: PurePath | str) -> str:
    return PurePath(str(path).lower().removesuffix(".gz")).suffix


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zD])", "_", header.strip())  # as in imageId
    return re.sub(r"[\s_-]+", "_", spaced.lower())


def read_sheet(path: Path, keys: Keys) -> Sheet:
    """The header is the first row with one of the `keys`, so a title may come before it."""
    if suffix(path) not in READERS:
        raise InputError(f"{path} is of no known kind. Save it as one of {', '.join(READERS)}.")
    with readable(path):
        return READERS[suffix(path)](path, keys)


def _separated(path: Path, keys: Keys) -> Sheet:
    text, warnings = _decoded(path)
    lines = io.StringIO(text, newline=None).readlines()
    candidates = []
    for number, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in [mark for mark in SEPARATORS if mark in line] or ["\t"]:
            with suppress(csv.Error):
                rest = islice(lines, number, number + HEADER_WITHIN)
                reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
                candidates.append((next(reader), number + reader.line_num, separator))
    header, start, separator = candidates[_header_among([c[0] for c in candidates] or [[]], keys)]
    names = _names(header)
    try:
        records = _split(path, lines, start, separator, names, csv.QUOTE_MINIMAL)
    except InputError as error:
        if separator != "\t":
            raise
        try:  # most programs write tabs with no quoting at all
            records = _split(path, lines, start, separator, names, csv.QUOTE_NONE)
        except InputError:
            raise error from None
    return Sheet(path, _spelt(names, header), records, warnings)


def _split(
    path: Path, lines: list[str], start: int, separator: str, names: list[str], quoting: Any
) -> Records:
    spaced = re.compile(rf'(?<=[^{separator}" ]") +(?=[{separator}]|$)')  # after a closing quote
    body = (spaced.sub("", line) if '" ' in line else line for line in lines[start:])
    reader = csv.reader(
        body, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    line, rows = start + 1, list[tuple[str, Any]]()
    try:
        for cells in reader:
            rows.append((f"line {line}", cells))
            line = start + reader.line_num + 1
    except csv.Error as error:
        cure = "Close the cell's quotes, and write a quote within it twice"
        limit = f"A cell holds at most {csv.field_size_limit():,} characters"
        rows.append((f"line {line}", Fault(f"{error}. {cure}. {limit}")))

    def check(cells: Any) -> None:
        if isinstance(cells, Fault):
            raise cells
        if any(map(str.strip, cells[len(names) :])):
            cure = f"Put text that holds {separator!r} in double quotes"
            raise Fault(f"more cells than the header has. {cure}")
        if separator == "\t" and any("\n" in cell and "\t" in cell for cell in cells):
            raise Fault("a quote swallows the next rows. Write it twice")

    parse_each(path, rows, check)
    return _records(rows, names)


def _workbook(path: Path, keys: Keys) -> Sheet:
    """Every sheet that has the first one's main columns."""
    import openpyxl

    def load(*, data_only: bool) -> dict[str, list[tuple[Any, ...]]]:
        # openpyxl warns of what it would lose on saving.
        with path.open("rb") as file, catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=data_only)
            shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in shown:
                sheet.reset_dimensions()  # which some programs state wrongly
            return {sheet.title: list(sheet.values) for sheet in shown}

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unzips past the limit of {MAX_BYTES:,} bytes. Split it.")
        sheets = typed = load(data_only=False)
        if any(str(cell).startswith("=") for rows in typed.values() for r in rows for cell in r):
            sheets = load(data_only=True)
    except (zipfile.BadZipFile, LookupError, ValueError, SyntaxError, TypeError) as error:
        raise InputError(f"{path} is no whole workbook ({error!s:.80}). Save it again.") from None

    found = {}
    for title, rows in sheets.items():  # a formula is its last result, or with none its own text
        both = (zip(*pair, strict=False) for pair in zip(rows, typed[title], strict=True))
        cells = [[_cell(text if value is None else value) for value, text in row] for row in both]
        at = _header_among(cells[:HEADER_WITHIN] or [[]], keys)
        found[title] = cells[at] if cells else [], list(enumerate(cells, 1))[at + 1 :]
    headers = [header for header, _ in found.values()]
    header = headers[_header_among(headers, keys)]
    needed = {*_names(header)}.intersection(keys) or {*_names(header)}
    alike = [title for title in found if needed <= {*_names(found[title][0])}]
    columns: dict[str, str] = {}
    records: Records = []
    for title in alike:
        where, named = (f"sheet {title}, ", {SHEET: title}) if alike[1:] else ("", {})
        rows_there = ((f"{where}row {n}", cells) for n, cells in found[title][1])
        columns |= _spelt(names := _names(found[title][0]), found[title][0])
        records += [(place, named | record) for place, record in _records(rows_there, names)]
    others = [title for title in found if title not in alike and found[title][1]]
    warnings = [
        f"{path}: the sheet {title} is not read. To have it read, give it the header of {alike[0]}."
        for title in others
    ]
    columns |= {SHEET: SHEET} if alike[1:] else {}
    return Sheet(path, columns, records, tuple(warnings))


def _cell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value).removesuffix(" 00:00:00")


def _json(path: Path, keys: Keys) -> Sheet:
    """A list of objects, bare or under a key; objects by their ids; or pandas' columns."""
    text, warnings = _decoded(path)
    with parsing_json(path):
        try:
            content = json.loads(text, parse_float=str, parse_constant=lambda _: None)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return _json_lines(path, keys)
    if isinstance(content, dict):
        content = _listed(content, keys)
    items = content if isinstance(content, list) else []
    return _of_objects(path, [(f"record {n}", item) for n, item in enumerate(items, 1)], warnings)


def _listed(content: Record, keys: Keys) -> list[Any]:
    def has_a_key(item: Any) -> bool:
        return isinstance(item, dict) and any(column_name(name) in keys for name in item)

    lists = {k: v for k, v in content.items() if isinstance(v, list) and v and has_a_key(v[0])}
    if {"columns", "data"} <= content.keys() and not lists:  # pandas' orient="split"
        with suppress(TypeError):
            return [
                dict(zip(map(str, content["columns"]), row, strict=False))
                for row in content["data"]
            ]
    are_lists = all(isinstance(value, list) for value in content.values())
    if (
        are_lists and not lists and len({*map(len, content.values())}) == 1
    ):  # a list for each column
        return [dict(zip(content, row, strict=True)) for row in zip(*content.values(), strict=True)]
    if len(lists) > 1:  # such as train and test
        return [{SHEET: name} | item for name in lists for item in lists[name] if has_a_key(item)]
    if lists or not all(isinstance(value, dict) for value in content.values()):
        return next(iter(lists.values()), [content])
    if has_a_key(content):
        rows = dict.fromkeys(chain(*content.values()))
        return [{name: cells.get(row) for name, cells in content.items()} for row in rows]
    return [{"id": name} | item for name, item in content.items()]


def _json_lines(path: Path, keys: Keys) -> Sheet:
    decoder = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)

    def parse(line: str) -> Any:
        try:
            return decoder.decode(line)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "colno", 1)
            raise Fault(f"truncated or not JSON at column {at}. Write one object a line") from None

    text, warnings = _decoded(path)
    numbered = enumerate(io.StringIO(text, newline=None), 1)
    lines = {f"line {n}": line for n, line in numbered if line.strip()}
    items = parse_each(path, lines.items(), parse)
    return _of_objects(path, list(zip(lines, items, strict=True)), warnings)


def _parquet(path: Path, keys: Keys) -> Sheet:
    return _of_objects(path, [(f"row {n}", r) for n, r in enumerate(parquet_records(path), 1)])


def _of_objects(path: Path, items: list[tuple[str, Any]], warnings: tuple[str, ...] = ()) -> Sheet:
    def parse(item: Any) -> Record:
        if not isinstance(item, dict):
            raise Fault("not an object. Write each row as one")
        spelt.update(item)
        return {column_name(key): value for key, value in item.items()}

    spelt: Record = {}
    parsed = zip(items, parse_each(path, items, parse), strict=True)
    records = [(at, r) for (at, _), r in parsed if any(v not in (None, "") for v in r.values())]
    return Sheet(path, {column_name(key): key for key in spelt}, records, warnings)


def _decoded(path: Path) -> tuple[str, tuple[str, ...]]:
    from bs4.dammit import UnicodeDammit

    if not (content := read_bytes(path)).strip():
        raise InputError(f"{path} is empty. Check that it is the right file.")
    found = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if (encoding := found.original_encoding or "").startswith("utf"):
        return found.unicode_markup or "", ()
    cure = "If letters come out wrong, save it as UTF-8"
    return found.unicode_markup or "", (f"{path} is not UTF-8, and is read as {encoding}. {cure}.",)


def _header_among(rows: Sequence[Sequence[str]], keys: Keys) -> int:
    """The first with a key and the most other cells of a header, or else the first wide one."""

    def merit(n: int) -> tuple[int, int, int]:
        names = {column_name(cell) for cell in rows[n] if cell.strip() and len(cell) < 200}
        known = len(names.intersection(keys))
        return min(known, 2), min(len(names), 2 if known else 3), -n

    return max(range(len(rows)), key=merit)


def _names(header: Sequence[str]) -> list[str]:
    """A repeated name gets a number. Whoever reads that column refuses it."""
    names = [column_name(cell) for cell in header]
    while names and not names[-1]:
        names.pop()
    return [f"{name}#{n}" if name in names[:n] else name for n, name in enumerate(names)]


def _spelt(names: list[str], header: Sequence[str]) -> dict[str, str]:
    return {name: cell.strip() for name, cell in zip(names, header, strict=False) if cell.strip()}


def _records(rows: Iterable[tuple[str, list[str]]], names: list[str]) -> Records:
    """Without empty rows, and without the header where it is repeated."""
    header = [name.partition("#")[0] for name in names]

    def is_header(cells: list[str]) -> bool:
        last = cells[len(names) - 1 : len(names)]
        if not last or last[0].strip()[-1:].lower() != header[-1][-1:]:
            return False
        return [*map(column_name, cells[: len(names)])] == header

    return [
        (place, dict(zip(names, cells, strict=False)))
        for place, cells in rows
        if any(map(str.strip, cells)) and not is_header(cells)
    ]


READERS: dict[str, Callable[[Path, Keys], Sheet]] = {
    ".csv": _separated,
    ".tsv": _separated,
    ".jsonl": _json_lines,
    ".json": _json,
    ".xlsx": _workbook,
    ".parquet": _parquet,
}

"""Any table as records of cells, and what the readers of its formats share."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from vda.datasets.cells import is_empty
from vda.datasets.records import Fault, decoded, parse_each
from vda.errors import InputError

HEADER_WITHIN = 100  # lines
SHEET = "sheet"  # the column that names a row's sheet or list, in a file with several

Record = dict[str, Any]
Records = list[tuple[str, Record]]  # each with its place, such as "line 2"


class Wanted(NamedTuple):
    keys: Collection[str]  # the header has at least one of these names
    rows: str = ""  # the path to a list whose items are the rows


class Sheet(NamedTuple):
    path: Path
    columns: dict[str, str]  # as the file spells them, by the `column_name` that records use
    records: Records
    warnings: tuple[str, ...] = ()
    pictures: Mapping[str, bytes] = {}  # those in base64, by their names in the cells


def suffix(path: PurePath | str) -> str:
    return PurePath(str(path).lower().removesuffix(".gz")).suffix


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-zD])", "_", header.strip())  # as in imageId
    return re.sub(r"[\s_-]+", "_", spaced.lower())


def table_text(path: Path) -> tuple[str, tuple[str, ...]]:
    text, warnings = decoded(path)
    if not text or text.isspace():
        raise InputError(f"{path} is empty. Check that it is the right file.")
    return text, warnings


def header_among(rows: Sequence[Iterable[str]], keys: Collection[str]) -> int:
    """The index of the header: the first row that looks most like one, or the first wide row.

    A row looks like a header if it has some of the `keys`, and other short cells.
    """

    def merit(n: int) -> tuple[int, int, int]:
        names = {column_name(cell) for cell in rows[n] if cell.strip() and len(cell) < 200}
        known = len(names.intersection(keys))
        return min(known, 2), min(len(names), 2 if known else 3), -n

    return max(range(len(rows)), key=merit, default=0)


@lru_cache(maxsize=256)
def names_of(header: tuple[str, ...]) -> list[str]:
    """The column names. A repeated name gets a number, and reading that column is refused."""
    names, seen = [], set[str]()
    for n, name in enumerate(map(column_name, header)):
        names.append(f"{name}#{n}" if name in seen else name)
        seen.add(name)
    return names


def of_grid(
    path: Path, header: Mapping[int, str], rows: Iterable[tuple[str, Mapping[int, str]]]
) -> Sheet:
    """A sheet from cells keyed by column number. A column with no header is named by its number.

    A row that repeats the header is left out.
    """
    named = {at: cell.strip() for at, cell in header.items() if cell.strip()}
    names = dict(zip(named, names_of((*named.values(),)), strict=True))
    columns, records = {names[at]: cell for at, cell in named.items()}, []
    for place, cells in rows:
        if all(cells.get(at, "").strip().lower() == cell.lower() for at, cell in named.items()):
            continue
        for at in (at for at in cells.keys() - names.keys() if cells[at].strip()):
            names[at] = f"column_{at + 1}"
            columns[names[at]] = f"column {at + 1}"
        records.append((place, {name: cells.get(at, "") for at, name in names.items()}))
    return Sheet(path, columns, records)


def of_objects(path: Path, items: list[tuple[str, Any]]) -> Sheet:
    """A sheet from objects. The columns of a row that is a list are [0], [1] and so on."""
    columns: dict[str, str] = {}

    def parse(item: Any) -> Record:
        if isinstance(item, list):
            item = {f"[{n}]": cell for n, cell in enumerate(item)}
        if not isinstance(item, dict):
            raise Fault("not an object. Write each row as one")
        record = dict(zip(names_of((*map(str, item),)), item.values(), strict=True))
        if record.keys() - columns.keys():
            columns.update(zip(record, map(str, item), strict=True))
        return record

    parsed = zip(items, parse_each(path, items, parse), strict=True)
    records = [
        (at, record) for (at, _), record in parsed if not all(map(is_empty, record.values()))
    ]
    return Sheet(path, columns, records)

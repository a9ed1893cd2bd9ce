"""CSV, with any of the usual separators."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from vda.datasets.records import MAX_BYTES, Fault, parse_each
from vda.datasets.sheets import HEADER_WITHIN, Sheet, Wanted, header_among, of_grid, table_text
from vda.errors import InputError

SEPARATORS = ",;\t|"


def read(path: Path, wanted: Wanted) -> Sheet:
    csv.field_size_limit(MAX_BYTES)  # a cell may hold an image
    text, warnings = table_text(path)
    lines, candidates = [line[:10_000] for line in islice(_lines(text), HEADER_WITHIN)], []
    for number, line in enumerate(lines):
        for separator in [mark for mark in SEPARATORS if mark in line] or ["\t"]:
            with suppress(csv.Error):
                reader = csv.reader(lines[number:], delimiter=separator, skipinitialspace=True)
                candidates.append((next(reader), number + reader.line_num, separator))
    header, start, separator = candidates[header_among([c[0] for c in candidates], wanted.keys)]
    while header and not header[-1].strip():
        header.pop()
    if '" ' in text:  # spaces after a closing quote
        text = re.sub(rf'(?m)(?<=[^{separator}" \n]") +(?=[{separator}]|\r?$)', "", text)
    try:
        rows = _rows(path, text, start, separator, len(header), csv.QUOTE_MINIMAL)
    except InputError as error:
        if separator != "\t":
            raise
        try:  # most programs write tabs with no quoting at all
            rows = _rows(path, text, start, separator, len(header), csv.QUOTE_NONE)
        except InputError:
            raise error from None
    cells = ((place, dict(enumerate(row))) for place, row in rows)
    return of_grid(path, dict(enumerate(header)), cells)._replace(warnings=warnings)


def _lines(text: str) -> Iterator[str]:
    return io.StringIO(text, newline=None)


def _rows(
    path: Path, text: str, start: int, separator: str, width: int, quoting: Any
) -> list[tuple[str, list[str]]]:
    """The rows that are not empty, each with its place."""
    body = islice(_lines(text), start, None)
    reader = csv.reader(
        body, delimiter=separator, skipinitialspace=True, strict=True, quoting=quoting
    )
    above, rows = 0, list[tuple[str, Any]]()
    try:
        for cells in reader:
            if any(cells) and any(map(str.strip, cells)):
                rows.append((f"line {start + above + 1}", cells))
            above = reader.line_num
    except csv.Error as error:
        cure = "Close the cell's quotes, and write a quote within it twice"
        rows.append((f"line {start + above + 1}", Fault(f"{error}. {cure}")))

    def check(cells: Any) -> None:
        if isinstance(cells, Fault):
            raise cells
        if any(map(str.strip, cells[width:])):
            cure = f"Put text that holds {separator!r} in double quotes"
            raise Fault(f"more cells than the header has. {cure}")
        if separator == "\t" and any("\n" in cell and "\t" in cell for cell in cells):
            raise Fault("an unclosed quote takes in the next rows. Write the quote twice")

    parse_each(path, rows, check)
    return rows

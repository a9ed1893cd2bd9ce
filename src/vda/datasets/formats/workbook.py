"""Excel workbooks. A cell is what the sheet shows, and a merged cell fills its range."""

import re
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from vda.datasets.cells import Broken
from vda.datasets.records import MAX_BYTES
from vda.datasets.sheets import HEADER_WITHIN, SHEET, Sheet, Wanted, header_among, of_grid
from vda.errors import InputError

Grid = dict[int, dict[int, str]]  # the cells that hold something, by their row and column
# Excel shows these two date formats in the machine's own locale, so they are read as ISO dates.
_LOCAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}


def read(path: Path, wanted: Wanted) -> Sheet:
    """Read every visible sheet that has the main columns of the likeliest sheet."""
    import openpyxl

    # openpyxl warns of what it would lose on saving.
    with _opened(path) as archive, path.open("rb") as file, catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, read_only=True)
        grids = {s.title: _grid(s) for s in book.worksheets if s.sheet_state == "visible"}
        hidden = [sheet.title for sheet in book.worksheets if sheet.title not in grids]
        has_drawings = any(name.startswith("xl/media/") for name in archive.namelist())
    tables = {title: _table(path, grid, wanted) for title, grid in grids.items() if grid}
    if not tables:
        raise InputError(f"{path} is empty. Check that it is the right file.")
    headers = [table.columns for table in tables.values()]
    main = {*headers[header_among(headers, wanted.keys)]}
    needed = main.intersection(wanted.keys) or main
    alike = [title for title in tables if needed <= {*tables[title].columns}]
    cure = f"To have it read, show it and give it the header of {alike[0]}"
    unread = [title for title in tables if title not in alike and tables[title].records] + hidden
    warnings = [f"{path}: the sheet {title} is not read. {cure}." for title in unread]
    if has_drawings:
        cure = "Save them as files, and name those in a column"
        warnings.append(f"{path}: the images placed on its sheets are not read. {cure}.")
    if not alike[1:]:
        return tables[alike[0]]._replace(warnings=(*warnings,))
    columns = {name: spelt for title in alike for name, spelt in tables[title].columns.items()}
    records = [
        (f"sheet {title}, {place}", {SHEET: title} | record)
        for title in alike
        for place, record in tables[title].records
    ]
    return Sheet(path, columns | {SHEET: SHEET}, records, (*warnings,))


def starts_with(path: Path, pattern: str) -> bool:
    """Whether any of the workbook's first texts matches `pattern`."""
    with _opened(path) as archive:
        parts = (name for name in archive.namelist() if re.search("Strings|worksheets/", name))
        return any(re.search(pattern.encode(), archive.open(name).read(2**20)) for name in parts)


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unzips past the limit of {MAX_BYTES:,} bytes. Split it.")
            yield archive
    except (
        *(zipfile.BadZipFile, zlib.error),
        *(LookupError, ValueError, SyntaxError, TypeError),
    ) as error:
        raise InputError(
            f"{path} is not a complete workbook ({error!s:.80}). Save it again."
        ) from None


def _table(path: Path, grid: Grid, wanted: Wanted) -> Sheet:
    first = [*islice(grid, HEADER_WITHIN)]
    at = first[header_among([grid[row].values() for row in first], wanted.keys)]
    return of_grid(path, grid[at], ((f"row {n}", cells) for n, cells in grid.items() if n > at))


def _grid(sheet: Any) -> Grid:
    """A sheet's cells, read with openpyxl's parser.

    openpyxl's own rows are padded to the last styled cell, and ignore merged cells.
    """
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

    class Parser(WorkSheetParser):
        def parse_cell(self, element: Any) -> dict[str, Any]:
            cell, formula = super().parse_cell(element), element.findtext(FORMULA_TAG)
            is_saved = element.get("t") == "str" or element.findtext(VALUE_TAG)
            unsaved = {"value": f"={formula}", "data_type": "e"}
            return cell if formula is None or is_saved else cell | unsaved

    grid: Grid = {}
    with sheet._get_source() as source:
        for number, cells in (parser := Parser(source, sheet._shared_strings, True)).parse():
            filled = (ReadOnlyCell(sheet, **cell) for cell in cells if cell["value"] is not None)
            shown = {cell.column - 1: _shown(cell, sheet.parent.epoch.year) for cell in filled}
            if any(map(str.strip, shown.values())):
                grid[number] = shown
    rows, columns = sorted(grid), sorted({at for cells in grid.values() for at in cells})
    for span in parser.merged_cells.mergeCell if parser.merged_cells else ():
        is_heading = len(grid.get(span.min_row, ())) == 1 and span.min_row == span.max_row
        if not is_heading and (value := grid.get(span.min_row, {}).get(span.min_col - 1)):
            across = columns[
                bisect_left(columns, span.min_col - 1) : bisect_left(columns, span.max_col)
            ]
            for row in rows[bisect_left(rows, span.min_row) : bisect_right(rows, span.max_row)]:
                grid[row] |= dict.fromkeys(across, value)
    return grid


def _shown(cell: Any, epoch: int) -> str:
    from xlfmt import format_value

    value, code = cell.value, cell.number_format
    if cell.data_type == "e":
        (broken := Broken(value)).cell = cell.coordinate
        return broken
    if isinstance(value, str):
        return value
    if code == "General" and cell.data_type == "n":  # in full, where a narrow column would round
        return f"{value:.15g}" if isinstance(value, float) else str(value)
    try:
        shown = format_value(value, _LOCAL.get(code, code), date1904=epoch == 1904).strip()
    except OverflowError:  # a number that is too large for its format as a date
        return str(value)
    return "0" if value == 0 and shown.endswith("-") else shown  # as accountants write it

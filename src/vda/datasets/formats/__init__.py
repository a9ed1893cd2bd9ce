"""The formats of tables. A new one is a module with `read`, and an entry in READERS."""

from collections.abc import Callable
from pathlib import Path

from vda.datasets.cells import ENCODED, nested, without_pictures
from vda.datasets.formats import objects, parquet, separated, workbook
from vda.datasets.paths import names_in, search
from vda.datasets.records import readable, starts_with
from vda.datasets.sheets import Sheet, Wanted, column_name, of_objects, suffix
from vda.errors import InputError

READERS: dict[str, Callable[[Path, Wanted], Sheet]] = {
    ".csv": separated.read,
    ".tsv": separated.read,
    ".jsonl": objects.read_lines,
    ".json": objects.read,
    ".xlsx": workbook.read,
    ".parquet": parquet.read,
}
PICTURES_WITHIN = 2**22  # bytes of text that are searched for a first image in base64


def read_sheet(path: Path, wanted: Wanted) -> Sheet:
    """Read a table. The header is the first row with a wanted key; a title may precede it."""
    if suffix(path) not in READERS:
        raise InputError(f"{path} has an unknown format. Save it as one of {', '.join(READERS)}.")
    with readable(path):
        sheet = READERS[suffix(path)](path, wanted)
    if may_encode_pictures(path):
        pictures: dict[str, bytes] = {}
        records = [(place, without_pictures(record, pictures)) for place, record in sheet.records]
        sheet = sheet._replace(records=records, pictures=pictures)
    return _rows_from_list(sheet, wanted.rows) if wanted.rows else sheet


def may_encode_pictures(path: Path) -> bool:
    if suffix(path) in (".xlsx", ".parquet"):
        return (workbook if suffix(path) == ".xlsx" else parquet).starts_with(path, ENCODED)
    return starts_with(path, ENCODED, PICTURES_WITHIN)


def _rows_from_list(sheet: Sheet, path: str) -> Sheet:
    """A row for each item of the list at `path`, with the other cells of the record above it."""
    source, items = {*map(column_name, names_in(path))}, []
    for place, record in sheet.records:
        above = {sheet.columns[name]: cell for name, cell in record.items() if name not in source}
        found = search(path, as_written(sheet, record, source))
        for n, item in enumerate(found if isinstance(found, list) else [], 1):
            if isinstance(item, dict):
                own = {*map(column_name, item)}
                item = {
                    key: cell for key, cell in above.items() if column_name(key) not in own
                } | item
            items.append((f"{place}, item {n}", item))
    if not items:
        raise InputError(f"{sheet.path} has no list at {path!r}. Correct --column rows=PATH.")
    return of_objects(sheet.path, items)._replace(warnings=sheet.warnings, pictures=sheet.pictures)


def as_written(sheet: Sheet, record: dict[str, object], needed: set[str]) -> object:
    """The record as a path sees it. The `needed` cells are parsed if they hold a list or object."""
    if "[0]" in record:
        return [cell for name, cell in record.items() if name.startswith("[")]
    cells = {name: nested(cell) if name in needed else cell for name, cell in record.items()}
    return cells | {sheet.columns[name]: cell for name, cell in cells.items() if name in needed}

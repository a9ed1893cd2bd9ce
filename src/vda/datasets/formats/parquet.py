"""Parquet, with images and class labels as Hugging Face writes them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vda.datasets.cells import name_for
from vda.datasets.records import numbered
from vda.datasets.sheets import Record, Sheet, Wanted, of_objects
from vda.errors import InputError

MAX_ROWS = 5_000_000
_PICTURES = re.compile("(image|img|picture|photo)s?", re.IGNORECASE)  # and not a mask


def read(path: Path, wanted: Wanted) -> Sheet:
    return of_objects(path, [*numbered("row", _records(path))])


def _records(path: Path) -> Iterator[Record]:
    with opened(path) as file:
        binary, classes = binary_columns(file), _classes(file)
        for batch in file.iter_batches(64 if binary else 8192):
            for record in batch.to_pylist():
                named = {name: _with_image_names(record[name]) for name in binary}
                yield record | named | {k: _label(record[k], v) for k, v in classes.items()}


def starts_with(path: Path, pattern: str) -> bool:
    """Whether any text in the file's first rows matches `pattern`."""
    with opened(path) as file:
        names = [name for name in file.schema_arrow.names if name not in binary_columns(file)]
        first = next(file.iter_batches(256, columns=names), None) if names else None
    return bool(first and re.search(pattern, str(first.to_pydict())))


def binary_columns(file: Any) -> list[str]:
    """The binary columns, with the one most likely to hold the images first."""
    names = [field.name for field in file.schema_arrow if "binary" in str(field.type)]
    return sorted(names, key=lambda name: not _PICTURES.fullmatch(name))


def content_of(cell: Any) -> bytes | None:
    """A cell's image bytes: bare or in Hugging Face's format. From a list, the first item's."""
    cell = cell[0] if isinstance(cell, list) and cell else cell
    cell = cell.get("bytes") if isinstance(cell, dict) else cell
    return cell if isinstance(cell, bytes) else None


def _with_image_names(cell: Any) -> Any:
    if isinstance(cell, list):
        return [*map(_with_image_names, cell)]
    return name_for(content) if (content := content_of(cell)) else cell


def _classes(file: Any) -> dict[str, list[str]]:
    """The names that the numbers of a ClassLabel stand for, by its column."""
    found = {}
    with suppress(LookupError, ValueError, TypeError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        for name, feature in features.items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if feature.get("_type") == "ClassLabel" and name in file.schema_arrow.names:
                found[name] = [*feature["names"]]
    return found


def _label(cell: Any, names: list[str]) -> Any:
    """The class name for a label's number. −1 stands for no label."""
    if isinstance(cell, list):
        return [_label(item, names) for item in cell]
    return cell if type(cell) is not int else names[cell] if 0 <= cell < len(names) else None


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"{path} is past the limit of {MAX_ROWS:,} rows. Split it.")
            yield file
    except pyarrow.ArrowException as error:
        raise InputError(
            f"{path} is not a complete Parquet file ({error!s:.80}). Copy it again."
        ) from None

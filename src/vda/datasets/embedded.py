"""Parquet tables, and the pictures that lie inside them.

Such a picture's path is TABLE/GROUP-ROW-HASH, as if the table were a folder. A row names it by the
hash of its contents, so rows that repeat a picture share it.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

from vda.errors import InputError

MAX_ROWS = 5_000_000
PREFIX = "embedded:"  # before the hash, in a row's cell
_PICTURES = re.compile("(image|img|picture|photo)s?", re.IGNORECASE)  # and not a mask
_NAME = re.compile(r"(\d{5})-(\d{7})-([0-9a-f]{16})")


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    with _opened(path) as file:
        inside = _picture_column(file)
        for batch in file.iter_batches(64 if inside else 8192):
            for record in batch.to_pylist():
                if inside and (content := _content(record[inside])):
                    record[inside] = PREFIX + _hash(content)
                yield record


def holds_pictures(path: Path) -> bool:
    """A damaged table holds none. If it is part of the data, reading it says so."""
    if path.suffix.lower() == ".parquet":
        with suppress(InputError, OSError), _opened(path) as file:
            return _picture_column(file) is not None
    return False


def embedded_pictures(path: Path) -> Iterator[Path]:
    with _opened(path) as file:
        groups = range(file.num_row_groups)
    for group in groups:
        for row, content in enumerate(_group(path, path.stat().st_mtime_ns, group)):
            if content:
                yield path / f"{group:05}-{row:07}-{_hash(content)}"


def embedded_name(path: PurePath) -> str | None:
    """As a row names it; None for an ordinary file."""
    found = path.parent.suffix.lower() == ".parquet" and _NAME.fullmatch(path.name)
    return PREFIX + found[3] if found else None


def embedded_bytes(path: Path) -> bytes:
    group, row, digest = path.name.split("-")
    found = _group(path.parent, path.parent.stat().st_mtime_ns, int(group))[int(row) :][:1]
    if [digest] != [_hash(content or b"") for content in found]:
        raise OSError("the table has changed")
    return found[0] or b""


@lru_cache(maxsize=2)
def _group(path: Path, changed: int, group: int) -> list[bytes | None]:
    with _opened(path) as file:
        column = file.read_row_group(group, [_picture_column(file)]).column(0)
        return [*map(_content, column.to_pylist())]


def _content(cell: Any) -> bytes | None:
    """Bare, or as Hugging Face writes it, and perhaps in a list of one."""
    cell = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell
    cell = cell.get("bytes") if isinstance(cell, dict) else cell
    return cell if isinstance(cell, bytes) else None


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _picture_column(file: Any) -> str | None:
    names = [field.name for field in file.schema_arrow if "binary" in str(field.type)]
    return min(names, key=lambda name: not _PICTURES.fullmatch(name), default=None)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"{path} is past the limit of {MAX_ROWS:,} rows. Split it.")
            yield file
    except pyarrow.ArrowException as error:
        raise InputError(
            f"{path} is no whole Parquet file ({error!s:.80}). Copy it again."
        ) from None

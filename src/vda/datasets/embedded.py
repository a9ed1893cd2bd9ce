"""Images that are embedded in a table.

Such an image's path is TABLE/GROUP-ROW-HASH, as if the table were a folder. The bytes in a Parquet
table are read by their group of rows. Images in base64 are all in one group, ENCODED.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath

from vda.datasets.cells import name_for
from vda.datasets.formats import READERS, may_encode_pictures, parquet, read_sheet
from vda.datasets.roles import NO_OPTIONS
from vda.datasets.sheets import suffix
from vda.errors import InputError

ENCODED = 99_999
_NAME = re.compile(r"(\d{5})-(\d{7})-([0-9a-f]{16})")


def holds_pictures(path: Path) -> bool:
    """Whether a table has embedded images. A damaged one has none; its reader reports that."""
    with suppress(InputError, OSError):
        return suffix(path) in READERS and bool(_groups(path, path.stat().st_mtime_ns))
    return False


def embedded_pictures(path: Path) -> Iterator[Path]:
    changed = path.stat().st_mtime_ns
    for group in _groups(path, changed):
        for row, content in enumerate(_group(path, changed, group)):
            if content is not None:
                yield path / f"{group:05}-{row:07}-{name_for(content)[-16:]}"


def embedded_name(path: PurePath) -> str | None:
    """The name by which a row refers to this embedded image; None for an ordinary file."""
    found = _NAME.fullmatch(path.name)
    return f"embedded:{found[3]}" if found and suffix(path.parent) in READERS else None


def embedded_bytes(path: Path) -> bytes:
    group, row, _ = path.name.split("-")
    found = _group(path.parent, path.parent.stat().st_mtime_ns, int(group))[int(row) :][:1]
    if [embedded_name(path)] != [name_for(content or b"") for content in found]:
        raise OSError("the table has changed")
    return found[0] or b""


@lru_cache(maxsize=1024)
def _groups(path: Path, changed: int) -> list[int]:
    if suffix(path) == ".parquet":
        with parquet.opened(path) as file:
            if parquet.binary_columns(file):
                return [*range(file.num_row_groups)]
    return [ENCODED] if may_encode_pictures(path) and _group(path, changed, ENCODED) else []


@lru_cache(maxsize=3)  # one table for each of train, val and test
def _group(path: Path, changed: int, group: int) -> list[bytes | None]:
    if group == ENCODED:
        return [*read_sheet(path, NO_OPTIONS.wanted).pictures.values()]
    with parquet.opened(path) as file:
        column = file.read_row_group(group, parquet.binary_columns(file)[:1]).column(0)
        return [parquet.content_of(cell) or None for cell in column.to_pylist()]

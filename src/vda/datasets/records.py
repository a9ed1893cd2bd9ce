"""Reading JSON records so that every error names the file, the place and the fix."""

import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from pathlib import Path
from typing import Any, TextIO, TypeVar

from vda.errors import InputError
from vda.progress import say

T = TypeVar("T")
Record = TypeVar("Record")

MAX_BYTES = 2 * 10**9  # of a file that is read whole, once unzipped
_KINDS = {int: "a whole number", str: "text", list: "a list", dict: "an object"}
_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can spell one, and no tokenizer takes it


class Fault(Exception):
    """What is wrong with one record, and the fix. `parse_each` adds the file and the place."""


@dataclass
class Problems:
    """Collects faults. Those with the same fix become one message, which counts them."""

    first: dict[str, str] = dataclass_field(default_factory=dict)  # by cure
    counts: Counter[str] = dataclass_field(default_factory=Counter)

    def add(self, path: Path, place: str, fault: Fault) -> None:
        cure = str(fault).rpartition(". ")[2]
        self.first.setdefault(cure, f"{path}, {place}: {fault}.")
        self.counts[cure] += 1

    def require_none(self) -> None:
        def message(cure: str) -> str:
            count = self.counts[cure]
            return self.first[cure] + f" {count:,} records have this fault." * (count > 1)

        if self.first:
            raise InputError(*map(message, self.first))


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Explain whatever stops `path` from being read."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Put the file there, or correct its path.") from None
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 20) : error.start + 20].decode(errors="replace")
        raise InputError(
            f"{path}, near {near!r}: not UTF-8. Save it as UTF-8, or in Excel as CSV UTF-8."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{path} is truncated or not gzip. Copy or download it again.") from None
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror or error}. Name a file that you can read."
        ) from None


@contextmanager
def _unzipped(path: Path) -> Iterator[Any]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with readable(path), opener(path, "rb") as file:
        yield file


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a file of vectors or features, which is too large to read whole, so must be Unicode."""
    with _unzipped(path) as file:
        yield io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))


def read_bytes(path: Path, *, start: int = 0, limit: int = MAX_BYTES) -> bytes:
    """The file's unzipped bytes: all of them, or only the first `start`."""
    content = io.BytesIO()
    with _unzipped(path) as file:
        if start:
            return file.read(start)
        while max(path.stat().st_size, content.tell()) <= limit:
            if not content.write(file.read(min(2**24, limit + 1))):
                return content.getvalue()
    raise InputError(f"{path} is past the limit of {limit:,} bytes. Make it smaller.")


def decoded(path: Path, **part: int) -> tuple[str, tuple[str, ...]]:
    """The file's text, and a warning if it is not Unicode. `part` is as for `read_bytes`."""
    from bs4.dammit import UnicodeDammit

    content = read_bytes(path, **part)
    found = UnicodeDammit(content, user_encodings=[json.detect_encoding(content), "windows-1252"])
    text, encoding = found.unicode_markup or "", found.original_encoding or "utf-8"
    cure = "If letters come out wrong, save it as UTF-8"
    warning = f"{path} is not UTF-8, and is read as {encoding}. {cure}."
    return text, () if encoding.startswith("utf") else (warning,)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    text, warnings = decoded(path, limit=limit)
    for warning in warnings:
        say(f"warning: {warning}")
    return text


def starts_with(path: Path, pattern: str, within: int) -> bool:
    """Whether the file's first `within` bytes contain `pattern`."""
    return bool(re.search(pattern, decoded(path, start=within)[0]))


def read_json(path: Path, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    with parsing_json(path):
        return json.loads(read_text(path), object_hook=object_hook)


@contextmanager
def parsing_json(path: Path) -> Iterator[None]:
    """Explain whatever stops the file's text from being parsed."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}, column {error.colno}: truncated or not JSON "
            f"({error.msg}). Copy or download it again, or fix it there."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{path} has too deep nesting or too long a number. Fix it.") from None


def read_list(path: Path, key: str | None = None) -> list[Any]:
    """The file's records: a bare list, or the list under `key`."""
    content = read_json(path)
    if isinstance(content, dict) and key:
        content = content.get(key)
    return require_records(path, content, key or "records")


def require_records(path: Path, content: Any, what: str) -> list[Any]:
    if not isinstance(content, list) or not content:
        raise InputError(f"{path} has no list of {what}. Check that it is the right file.")
    return content


def field(record: Any, key: str, kind: type[T]) -> T:
    if not isinstance(record, dict):
        raise Fault(f'expected an object with "{key}". Write it as one')
    if key not in record:
        raise Fault(f'"{key}" is missing. Add it')
    if type(record[key]) is not kind:
        raise Fault(f'"{key}" is {record[key]!r:.40}. Make it {_KINDS[kind]}')
    if kind is str:
        require_whole(key, record[key])
    return record[key]


def text_list(record: Any, key: str) -> list[str]:
    for text in (texts := field(record, key, list)):
        if not isinstance(text, str):
            raise Fault(f'"{key}" holds {text!r:.40}. Make each entry text')
        require_whole(key, text)
    return texts


def require_whole(key: str, text: str) -> None:
    if not text.isascii() and _SURROGATE.search(text):
        raise Fault(f'"{key}" holds half of a character, in {text!a:.60}. Remove it')


def numbered(noun: str, records: Iterable[Record]) -> Iterator[tuple[str, Record]]:
    return ((f"{noun} {number}", record) for number, record in enumerate(records, 1))


def filled_lines(text: str) -> Iterator[tuple[str, str]]:
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return ((f"line {n}", line) for n, line in lines if line.strip())


def parse_each(
    path: Path, records: Iterable[tuple[str, Record]], parse: Callable[[Record], T]
) -> list[T]:
    """Parse every (place, record), and report all the faults together."""
    parsed, problems = [], Problems()
    for place, record in records:
        try:
            parsed.append(parse(record))
        except Fault as fault:
            problems.add(path, place, fault)
    problems.require_none()
    return parsed

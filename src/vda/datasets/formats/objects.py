"""JSON and JSON Lines."""

import json
from pathlib import Path
from typing import Any

from vda.datasets.cells import Number
from vda.datasets.paths import search
from vda.datasets.records import Fault, filled_lines, numbered, parse_each, parsing_json
from vda.datasets.roles import SIDES
from vda.datasets.sheets import SHEET, Record, Sheet, Wanted, column_name, of_objects, table_text


def _object(pairs: list[tuple[str, Any]]) -> Record:
    """A JSON object. A repeated key gets a trailing space, so that neither value is lost."""
    if len(found := dict(pairs)) < len(pairs):
        found = {}
        for key, value in pairs:
            while key in found:
                key += " "
            found[key] = value
    return found


_DECODER = json.JSONDecoder(
    parse_float=Number, parse_constant=lambda _: None, object_pairs_hook=_object
)


def read(path: Path, wanted: Wanted) -> Sheet:
    text, warnings = table_text(path)
    with parsing_json(path):
        try:
            content = _DECODER.decode(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return read_lines(path, wanted)
    if isinstance(content, dict):
        content, unread = _rows_of_object(content, wanted)
        cure = "If it holds the rows, name it with --column rows=NAME"
        warnings += (*(f"{path}: its list {name!r:.40} is not read. {cure}." for name in unread),)
    items = [*numbered("record", content if isinstance(content, list) else [])]
    return of_objects(path, items)._replace(warnings=warnings)


def _rows_of_object(content: Record, wanted: Wanted) -> tuple[list[Any], list[str]]:
    """The rows of an object: its lists of objects, its entries by their ids, or itself alone.

    Also returns the names of its other lists of objects.
    """

    def has_a_key(item: Record) -> bool:
        return any(column_name(name) in wanted.keys for name in item)

    def holds(value: Any, kind: Any) -> bool:
        return isinstance(value, list) and any(isinstance(item, kind) for item in value[:1])

    lists = {name: value for name, value in content.items() if holds(value, dict)}
    others = {name: value for name, value in content.items() if name not in lists}
    if has_a_key(others) or (wanted.rows and isinstance(search(wanted.rows, content), list)):
        return [content], []
    if known := [name for name in lists if has_a_key(lists[name][0])]:
        splits = [value for value in others.values() if type(value) is str and value in SIDES]
        labels = {name: name if known[1:] else "".join(splits[:1]) for name in known}
        key = SHEET if known[1:] else "split"
        rows = [
            {key: labels[name]} | item if labels[name] and isinstance(item, dict) else item
            for name in known
            for item in lists[name]
        ]
        return rows, [name for name in lists if name not in known]
    if lists or any(holds(value, list) for value in content.values()):
        return [content], []
    entries = content.items()
    return [{"id": k} | (v if isinstance(v, dict) else {"answer": v}) for k, v in entries], []


def read_lines(path: Path, wanted: Wanted) -> Sheet:
    def parse(line: str) -> Any:
        try:
            return _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "colno", 1)
            raise Fault(f"truncated or not JSON at column {at}. Write one object a line") from None

    text, warnings = table_text(path)
    lines = dict(filled_lines(text))
    items = zip(lines, parse_each(path, lines.items(), parse), strict=True)
    return of_objects(path, [*items])._replace(warnings=warnings)

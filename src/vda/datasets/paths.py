"""Paths into nested records, which JMESPath evaluates."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from vda.datasets.cells import nested

_WORD = re.compile(r'"([^"]+)"|(\w+)')


def search(path: str, record: Any) -> Any:
    """The value at `path`; None if there is nothing there, or if `path` is not a valid path."""
    import jmespath

    try:
        return jmespath.search(path, record, _options())
    except (ValueError, TypeError, RecursionError):
        return None


def names_in(path: str) -> set[str]:
    return {quoted or word for quoted, word in _WORD.findall(path)}


def step(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_]\w*|\[\d+\]", key, re.ASCII) else f'"{key}"'


def leaves(path: str, cells: Iterable[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Each path below a column's cells at which there are plain values, with those values."""
    plain, items, by_key = [], list[Any](), dict[str, list[Any]]()
    for cell in {id(cell): nested(cell) for cell in [*cells]}.values():
        if isinstance(cell, dict):
            for key, value in cell.items():
                by_key.setdefault(str(key), []).append(value)
        elif isinstance(cell, list | tuple):
            items += cell
        elif cell not in (None, ""):
            plain.append(cell)
    if plain:
        yield path, plain
    if len(path) < 200:  # which also ends endless nesting
        yield from leaves(f"{path}[]", items) if items else ()
        for key, values in by_key.items():
            yield from leaves(f"{path}.{step(key)}", values)


@cache
def _options() -> Any:
    from jmespath import Options
    from jmespath.functions import Functions, signature

    class More(Functions):
        @signature({"types": ["object"]})
        def _func_zip(self, columns: dict[str, Any]) -> list[dict[str, Any]]:
            """Rows, from an object with a list for each column, or an object by the rows' names."""
            cells = {
                name: dict(enumerate(column)) if isinstance(column, list) else column
                for name, column in columns.items()
                if isinstance(column, list | dict)
            }
            rows = dict.fromkeys(row for column in cells.values() for row in column)
            return [{name: column.get(row) for name, column in cells.items()} for row in rows]

        @signature({"types": []}, {"types": ["string"]})
        def _func_split(self, text: Any, separator: str) -> Any:
            return text.split(separator) if isinstance(text, str) else text

    return Options(custom_functions=More())

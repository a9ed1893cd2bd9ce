"""A cache for the folders and tables that finding, reading and describing data all open."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_scopes: list[dict[str, Any]] = []


@contextmanager
def reading_once() -> Iterator[None]:
    """Cache reads inside this context, in which the files are assumed not to change."""
    _scopes.append({})
    try:
        yield
    finally:
        _scopes.pop()


def once(read: Callable[P, T]) -> Callable[P, T]:
    @wraps(read)
    def remembered(*args: P.args, **kwargs: P.kwargs) -> T:
        known, key = _scopes[-1] if _scopes else {}, repr((read, args, kwargs))
        if key not in known:
            known[key] = read(*args, **kwargs)
        return known[key]

    return remembered

"""The data files that a user's own code opens, as Python's audit hook reports them."""

import inspect
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from vda.pipeline.code import PACKAGE

_INSTALLED = (sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev", "/etc")
_WRITING = os.O_WRONLY | os.O_RDWR


class Opening(NamedTuple):
    path: str
    writes: bool
    by: frozenset[str]  # the user's files on the stack


_openings: set[Opening] = set()
_watched: list[str] = []  # the project, while a job runs


@contextmanager
def watching() -> Iterator[None]:
    _install()
    _watched.append(f"{Path.cwd()}{os.sep}")
    try:
        yield
    finally:
        _watched.pop()


def opened_by(code: Collection[Path]) -> list[Path]:
    """What these files have read in this process, apart from what they also wrote."""
    names = {str(path.absolute()) for path in code}
    ours = [opening for opening in [*_openings] if opening.by & names]
    paths = {o.path for o in ours} - {o.path for o in ours if o.writes} - names
    here = Path.cwd()
    return [p.relative_to(here) if p.is_relative_to(here) else p for p in map(Path, sorted(paths))]


@cache
def _install() -> None:
    sys.addaudithook(_note)  # which cannot be removed


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if _watched and event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
        with suppress(TypeError, ValueError):  # a descriptor
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (links stay links)
            is_installed = path.startswith(tuple(f"{top}{os.sep}" for top in _INSTALLED))
            if not is_installed and (by := _users_files(inspect.currentframe())):
                writes = event == "open" and bool(arguments[2] & _WRITING)
                _openings.add(Opening(path, writes, by))


def _users_files(frame: FrameType | None) -> frozenset[str]:
    """Empty where `vda` or an import opens the file, even if the user's code asked for that."""
    found: set[str] = set()
    while frame := frame and frame.f_back:
        name = frame.f_code.co_filename
        if name == __file__:
            continue
        if name.startswith((str(PACKAGE), "<frozen importlib")) or name.endswith("linecache.py"):
            if not found:
                break
        elif "-packages" not in name and name[:1] != "<":
            path = os.path.abspath(name)  # noqa: PTH100
            found |= {path} if path.startswith(_watched[-1]) else set()
    return frozenset(found)

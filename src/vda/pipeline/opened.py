"""The data files that a user's own code opens, as Python's audit hook reports them."""

import inspect
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from stat import S_ISREG
from types import FrameType
from typing import Any, NamedTuple

from vda.pipeline.code import PACKAGE

_INSTALLED = (sys.prefix, sys.base_prefix, "/proc", "/sys", "/dev", "/etc")
_WRITING = os.O_WRONLY | os.O_RDWR


class Opening(NamedTuple):
    path: str
    writes: bool
    stamp: tuple[int, int] | None  # the file's size and time when it was opened
    by: frozenset[str]  # the user's files on the stack


_openings: set[Opening] = set()
_watched: list[str] = []  # the project, while a job runs


@contextmanager
def watching(folder: Path = Path()) -> Iterator[None]:
    """Record the files that the user's code, which is the code under `folder`, opens."""
    _install()
    if not _watched:
        _openings.clear()
    _watched.append(os.path.abspath(folder).rstrip(os.sep) + os.sep)  # noqa: PTH100
    try:
        yield
    finally:
        _watched.pop()


def opened_by(code: Collection[Path]) -> dict[Path, bool]:
    """The files that this code has read and not written, and whether each one is unchanged."""
    names, here = {str(path.absolute()) for path in code}, Path.cwd()
    ours = [opening for opening in [*_openings] if opening.by & names]
    paths = {o.path for o in ours} - {o.path for o in ours if o.writes} - names
    changed = {o.path for o in ours if o.path in paths and o.stamp != _stamp(o.path)}
    return {
        path.relative_to(here) if path.is_relative_to(here) else path: str(path) not in changed
        for path in map(Path, sorted(paths))
    }


def _stamp(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        if S_ISREG((found := Path(path).stat()).st_mode):
            return found.st_size, found.st_mtime_ns
    return None


@cache
def _install() -> None:
    sys.addaudithook(_audit_hook)  # an audit hook cannot be removed


def _audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
    if _watched and event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
        with suppress(TypeError, ValueError):  # the argument may be a file descriptor
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (links stay links)
            is_installed = path.startswith(tuple(f"{top}{os.sep}" for top in _INSTALLED))
            if not is_installed and (by := _users_files(inspect.currentframe())):
                writes = event == "open" and bool(arguments[2] & _WRITING)
                _openings.add(Opening(path, writes, None if writes else _stamp(path), by))


def _users_files(frame: FrameType | None) -> frozenset[str]:
    """The user's source files on the call stack.

    Empty if `vda` or an import opens the file, even when the user's code asked for that.
    """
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

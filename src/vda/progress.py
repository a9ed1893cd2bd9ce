"""Progress of long work: a bar in a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")

SECONDS_BETWEEN_LINES = 15


def say(message: str) -> None:
    """Print a line to stderr in one write, so that the output of parallel jobs cannot split it."""
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track as bar

        yield from bar(items, label, total, console=Console(stderr=True), transient=True)
        return
    start = last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - last_line > SECONDS_BETWEEN_LINES:
            left = timedelta(seconds=round((now - start) / done * ((total or done) - done)))
            say(f"{label}: {done:,}" + (f" of {total:,}, {left} left" if total else ""))
            last_line = now

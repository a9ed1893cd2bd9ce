"""Preparing the next items while the network works on this one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

S = TypeVar("S")
T = TypeVar("T")


def read_ahead(
    make: Callable[[S], T], sources: Iterable[S], *, ahead: int = 2, threads: int = 1
) -> Iterator[T]:
    """map(make, sources), in other threads."""
    with ThreadPoolExecutor(threads) as pool:
        waiting = (pool.submit(make, source) for source in sources)
        started = deque(islice(waiting, ahead))
        while started:
            started.extend(islice(waiting, 1))
            yield started.popleft().result()

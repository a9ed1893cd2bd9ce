"""Connecting with a deadline. A socket's timeout starts again for each of a host's addresses."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from socket import gaierror
from threading import Thread
from typing import TypeVar
from urllib.request import Request, urlopen

from vda.errors import InputError
from vda.progress import say

T = TypeVar("T")

DEADLINE = 15  # seconds


def in_time(connect: Callable[[], T]) -> T:
    """Call `connect`, and raise TimeoutError if it misses the deadline."""
    result = Future[T]()

    def attempt() -> None:
        try:
            result.set_result(connect())
        except Exception as error:
            result.set_exception(error)

    (thread := Thread(target=attempt, daemon=True)).start()
    thread.join(DEADLINE)
    if not result.done():
        raise TimeoutError(f"no answer within {DEADLINE} seconds")
    return result.result()


@cache
def is_out_of_reach(url: str) -> bool:
    """Whether the host cannot be reached. Any reply, even an error, shows that it can."""
    try:
        in_time(lambda: urlopen(Request(url, method="HEAD")).close())
    except (OSError, ValueError) as error:
        return isinstance(
            getattr(error, "reason", error), TimeoutError | ConnectionError | gaierror
        )
    return False


def reach_hub(name: str) -> None:
    """Call before loading a model by name.

    If the hub is unreachable, this run and its jobs use only the cache.
    """
    from huggingface_hub import constants

    if not (Path(name).is_dir() or constants.HF_HUB_OFFLINE) and is_out_of_reach(
        constants.ENDPOINT
    ):
        say(f"{constants.ENDPOINT} cannot be reached, so only models in the cache can be loaded.")
        constants.HF_HUB_OFFLINE, os.environ["HF_HUB_OFFLINE"] = True, "1"


def require_whole_weights(name: str, missing: Iterable[str]) -> None:
    """Refuse missing weights, which transformers would set at random. The pooler is never used."""
    if lacking := sorted(key for key in missing if "pooler" not in key):
        raise InputError(
            f"{name} lacks {len(lacking):,} of its weights, first {lacking[0]}. Save or download "
            "the whole model again."
        )

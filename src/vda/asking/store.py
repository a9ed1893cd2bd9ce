"""A cache of replies on disk, so that no request is sent twice."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock

from vda.asking.requests import Reply, Request
from vda.files import hash_of


class Store:
    """A file of replies, one per line, keyed by the hash of the model and the request."""

    def __init__(
        self, path: Path | None = None, model: str = "", on_add: Callable[[], None] = lambda: None
    ) -> None:
        """`model` is the model's fingerprint. With no `path`, nothing is written."""
        self.path, self._model, self._on_add = path, model, on_add
        self.replies: dict[str, Reply] = {}
        for line in path.read_bytes().splitlines() if path and path.exists() else []:
            with suppress(ValueError, TypeError):  # an incomplete line from a killed process
                key, fields = json.loads(line)
                self.replies[key] = Reply(**fields)

    @staticmethod
    @contextmanager
    def locked(path: Path | None) -> Iterator["Store"]:
        """Lock a file that parallel jobs share. One job asks, and the others reuse its replies."""
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock") if path else nullcontext():
            yield Store(path)

    def key(self, request: Request) -> str:
        images = [image.key for image in request.images]
        return hash_of([self._model, images, request.asked, request.candidates])

    def add(self, key: str, reply: Reply, *, lasting: bool) -> None:
        """Add a reply. Unless it is `lasting`, it is not saved, and the next run asks again."""
        self.replies[key] = reply
        if self.path and lasting:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._on_add()
            fields = {name: value for name, value in vars(reply).items() if value}
            with self.path.open("a") as file:  # the newline first ends a line that was cut short
                file.write(f"\n{json.dumps([key, {'answer': ''} | fields])}")

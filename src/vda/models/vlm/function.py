"""Replies from a user's Python function, which maps chat messages to text."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from vda.asking.requests import REFUSED, Reply, Request, Responder
from vda.asking.wording import Wording
from vda.errors import InputError
from vda.models.own import described_fault, imported


class FunctionModel(Responder):
    """`name` is FILE.py:FUNCTION. The file's code is run."""

    def __init__(self, name: str, wording: Wording) -> None:
        file, _, function = name.rpartition(":")
        self.name, self.wording, self._path = name, wording, Path(file)
        if not self._path.is_file():
            raise InputError(f"{file} is missing. Correct its path in {name}.")
        module = imported(self._path)
        if not callable(found := getattr(module, function, None)):
            raise InputError(
                f"{file} defines no function {function!r}. Define one that takes a list of chat "
                "messages, and returns text."
            )
        self._function, declared = found, getattr(module, "depends_on", ())
        self._declared = [declared] if isinstance(declared, str | Path) else declared

    def reply(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        opened = lru_cache(8)(lambda image: image.open())
        for n, request in enumerate(requests):
            images = [opened(image).copy() for image in request.images]
            try:
                text = self._function(self.wording.messages(request.asked, images))
            except Exception as error:
                yield n, Reply.failure(described_fault(self._path, error))
                continue
            if not isinstance(text, str):
                raise InputError(f"{self.name} returned {text!r:.60}. Make it return text.")
            text, fault = text.encode(errors="replace").decode(), "" if text.strip() else REFUSED
            yield n, self.wording.reply(request.asked, text, fault)

    def facts(self) -> dict[str, str]:
        return {"function": self.name} | self.wording.facts()

    def files(self) -> list[Path]:
        return [*map(Path, self._declared)]

    def modules(self) -> list[str]:
        return [__name__, str(self._path)]

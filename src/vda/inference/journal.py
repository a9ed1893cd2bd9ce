"""The answers of an unfinished `vda predict`, in a hidden file beside its output."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vda.files import hash_of


class Prediction(NamedTuple):
    answer: str
    score: float


class Journal:
    """A line holds a batch's predictions, under the hash of the model and of the batch's inputs."""

    def __init__(self, output: Path, model: str) -> None:
        """`model` is the model's fingerprint."""
        real = output.resolve()
        self._path, self._model = real.with_name(f".{real.name}.vda-replies"), model
        self._earlier: dict[str, list[Prediction]] = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError, TypeError):  # a line that was cut short
                key, rows = json.loads(line)
                self._earlier[key] = [Prediction(*row) for row in rows]

    @property
    def has_earlier(self) -> bool:
        return bool(self._earlier)

    def earlier(self, inputs: object) -> list[Prediction] | None:
        """What an earlier run of this model predicted from these inputs."""
        return self._earlier.get(hash_of([self._model, inputs]))

    def add(self, inputs: object, predictions: list[Prediction]) -> None:
        """The newline comes first, so that it ends a line that was cut short."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps([hash_of([self._model, inputs]), predictions])}")

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

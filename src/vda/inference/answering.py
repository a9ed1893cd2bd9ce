"""A model's answers to many dialogs, batch by batch, going on where an earlier run stopped.

A score's last digits depend on the rest of its batch. So the batches follow from the input alone,
and each is reused whole or not at all, which gives the result of an uninterrupted run.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from vda.datasets.embedded import embedded_name
from vda.datasets.visdial import DialogFile, Round
from vda.files import hash_of_file
from vda.inference.answerer import Answerer
from vda.inference.journal import Journal, Prediction
from vda.inference.replies import Request
from vda.nn.batches import Asked
from vda.progress import say, track

PICTURES_AT_ONCE, QUESTIONS_AT_ONCE = 16, 32
SLOW_PICTURES, SLOW_QUESTIONS = 1, 8  # for a model that `is_slow`


class Place(NamedTuple):
    """Of a question in its file, from 0."""

    dialog: int
    round: int


class Inputs(NamedTuple):
    """All that the model reads for one question."""

    picture: str | None  # the hash of its contents
    asked: Asked
    candidates: list[str] | None


class Answering:
    def __init__(
        self, model: Answerer, file: DialogFile, pictures: list[Path | None], journal: Journal
    ) -> None:
        """`pictures` has one entry for each dialog."""
        self._model, self._file, self._pictures, self._journal = model, file, pictures, journal
        self._look = lru_cache(PICTURES_AT_ONCE)(model.look)
        self._hash = lru_cache(PICTURES_AT_ONCE)(_hash_of_picture)
        self._found: dict[Place, Prediction] = {}

    def run(self) -> dict[Place, Prediction]:
        batches = [*self._batches()]
        total = sum(map(len, batches))
        if self._journal.has_earlier:
            batches = [batch for batch in batches if not self._reuse(batch)]
            say(
                f"Going on where it stopped: {len(self._found):,} of {total:,} answers are kept."
                if self._found
                else "The model or the input has changed since it stopped, so it starts again."
            )
        answered = chain.from_iterable(map(self._answer, batches))
        for _ in track(answered, "predict", total - len(self._found)):
            pass
        return self._found

    def _batches(self) -> Iterator[list[Place]]:
        """A few pictures at a time, so that each is read once, and their dialogs round by round."""
        is_slow = self._model.replies.model.is_slow
        pictures = SLOW_PICTURES if is_slow else PICTURES_AT_ONCE
        questions = SLOW_QUESTIONS if is_slow else QUESTIONS_AT_ONCE
        by_picture = defaultdict(list)
        for n, picture in enumerate(self._pictures):
            by_picture[picture].append(n)
        groups = [*by_picture.values()]
        for first in range(0, len(groups), pictures):
            by_round = defaultdict(list)
            for n in chain(*groups[first : first + pictures]):
                for r, turn in enumerate(self._file.dialogs[n].rounds):
                    if not turn.row.is_context:  # the history that comes with a question
                        by_round[r].append(Place(n, r))
            for _, places in sorted(by_round.items()):
                yield from (places[n : n + questions] for n in range(0, len(places), questions))

    def _reuse(self, batch: list[Place]) -> bool:
        """Whether an earlier run has answered it."""
        if not all(self._answer_at(Place(n, k)) is not None for n, r in batch for k in range(r)):
            return False
        if predictions := self._journal.earlier([*map(self._inputs, batch)]):
            self._found.update(zip(batch, predictions, strict=True))
        return bool(predictions)

    def _answer(self, batch: list[Place]) -> list[Place]:
        inputs = [*map(self._inputs, batch)]
        requests = [
            Request(self._look(self._pictures[place.dialog]), one.asked, one.candidates)
            for place, one in zip(batch, inputs, strict=True)
        ]
        replies = self._model.replies(requests)
        predictions = [Prediction(reply.answer, reply.scores[reply.answer]) for reply in replies]
        self._journal.add(inputs, predictions)
        self._found.update(zip(batch, predictions, strict=True))
        return batch

    def _inputs(self, place: Place) -> Inputs:
        dialog = self._file.dialogs[place.dialog]
        history = [
            (self._posed(turn), self._answer_at(Place(place.dialog, k)) or "")
            for k, turn in enumerate(dialog.rounds[: place.round])
        ]
        turn = dialog.rounds[place.round]
        offered = turn.options if self._model.task == "dialog" else None
        return Inputs(
            self._hash(self._pictures[place.dialog]),
            Asked(self._posed(turn), dialog.caption, history),
            None if offered is None else [self._file.answers[row] for row in offered],
        )

    def _answer_at(self, place: Place) -> str | None:
        """As later rounds read it: the file's, or else the model's. None if that is yet to come."""
        turn = self._file.dialogs[place.dialog].rounds[place.round]
        if turn.answer or turn.row.is_context:
            return turn.answer
        return self._found[place].answer if place in self._found else None

    def _posed(self, turn: Round) -> str:
        return turn.posed if self._model.replies.model.reads_options else turn.question


def _hash_of_picture(path: Path | None) -> str | None:
    """The name of a picture inside a table holds its hash."""
    return None if path is None else embedded_name(path) or hash_of_file(path)

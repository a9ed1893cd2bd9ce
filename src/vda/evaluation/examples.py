"""The questions of a test set, one for each turn that is scored."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from vda.datasets.test_set import Part, Record
from vda.datasets.visdial import Round
from vda.scoring.scorer import Truth


class Example(NamedTuple):
    record: Record
    number: int  # the index of its record
    round: int

    @property
    def turn(self) -> Round:
        return self.record.dialog.rounds[self.round]

    @property
    def history(self) -> Sequence[Round]:
        return self.record.dialog.rounds[: self.round]

    @property
    def candidates(self) -> list[str] | None:
        rows = self.turn.options
        return None if rows is None else [self.record.texts[row] for row in rows]


class Case(NamedTuple):
    """An example as it is asked under one kind of history."""

    history: Sequence[Round]
    turn: Round
    is_own: bool = False  # whether the model's own answers take the place of the history's
    planted: str = ""  # the false answer in the history
    distance: int = 0  # how many turns back the planted answer or the told fact is


def examples_of(part: Part, limit: int | None = None, seed: int = 0) -> list[Example]:
    """The examples. `limit` counts questions or whole dialogs; larger samples include smaller."""
    numbers = [*range(len(part.records))]
    Random(seed).shuffle(numbers)
    return [
        Example(part.records[n], n, r)
        for n in sorted(numbers[:limit])
        for r, turn in enumerate(part.records[n].dialog.rounds)
        if not turn.row.is_context
    ]


def truth_of(turn: Round) -> Truth:
    return Truth(turn.row.answers or (turn.answer,), turn.question, turn.row.options)


def said(question: str, answer: str) -> Round:
    return Round(question, answer, None, None)

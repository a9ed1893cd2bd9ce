"""Divides the examples into training, validation and test sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from vda.datasets.words import words_in
from vda.errors import InputError

VALIDATION_SHARE = 0.2  # of the images, where the data has only one split
WORD_SAMPLE = 2000  # test examples


class Example(NamedTuple):
    record: Any  # a question or a dialog
    picture: str
    side: str
    path: Path

    @property
    def questions(self) -> list[str]:
        rounds = getattr(self.record, "rounds", None)
        return [self.record.text] if rounds is None else [turn.question for turn in rounds]


@dataclass(frozen=True)
class Splits:
    train: list[Example]
    val: list[Example]
    test: list[Example]
    held_out: bool = False  # whether `val` was taken out of the training data

    @property
    def name(self) -> str:
        """The name of the split that serves as the test set."""
        return "test" if self.test else "val"

    @property
    def reported(self) -> list[Example]:
        return self.test or self.val

    @property
    def chosen_on(self) -> list[Example]:
        """The validation examples; empty if a share of `train` is to be used instead."""
        return self.val if self.test else []

    def check(self, kind: str) -> list[str]:
        """Refuse splits that are too small, and return any warnings."""
        if not self.train:
            raise InputError(
                f"{self.reported[0].path} has no {kind} to train on. Mark some as train."
            )
        if len({e.picture for e in self.train}) < 2 - bool(self.chosen_on) or not self.reported:
            raise InputError(
                f"{self.train[0].path} is about fewer than {2 + self.held_out} images, which "
                "leaves none for validation. Add more."
            )
        return self._unknown_words(kind)

    def _unknown_words(self, kind: str) -> list[str]:
        sample = self.reported[:: len(self.reported) // WORD_SAMPLE + 1]
        asked = words_in(" ".join(text for e in sample for text in e.questions).lower())
        unknown = set(asked)
        for start in range(0, len(self.train), WORD_SAMPLE):
            if 2 * sum(word in unknown for word in asked) <= len(asked):
                return []
            texts = (text for e in self.train[start : start + WORD_SAMPLE] for text in e.questions)
            unknown.difference_update(words_in(" ".join(texts).lower()))
        if 2 * (count := sum(word in unknown for word in asked)) <= len(asked):
            return []
        return [
            f"{sample[0].path}: {count / len(asked):.0%} of the words in the {self.name} {kind} "
            "are unknown, since training has none of them. Check that both are in one language."
        ]


def arrange(
    examples: Mapping[str, list[Example]], original: Mapping[str, str]
) -> dict[str, Splits]:
    """The splits of each kind of example.

    If the data has only one split, questions and dialogs hold out the same images, each together
    with its copies.
    """
    whole = {kind for kind, some in examples.items() if len({e.side for e in some}) == 1}
    every = {original[example.picture] for kind in whole for example in examples[kind]}
    order = sorted(every, key=lambda picture: sha256(picture.encode(errors="replace")).digest())
    chosen, arranged = set(order[: round(VALIDATION_SHARE * len(order))]), {}
    for kind, some in examples.items():
        if kind not in whole:
            by_side = {
                side: [e for e in some if e.side == side] for side in ("train", "val", "test")
            }
            arranged[kind] = Splits(by_side["train"], by_side["val"], by_side["test"])
            continue
        distinct = {original[example.picture] for example in some}
        if not 0 < len(held := chosen & distinct) < len(distinct) - 1:
            held = {next(p for p in order if p in distinct)} if len(distinct) > 2 else set()
        train, val = (
            [e for e in some if (original[e.picture] in held) == out] for out in (False, True)
        )
        arranged[kind] = Splits(train, val, [], held_out=True)
    return arranged

"""Which examples are trained on, which choose an epoch, and which are reported."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from vda.datasets.words import words_in
from vda.errors import InputError
from vda.files import hash_of_file

VALIDATION_SHARE = 0.2  # of the pictures, where the data has one side alone
MOST_REPEATS = 0.05  # the share of the reported examples that may also be trained on
WORD_SAMPLE = 2000  # reported examples


class Example(NamedTuple):
    record: Any  # a question or a dialog
    picture: str
    side: str
    path: Path

    @property
    def questions(self) -> list[str]:
        rounds = getattr(self.record, "rounds", None)
        return [self.record.text] if rounds is None else [turn.question for turn in rounds]

    @property
    def words(self) -> Hashable:
        """Its questions. With no picture, all else that it says stands in for that."""
        record, asked = self.record, "".join("".join(self.questions).lower().split())
        asked = asked.replace("?", "").replace("？", "").rstrip(".")
        if record.image is not None:
            return asked
        if hasattr(record, "rounds"):
            return record.caption, asked, *(turn.answer for turn in record.rounds)
        return asked, record.annotation.consensus


@dataclass(frozen=True)
class Sides:
    train: list[Example]
    val: list[Example]
    test: list[Example]
    held_out: bool = False  # whether `val` was taken out of the training data

    @property
    def name(self) -> str:
        """Of the side that is reported."""
        return "test" if self.test else "val"

    @property
    def reported(self) -> list[Example]:
        return self.test or self.val

    @property
    def chosen_on(self) -> list[Example]:
        """Empty where that is left to a share of `train`."""
        return self.val if self.test else []

    def check(self, kind: str, root: Path) -> list[str]:
        """Returns warnings."""
        if not self.train:
            raise InputError(
                f"{self.reported[0].path} has no {kind} to train on. Mark some as train."
            )
        if len({e.picture for e in self.train}) < 2 - bool(self.chosen_on) or not self.reported:
            raise InputError(
                f"{self.train[0].path} is about fewer than {2 + self.held_out} images, which "
                "leaves none to hold out. Add more."
            )
        return [*([] if self.held_out else self._repeats(kind, root)), *self._unknown_words(kind)]

    def _repeats(self, kind: str, root: Path) -> list[str]:
        """A copy in another folder has the same name and bytes. Bytes alone may agree by chance."""

        @cache
        def size(picture: str) -> int | None:
            with suppress(OSError, ValueError):
                return (root / picture).stat().st_size if (root / picture).is_file() else None
            return None

        @cache
        def digest(picture: str) -> str:
            path = root / picture
            return picture if size(picture) is None else f"{path.name} {hash_of_file(path)}"

        def key(example: Example, of_picture: Callable[[str], Hashable]) -> Hashable:
            return example.record.image is not None and of_picture(example.picture), example.words

        trained = self.chosen_on + self.train
        suspects = {key(e, size) for e in self.reported}
        trained = [e for e in trained if key(e, size) in suspects]
        suspects = {key(e, size) for e in trained}
        seen = {key(e, digest): e.path for e in trained}
        repeats = [e for e in self.reported if key(e, size) in suspects and key(e, digest) in seen]
        if not repeats:
            return []
        found = (
            f"{repeats[0].path}: {len(repeats):,} of the {len(self.reported):,} {self.name} {kind} "
            f"are also trained on, in {seen[key(repeats[0], digest)]}"
        )
        if len(repeats) > MOST_REPEATS * len(self.reported):
            raise InputError(f"{found}. Their scores would show only memory. Remove them from one.")
        return [f"{found}. They count in the scores."]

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


def arrange(examples: Mapping[str, list[Example]]) -> dict[str, Sides]:
    """By kind. Where nothing is set aside, questions and dialogs give up the same pictures."""
    whole = {kind for kind, some in examples.items() if all(e.side == "train" for e in some)}
    every = {example.picture for kind in whole for example in examples[kind]}
    order = sorted(every, key=lambda picture: sha256(picture.encode(errors="replace")).digest())
    chosen, arranged = set(order[: round(VALIDATION_SHARE * len(order))]), {}
    for kind, some in examples.items():
        if kind not in whole:
            by_side = {
                side: [e for e in some if e.side == side] for side in ("train", "val", "test")
            }
            arranged[kind] = Sides(by_side["train"], by_side["val"], by_side["test"])
            continue
        distinct = {example.picture for example in some}
        if not 0 < len(held := chosen & distinct) < len(distinct) - 1:
            held = {next(p for p in order if p in distinct)} if len(distinct) > 2 else set()
        train, val = ([e for e in some if (e.picture in held) == out] for out in (False, True))
        arranged[kind] = Sides(train, val, [], held_out=True)
    return arranged

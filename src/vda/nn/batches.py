"""The batches that models are given. A padded tensor always comes with its mask."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from vda.ops.host_copies import Tensors, pick
from vda.ops.trie import Trie, prefix_trie

PAD, UNKNOWN = 0, 1
_JOIN = np.frompyfunc(lambda first, second: f"{first} {second}".strip(), 2, 1)


@dataclass(frozen=True)
class Text(Tensors):
    tokens: Tensor  # (..., T), with zeros after each sentence
    prepared: Tensor | None = None  # (..., *), what the model's `prepare_sentences` gave
    strings: np.ndarray | None = None  # (...), for a model that asks for them

    def __getitem__(self, rows: Any) -> "Text":
        prepared = None if self.prepared is None else self.prepared[rows]
        if self.strings is None:
            return Text(self.tokens[rows], prepared)
        on_host = rows.cpu().numpy() if isinstance(rows, Tensor) else rows
        return Text(self.tokens[rows], prepared, self.strings[on_host])

    @property
    def mask(self) -> Tensor:
        return self.tokens != PAD

    @property
    def lengths(self) -> Tensor:
        return self.mask.sum(dim=-1)

    @cached_property
    def trie(self) -> Trie:
        return prefix_trie(self.host.tokens.flatten(0, -2)).to(self.tokens.device)

    def joined(self) -> "Text":
        """Join each row's sentences into one: (..., sentences, T) -> (..., longest).

        Their `prepared` values are not joined.
        """
        flat = Text(self.host.tokens.flatten(-2))
        words_first = (~flat.mask).argsort(dim=-1, stable=True)
        strings = None if self.strings is None else _JOIN.reduce(self.strings, axis=-1)
        joined = Text(flat.tokens.gather(-1, words_first), self.host.prepared, strings)
        return joined.trimmed().to(self.tokens.device)

    def spoken(self) -> "Text":
        """The sentences that are not empty: (..., T) -> (N, longest)."""
        return self.host[self.host.mask[..., 0]].trimmed().to(self.tokens.device)

    def trimmed(self) -> "Text":
        """The text without the padding that all its sentences have."""
        return replace(self, tokens=self.tokens[..., : max(1, int(self.lengths.max()))])

    def mirror(self, values: Tensor) -> Tensor:
        """Reverse each sentence's `values`, (..., T, D), and leave its padding behind it."""
        place = torch.arange(self.tokens.shape[-1], device=values.device)
        opposite = torch.where(self.mask, self.lengths[..., None] - 1 - place, place)
        return values.gather(-2, opposite[..., None].expand_as(values))

    def last(self, values: Tensor) -> Tensor:
        """The value at each sentence's last word: (..., T, D) -> (..., D)."""
        end = (self.lengths - 1).clamp(min=0)
        return values.take_along_dim(end[..., None, None], dim=-2).squeeze(-2)


@dataclass(frozen=True)
class Regions(Tensors):
    features: Tensor  # (B, K, D)
    boxes: Tensor  # (B, K, 4): x1, y1, x2, y2, from 0 to 1
    mask: Tensor  # (B, K), False on padding; every image has at least one region


@dataclass(frozen=True)
class Pictures(Tensors):
    """The images themselves, one for each row of the batch's `regions`."""

    openers: tuple[Callable[[], Image], ...]
    prepared: Tensor | None = None  # (B, *), what the model's `prepare_picture` gave

    @cached_property
    def images(self) -> list[Image]:
        """The images, upright and in RGB. The files are decoded only when this is read."""
        return [opener() for opener in self.openers]


@dataclass(frozen=True)
class QuestionBatch(Tensors):
    question: Text  # (B, T)
    regions: Regions  # of the batch's distinct images
    picture: Tensor  # (B,), each question's row in `regions`
    question_type: Tensor  # (B,), a number for its first words, such as "how many"
    targets: Tensor  # (B, A), the accuracy that each answer would earn
    pictures: Pictures | None = None  # for a model that asks for them
    answers: list[str] | None = None  # the A answers
    truths: list[str] | None = None  # (B,), as text and however rare; in training, with strings

    @classmethod
    def of_first_rounds(cls, dialogs: "DialogBatch", answers: list[str]) -> "QuestionBatch":
        """A batch of the dialogs' first questions, whose types and targets are not known."""
        picture = torch.arange(len(dialogs.seed))
        unknown = torch.zeros_like(picture), torch.zeros(len(picture), len(answers))
        question = dialogs.question[:, 0].trimmed()
        return cls(question, dialogs.regions, picture, *unknown, dialogs.pictures, answers)


@dataclass(frozen=True)
class DialogBatch(Tensors):
    """Whole dialogs. History entry 0 is the caption, and entry n is the nth turn, so H = R."""

    question: Text  # (B, R, T); empty past a dialog's end
    history: Text  # (B, H, T)
    earlier_questions: Text  # (B, H, T), the history without its answers
    earlier_answers: Text  # (B, H, T), the history without its questions; entry 0 is empty
    regions: Regions  # (B, K, D)
    candidates: Text  # (distinct candidates, T)
    options: Tensor  # (B, R, C), rows of `candidates`
    target: Tensor  # (B, R), the true answer's place among the options
    seed: Tensor  # (B,), fixed for a dialog wherever it appears
    pictures: Pictures | None = None  # for a model that asks for them
    told: Tensor | None = None  # (B, R, H), the entries worth reading; for control-gate alone

    @property
    def asked(self) -> Tensor:
        """(B, R): False past a dialog's end."""
        return self.question.mask[..., 0]

    @property
    def answer(self) -> Tensor:
        """(B, R): the true answer's row of `candidates`."""
        return self.options.gather(-1, self.target[..., None]).squeeze(-1)

    def of_asked(self, values: Tensor) -> Tensor:
        """values[asked]: (B, R, ...) -> (N, ...)."""
        return pick(values, self.question.host.mask[..., 0])

    @property
    def visible(self) -> Tensor:
        """(R, H): a round sees the caption and the turns before its own."""
        rounds = self.target.shape[1]
        return torch.ones(rounds, rounds, dtype=torch.bool, device=self.target.device).tril()


@dataclass(frozen=True)
class DenseBatch(Tensors):
    """Dialogs, and the relevance of each option in one round of each."""

    dialogs: DialogBatch
    round: Tensor  # (B,)
    relevance: Tensor  # (B, C)


@dataclass(frozen=True)
class PairBatch(Tensors):
    source: Text | Regions  # (B, S) or (B, K, D)
    target: Text  # (B, T)

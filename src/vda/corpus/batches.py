"""Batches, made by index operations on arrays with no Python work per example."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
import torch

from vda.corpus.dialogs import NOTHING, Dialogs
from vda.corpus.questions import Questions
from vda.corpus.split import Split
from vda.metrics.vqa import credit
from vda.nn.batches import DenseBatch, DialogBatch, QuestionBatch, Text
from vda.nn.hosted import Tensors
from vda.read_ahead import read_ahead
from vda.regions.store import RegionSource

Batch = TypeVar("Batch", bound=Tensors)
Reader = Callable[[Sequence[str]], np.ndarray]  # sentences, as a pretrained encoder takes them


class Sentences:
    """A table of sentences, from which any array of rows makes a `Text`."""

    def __init__(
        self, tokens: np.ndarray, texts: Sequence[str] = (), reader: Reader | None = None
    ) -> None:
        self.tokens, self.pretrained = tokens, reader(texts) if reader else None

    def __getitem__(self, rows: np.ndarray) -> Text:
        pretrained = None if self.pretrained is None else torch.from_numpy(self.pretrained[rows])
        return Text(torch.from_numpy(self.tokens[rows]).long(), pretrained).trimmed()


@dataclass
class Batches(Generic[Batch]):
    """Some rows of a corpus, `size` at a time."""

    rows: np.ndarray
    size: int

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        """In order, with their answers."""
        return (self.batch(rows, None) for rows in self._chunks(self.rows))

    def on(self, device: torch.device) -> Iterator[Batch]:
        """The same without their answers, each read and sent while the one before is at work."""
        return read_ahead(lambda rows: self.unanswered(rows).to(device), self._chunks(self.rows))

    def unanswered(self, rows: np.ndarray) -> Batch:
        """What a model is shown in evaluation."""
        return self.batch(rows, None)

    def epoch(self, random: np.random.Generator) -> list[np.ndarray]:
        """The rows of each batch in one epoch of training."""
        return self._chunks(random.permutation(self.rows))

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """How many terms each row adds to the mean that a loss is."""
        return np.ones(len(rows))

    def over(self, rows: np.ndarray, size: int) -> Self:
        """Other rows of the same corpus, which is not prepared again."""
        other = copy(self)
        other.rows, other.size = rows, size
        return other

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        raise NotImplementedError

    def _chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, range(self.size, len(rows), self.size))


@dataclass
class QuestionBatches(Batches[QuestionBatch]):
    questions: Questions
    split: Split
    store: RegionSource
    reader: Reader | None = None
    by_picture: bool = False  # in training, a picture's questions share a batch, and so its work

    def __post_init__(self) -> None:
        self.picture = self.store.rows(self.questions.pictures)
        self.sentences = Sentences(self.questions.tokens, self.questions.texts, self.reader)
        _, self.question_type = np.unique(self.questions.question_types, return_inverse=True)

    def epoch(self, random: np.random.Generator) -> list[np.ndarray]:
        if not self.by_picture:
            return super().epoch(random)
        _, picture = np.unique(np.array(self.questions.pictures)[self.rows], return_inverse=True)
        turn = random.permutation(picture.max() + 1)[picture]
        return self._chunks(self.rows[turn.argsort(kind="stable")])

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> QuestionBatch:
        distinct, picture = np.unique(self.picture[rows], return_inverse=True)
        return QuestionBatch(
            question=self.sentences[rows],
            regions=self.store.read(distinct),
            picture=torch.from_numpy(picture),
            question_type=torch.from_numpy(self.question_type[rows]),
            targets=self.targets(rows),
        )

    def unanswered(self, rows: np.ndarray) -> QuestionBatch:
        batch = self.batch(rows, None)
        return replace(batch, targets=torch.zeros_like(batch.targets))

    def targets(self, rows: np.ndarray) -> torch.Tensor:
        votes = self.split.votes[rows]  # (B, people)
        agreeing = (votes[:, :, None] == votes[:, None, :]).sum(axis=-1)
        people = (self.questions.answers[rows] >= 0).sum(axis=-1, keepdims=True)
        targets = np.zeros((len(rows), len(self.split.answers) + 1), np.float32)
        np.put_along_axis(targets, votes, credit(agreeing, people), axis=1)
        return torch.from_numpy(targets[:, :-1])  # less the answers outside the vocabulary


@dataclass
class DialogBatches(Batches[DialogBatch]):
    """In training a batch has its own distinct candidates, with `negatives` wrong ones a round if
    that is set. In evaluation all batches share one table of candidates, to be encoded once."""

    dialogs: Dialogs
    store: RegionSource
    reader: Reader | None = None
    negatives: int | None = None

    def __post_init__(self) -> None:
        self.picture = self.store.rows(self.dialogs.pictures)
        self.sentences = Sentences(self.dialogs.tokens, self.dialogs.texts, self.reader)
        self._gather_candidates()

    def over(self, rows: np.ndarray, size: int) -> Self:
        other = super().over(rows, size)
        other._gather_candidates()
        return other

    def unanswered(self, rows: np.ndarray) -> DialogBatch:
        """Also without the table of candidates, which need not be sent again with each."""
        batch = self.batch(rows, None)
        return replace(batch, target=torch.zeros_like(batch.target), candidates=self.candidates[:0])

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return (self.dialogs.question[rows] != NOTHING).sum(axis=-1)

    def _gather_candidates(self) -> None:
        offered = np.zeros(len(self.dialogs.tokens), bool)
        for rows in self._chunks(self.rows):
            offered[self.dialogs.options[rows]] = True
        self.candidates = self.sentences[offered]
        self._candidate_of = offered.cumsum() - 1

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> DialogBatch:
        dialogs = self.dialogs
        options, target = dialogs.options[rows], dialogs.target[rows]
        if random is None:
            candidates, options = self.candidates, self._candidate_of[options]
        else:
            if self.negatives is not None:
                lots = random.random(options.shape)
                np.put_along_axis(lots, target[..., None], -1, axis=-1)  # the true answer is first
                kept = lots.argsort(axis=-1)[..., : self.negatives + 1]
                options, target = np.take_along_axis(options, kept, axis=-1), np.zeros_like(target)
            distinct, options = np.unique(options, return_inverse=True)
            candidates = self.sentences[distinct]
        caption = np.stack([dialogs.caption[rows], np.full(len(rows), NOTHING)], axis=-1)
        entries = np.concatenate([caption[:, None], dialogs.turns[rows, :-1]], axis=1)  # (B, H, 2)
        return DialogBatch(
            question=self.sentences[dialogs.question[rows]],
            history=self.sentences[entries].joined(),
            earlier_questions=self.sentences[entries[..., 0]],
            earlier_answers=self.sentences[entries[..., 1]],
            regions=self.store.read(self.picture[rows]),
            candidates=candidates,
            options=torch.from_numpy(options),
            target=torch.from_numpy(target).long(),
            seed=torch.from_numpy(dialogs.seed[rows]),
        )


@dataclass
class DenseBatches(Batches[DenseBatch]):
    """Its rows are those of the dialogs' dense annotations, and its batches are for training."""

    source: DialogBatches  # which samples no negatives

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> DenseBatch:
        dialogs = self.source.dialogs
        annotated, rounds = dialogs.dense[rows].T
        return DenseBatch(
            self.source.batch(annotated, random or np.random.default_rng(0)),
            torch.from_numpy(rounds).long(),
            torch.from_numpy(dialogs.relevance[rows]),
        )

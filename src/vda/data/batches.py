"""Batches, made by index operations on arrays with no Python work per example."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
import torch

from vda.data.dialogs import NOT_KNOWN, NOTHING, Dialogs
from vda.data.prepared import Extras
from vda.data.questions import Questions
from vda.data.split import Split
from vda.extractors.store import RegionSource
from vda.nn.batches import DenseBatch, DialogBatch, Pictures, QuestionBatch, Regions, Text
from vda.ops.host_copies import Tensors
from vda.read_ahead import read_ahead

Batch = TypeVar("Batch", bound=Tensors)
QUESTIONS_AT_ONCE, DIALOGS_AT_ONCE = 512, 32  # in evaluation, where the size changes no score
SLOW_QUESTIONS, SLOW_DIALOGS = 64, 1  # for a slow model; a killed job loses its current batch
NO_EXTRAS = Extras()


class SentenceTable:
    """A table of sentences. Indexing it with an array of rows gives a `Text`."""

    def __init__(
        self, tokens: np.ndarray, texts: Sequence[str] = (), extras: Extras = NO_EXTRAS
    ) -> None:
        self.tokens = tokens
        self.prepared = extras.sentences(texts) if extras.sentences else None
        self.strings = np.array(texts, object) if extras.strings else None

    def __getitem__(self, rows: np.ndarray) -> Text:
        return Text(
            torch.from_numpy(self.tokens[rows]).long(),
            None if self.prepared is None else torch.from_numpy(self.prepared[rows]),
            None if self.strings is None else self.strings[rows],
        ).trimmed()


class PictureTable:
    """Each example's image. An array of rows gives their `Regions` and `Pictures`."""

    def __init__(self, keys: Sequence[str], store: RegionSource, extras: Extras) -> None:
        self._keys, self._store, self._source = keys, store, extras.pictures
        self._rows = store.rows(keys)
        self.matter = bool(store.width or extras.pictures)  # False for a blind model
        # Examples have the same id if the model sees the same image input in them.
        self.ids = np.unique(keys, return_inverse=True)[1] if extras.pictures else self._rows

    def prepare(self, rows: np.ndarray) -> None:
        if self._source:
            self._source.prepare(self._keys[row] for row in rows)

    def regions(self, rows: np.ndarray) -> Regions:
        return self._store.read(self._rows[rows])

    def boxes(self, rows: np.ndarray) -> np.ndarray:
        """The regions' boxes, (len(rows), K, 4), read without holding all features at once."""
        chunks = np.split(rows, range(QUESTIONS_AT_ONCE, len(rows), QUESTIONS_AT_ONCE))
        return np.concatenate([self.regions(chunk).boxes.cpu().numpy() for chunk in chunks])

    def pictures(self, rows: np.ndarray) -> Pictures | None:
        return self._source.read([self._keys[row] for row in rows]) if self._source else None


@dataclass
class Batches(Generic[Batch]):
    """Some rows of a corpus, `size` at a time."""

    rows: np.ndarray
    size: int

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def __iter__(self) -> Iterator[Batch]:
        """The batches in order, with their answers."""
        return (self.batch(rows, None) for rows in self._chunks(self.rows))

    def on(self, device: torch.device, start: int = 0) -> Iterator[Batch]:
        """The batches without their answers, each sent to `device` while the previous one runs."""
        chunks = self._chunks(self.rows)[start:]
        return read_ahead(lambda rows: self.unanswered(rows).to(device), chunks)

    def unanswered(self, rows: np.ndarray) -> Batch:
        """The batch as a model sees it in evaluation."""
        return self.batch(rows, None)

    def epoch(self, random: np.random.Generator) -> list[np.ndarray]:
        """The rows of each batch in one epoch of training."""
        return self._chunks(random.permutation(self.rows))

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """How many terms each row adds to the mean loss."""
        return np.ones(len(rows))

    def over(self, rows: np.ndarray, size: int) -> Self:
        """Batches of other rows of the same corpus, which is not prepared again."""
        other = copy(self)
        other.rows, other.size = rows, size
        other._prepare_rows()
        return other

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> Batch:
        raise NotImplementedError

    def _prepare_rows(self) -> None:
        """Compute whatever depends on `rows`, once for all their batches."""

    def _chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, range(self.size, len(rows), self.size))


@dataclass
class QuestionBatches(Batches[QuestionBatch]):
    questions: Questions
    split: Split
    store: RegionSource
    extras: Extras = NO_EXTRAS
    by_picture: bool = False  # in training, batch by image, so that its questions share the work

    def __post_init__(self) -> None:
        self.pictures = PictureTable(self.questions.pictures, self.store, self.extras)
        texts = (self.extras.posed and self.questions.posed) or self.questions.texts
        self.sentences = SentenceTable(self.questions.tokens, texts, self.extras)
        _, self.question_type = np.unique(self.questions.question_types, return_inverse=True)
        self._prepare_rows()

    def _prepare_rows(self) -> None:
        self.pictures.prepare(self.rows)

    def epoch(self, random: np.random.Generator) -> list[np.ndarray]:
        if not self.by_picture:
            return super().epoch(random)
        _, picture = np.unique(np.array(self.questions.pictures)[self.rows], return_inverse=True)
        turn = random.permutation(picture.max() + 1)[picture]
        return self._chunks(self.rows[turn.argsort(kind="stable")])

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> QuestionBatch:
        _, first, picture = np.unique(
            self.pictures.ids[rows], return_index=True, return_inverse=True
        )
        return QuestionBatch(
            question=self.sentences[rows],
            regions=self.pictures.regions(rows[first]),
            picture=torch.from_numpy(picture),
            question_type=torch.from_numpy(self.question_type[rows]),
            targets=self.targets(rows),
            pictures=self.pictures.pictures(rows[first]),
            answers=self.split.answers,
            truths=[*map(self.questions.truth, rows)] if self.extras.strings else None,
        )

    def unanswered(self, rows: np.ndarray) -> QuestionBatch:
        batch = self.batch(rows, None)
        return replace(batch, targets=torch.zeros_like(batch.targets), truths=None)

    def targets(self, rows: np.ndarray) -> torch.Tensor:
        credits, _ = self.split.credits(self.questions, rows)
        targets = np.zeros((len(rows), len(self.split.answers) + 1), np.float32)
        np.put_along_axis(targets, self.split.votes[rows], credits, axis=1)
        return torch.from_numpy(targets[:, :-1])  # without the answers outside the vocabulary


@dataclass
class DialogBatches(Batches[DialogBatch]):
    """Batches of dialogs.

    In training, each batch has its own distinct candidates, with `negatives` wrong ones per round
    if that is set. In evaluation, all batches share one table of candidates, which is encoded once.
    """

    dialogs: Dialogs
    store: RegionSource
    extras: Extras = NO_EXTRAS
    negatives: int | None = None

    def __post_init__(self) -> None:
        self.pictures = PictureTable(self.dialogs.pictures, self.store, self.extras)
        texts = self.dialogs.posed_texts if self.extras.posed else self.dialogs.texts
        self.sentences = SentenceTable(self.dialogs.tokens, texts, self.extras)
        self._false = self.dialogs.false_entries
        self._prepare_rows()

    def unanswered(self, rows: np.ndarray) -> DialogBatch:
        """The batch without its answers, and without the shared candidates, which are sent once."""
        batch = self.batch(rows, None)
        return replace(batch, target=torch.zeros_like(batch.target), candidates=self.candidates[:0])

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return (self.dialogs.question[rows] != NOTHING).sum(axis=-1)

    def _prepare_rows(self) -> None:
        self.pictures.prepare(self.rows)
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
                sort_keys = random.random(options.shape)
                np.put_along_axis(
                    sort_keys, target[..., None], -1, axis=-1
                )  # the true answer is first
                kept = sort_keys.argsort(axis=-1)[..., : self.negatives + 1]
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
            regions=self.pictures.regions(rows),
            candidates=candidates,
            options=torch.from_numpy(options),
            target=torch.from_numpy(target).long(),
            seed=torch.from_numpy(dialogs.seed[rows]),
            pictures=self.pictures.pictures(rows),
            told=self._entries_to_read(rows, random) if self.extras.told else None,
        )

    def _entries_to_read(
        self, rows: np.ndarray, random: np.random.Generator | None
    ) -> torch.Tensor:
        """The history entry that each round needs or, if unknown, the true entries: (B, R, H).

        Training has no false turns, so in half of its dialogs a random share counts as false.
        """
        false, needs = self._false[rows], self.dialogs.needs[rows, :, None]
        if random is not None:
            false[:, 1:] = random.random(false[:, 1:].shape) < random.uniform(-1, 1, (len(rows), 1))
        needed = np.arange(false.shape[1]) == needs
        return torch.from_numpy(np.where(needs == NOT_KNOWN, ~false[:, None], needed))


@dataclass
class DenseBatches(Batches[DenseBatch]):
    """Training batches whose rows are those of the dialogs' dense annotations."""

    source: DialogBatches  # must not sample negatives

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> DenseBatch:
        dialogs = self.source.dialogs
        annotated, rounds = dialogs.dense[rows].T
        return DenseBatch(
            self.source.batch(annotated, random or np.random.default_rng(0)),
            torch.from_numpy(rounds).long(),
            torch.from_numpy(dialogs.relevance[rows]),
        )

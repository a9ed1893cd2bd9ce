"""The dialogs of one file, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self
from zlib import crc32

import numpy as np
from tokenizers import Tokenizer

from vda.data.tokenizer import PAD, UNKNOWN, encode
from vda.datasets.rounds import Place
from vda.datasets.tables import by_column
from vda.datasets.visdial import DialogFile
from vda.files import Stored

NOTHING, BLANK = 0, 1  # the rows of `tokens` for no sentence, and for one unknown word
NOT_KNOWN = -2


@dataclass(frozen=True)
class Dialogs(Stored):
    """N dialogs of at most R rounds. Each distinct sentence is a row of `texts` and `tokens`."""

    texts: list[str]
    tokens: np.ndarray  # (sentences, T)
    images: list[int | str | None]  # as the file names them
    pictures: list[str]
    seed: np.ndarray  # (N,), from its opening alone, so that a chat draws as the pipeline does
    caption: np.ndarray  # (N,), a sentence
    question: np.ndarray  # (N, R), sentences; NOTHING past a dialog's end
    turns: np.ndarray  # (N, R, 2), each question and answer as later rounds read them
    options: np.ndarray  # (N, R, C), sentences
    target: np.ndarray  # (N, R), the true answer's place among the options
    needs: np.ndarray  # (N, R), the history entry needed, CONTEXT_FREE, or NOT_KNOWN
    dense: np.ndarray  # (annotated, 2), a dialog and a round
    relevance: np.ndarray  # (annotated, C)
    side: str = "val"  # the data's name for them
    chosen_on: np.ndarray | None = None  # (N,), where the data says on which an epoch is chosen
    categories: dict[str, list[str]] = field(default_factory=dict)  # of each round that was asked

    @property
    def asked(self) -> np.ndarray:
        return self.question != NOTHING

    def commonest_answers(self, count: int) -> list[str]:
        times = np.bincount(self.turns[..., 1][self.asked])
        return [self.texts[row] for row in (-times).argsort(kind="stable")[:count] if times[row]]

    def records(self, where: np.ndarray, **values: list[Any]) -> list[dict[str, Any]]:
        """One for each round marked in `where`, (N, R), as the VisDial challenge names them."""
        return [
            {"image" if isinstance(self.images[d], str) else "image_id": self.images[d]}
            | {"round_id": r + 1}
            | {key: column[n] for key, column in values.items()}
            for n, (d, r) in enumerate(np.argwhere(where).tolist())
        ]

    def first(self, count: int | None) -> Self:
        """All of them for None."""
        if count is None or count >= len(self.pictures):
            return self
        names = "images pictures seed caption question turns options target needs".split()  # noqa: SIM905
        annotated, rounds = self.dense[:, 0] < count, self.asked[:count].sum()
        return replace(
            self,
            **{name: getattr(self, name)[:count] for name in names},
            dense=self.dense[annotated],
            relevance=self.relevance[annotated],
            categories={name: values[:rounds] for name, values in self.categories.items()},
        )

    def without_history(self) -> Self:
        """The same dialogs with the caption and every earlier turn blanked out."""
        blank_turns = np.where(self.turns == NOTHING, NOTHING, BLANK)
        return replace(self, caption=np.full_like(self.caption, BLANK), turns=blank_turns)


def tokenize_dialogs(
    file: DialogFile,
    pictures: Sequence[str],
    tokenizer: Tokenizer,
    relevance: Mapping[Place, np.ndarray],
    references: Mapping[Place, int],
) -> Dialogs:
    """Every round of `file` must have its candidates."""
    dialogs = file.dialogs
    spoken = {d.caption for d in dialogs} | {r.question for d in dialogs for r in d.rounds}
    texts = sorted(spoken.union(file.answers))
    row_of = {text: row for row, text in enumerate(texts, BLANK + 1)}
    answer_rows = np.array([row_of[text] for text in file.answers], np.int32)
    tokens = np.pad(encode(tokenizer, texts), ((BLANK + 1, 0), (0, 0)), constant_values=PAD)
    tokens[BLANK, 0] = UNKNOWN

    [candidates] = file.option_counts
    shape = len(dialogs), max(len(dialog.rounds) for dialog in dialogs)
    turns = np.full((*shape, 2), NOTHING, np.int32)
    options = np.full((*shape, candidates), NOTHING, np.int32)
    target, needs = np.zeros(shape, np.int32), np.full(shape, NOT_KNOWN, np.int32)
    for d, dialog in enumerate(dialogs):
        for r, turn in enumerate(dialog.rounds):
            assert turn.gt_index is not None
            turns[d, r] = row_of[turn.question], row_of[turn.answer]
            options[d, r], target[d, r] = answer_rows[turn.options], turn.gt_index
    for place, entry in references.items():
        needs[place] = entry
    return Dialogs(
        texts=["", "", *texts],
        tokens=tokens,
        images=[dialog.image for dialog in dialogs],
        pictures=list(pictures),
        seed=np.array([crc32(f"{d.caption} {d.rounds[0].question}".encode()) for d in dialogs]),
        caption=np.array([row_of[dialog.caption] for dialog in dialogs], np.int32),
        question=turns[..., 0].copy(),
        turns=turns,
        options=options,
        target=target,
        needs=needs,
        dense=np.array(list(relevance), np.int32).reshape(-1, 2),
        relevance=np.array(list(relevance.values()), np.float32).reshape(-1, candidates),
        categories=by_column([turn.categories for dialog in dialogs for turn in dialog.rounds]),
    )

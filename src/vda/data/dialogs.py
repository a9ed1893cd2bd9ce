"""The dialogs of one file, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self
from zlib import crc32

import numpy as np
from tokenizers import Tokenizer

from vda.data.tokenizer import PAD, UNKNOWN, encode
from vda.datasets.rounds import Place
from vda.datasets.tables import by_column
from vda.datasets.visdial import Dialog, DialogFile, Round
from vda.files import Stored

NOTHING, BLANK = 0, 1  # the rows of `tokens` for no sentence, and for one unknown word
NOT_KNOWN = -2
REPORTED, BESIDE = "val_dialogs", "beside_dialogs"  # the data's own set, if a larger is tested


@dataclass(frozen=True)
class Dialogs(Stored):
    """N dialogs of at most R rounds. Each distinct sentence is a row of `texts` and `tokens`."""

    texts: list[str]
    tokens: np.ndarray  # (sentences, T)
    images: list[int | str | None]  # as the file names them
    pictures: list[str]
    seed: np.ndarray  # (N,), from the dialog's opening, so a chat samples as the pipeline does
    caption: np.ndarray  # (N,), a sentence
    question: np.ndarray  # (N, R), sentences; NOTHING past a dialog's end
    turns: np.ndarray  # (N, R, 2), each question and answer as later rounds read them
    options: np.ndarray  # (N, R, C), sentences
    target: np.ndarray  # (N, R), the true answer's place among the options
    needs: np.ndarray  # (N, R), the history entry needed, CONTEXT_FREE, or NOT_KNOWN
    dense: np.ndarray  # (annotated, 2), a dialog and a round
    relevance: np.ndarray  # (annotated, C)
    side: str = "val"  # the data's name for this split
    chosen_on: np.ndarray | None = None  # (N,), the validation dialogs, if the data marks them
    categories: dict[str, list[str]] = field(default_factory=dict)  # of each round that was asked
    candidates: str = "given"  # or "built"
    false: np.ndarray | None = None  # (N, R), the turns that noise has changed
    posed: dict[str, str] = field(
        default_factory=dict
    )  # by row: a question with its options and hint

    @property
    def asked(self) -> np.ndarray:
        return self.question != NOTHING

    @property
    def posed_texts(self) -> list[str]:
        return [self.posed.get(str(row), text) for row, text in enumerate(self.texts)]

    def commonest_answers(self, count: int) -> list[str]:
        times = np.bincount(self.turns[..., 1][self.asked])
        return [self.texts[row] for row in (-times).argsort(kind="stable")[:count] if times[row]]

    def records(self, where: np.ndarray, **values: list[Any]) -> list[dict[str, Any]]:
        """A record for each round marked in `where`, (N, R), with the VisDial challenge's keys."""
        return [
            {"image" if isinstance(self.images[d], str) else "image_id": self.images[d]}
            | {"round_id": r + 1}
            | {key: column[n] for key, column in values.items()}
            for n, (d, r) in enumerate(np.argwhere(where).tolist())
        ]

    def first(self, count: int | None) -> Self:
        """The first `count` dialogs, or all of them if `count` is None."""
        is_whole = count is None or count >= len(self.pictures)
        return self if is_whole else self.only(np.arange(count or 0))

    def only(self, rows: np.ndarray) -> Self:
        """The dialogs at `rows`, in order, with only the sentences that they use."""
        spoken = {
            name: getattr(self, name)[rows] for name in ("caption", "question", "turns", "options")
        }
        used = np.unique(np.concatenate([[NOTHING, BLANK], *(a.ravel() for a in spoken.values())]))
        parts: dict[str, Any] = {
            n: used.searchsorted(a).astype(np.int32) for n, a in spoken.items()
        }
        for name in "seed", "target", "needs", "chosen_on", "false":
            parts[name] = None if (values := getattr(self, name)) is None else values[rows]
        annotated = np.isin(self.dense[:, 0], rows)
        dialog, round_ = self.dense[annotated].T
        rounds = np.flatnonzero(np.isin(np.nonzero(self.asked)[0], rows))
        return replace(
            self,
            **parts,
            texts=[self.texts[row] for row in used],
            tokens=self.tokens[used],
            posed={
                str(n): self.posed[str(row)] for n, row in enumerate(used) if str(row) in self.posed
            },
            images=[self.images[row] for row in rows],
            pictures=[self.pictures[row] for row in rows],
            dense=np.stack([rows.searchsorted(dialog), round_], axis=-1),
            relevance=self.relevance[annotated],
            categories={name: [of[n] for n in rounds] for name, of in self.categories.items()},
        )

    def spoken(self) -> list[Dialog]:
        """The dialogs as text, without their candidates."""
        texts, found = self.texts, []
        for image, caption, turns in zip(
            self.images, self.caption, self.turns.tolist(), strict=True
        ):
            rounds = [Round(texts[q], texts[a], None, None) for q, a in turns if q != NOTHING]
            found.append(Dialog(image, texts[caption], rounds))
        return found

    def with_turns(self, turns: np.ndarray) -> Self:
        return replace(self, turns=turns, false=(turns != self.turns).any(axis=-1))

    @property
    def false_entries(self) -> np.ndarray:
        """Which history entries are false, (N, H).

        The caption is never false, and no round reads the last turn.
        """
        false = np.zeros_like(self.asked) if self.false is None else self.false
        return np.pad(false[:, :-1], ((0, 0), (1, 0)))

    @property
    def after_a_false_turn(self) -> np.ndarray:
        """Which rounds have a false turn in their history, (N, R)."""
        return (self.false_entries.cumsum(axis=1) > 0) & self.asked

    def without_history(self) -> Self:
        """The same dialogs with the caption and every earlier turn blanked out."""
        blank_turns = np.where(self.turns == NOTHING, NOTHING, BLANK)
        return replace(self, caption=np.full_like(self.caption, BLANK), turns=blank_turns)


def reported_sets(corpus: Path) -> dict[str, Dialogs]:
    names = (name for name in (REPORTED, BESIDE) if (corpus / f"{name}.json").exists())
    return {name: Dialogs.load(corpus / name) for name in names}


def tokenize_dialogs(
    file: DialogFile,
    pictures: Sequence[str],
    tokenizer: Tokenizer,
    relevance: Mapping[Place, np.ndarray],
    references: Mapping[Place, int],
) -> Dialogs:
    """The dialogs as arrays. Every round of `file` must have its candidates."""
    dialogs = file.dialogs
    spoken = {d.caption for d in dialogs} | {r.question for d in dialogs for r in d.rounds}
    texts = sorted(spoken.union(file.answers))
    row_of = {text: row for row, text in enumerate(texts, BLANK + 1)}
    # The same question with different options counts as a different sentence.
    posed = {r.posed: r.question for d in dialogs for r in d.rounds if r.row.is_posed}
    posed_row = {text: row for row, text in enumerate(posed, BLANK + 1 + len(texts))}
    texts += posed.values()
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
            turns[d, r] = posed_row.get(turn.posed) or row_of[turn.question], row_of[turn.answer]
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
        categories=by_column([turn.row.categories for dialog in dialogs for turn in dialog.rounds]),
        posed={str(row): text for text, row in posed_row.items()},
    )

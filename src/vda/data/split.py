"""A split of the questions, with the answer vocabulary of its training part."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from vda.data.changing_priors import Group, changing_priors, shifted_priors
from vda.data.holdout import hold_out
from vda.data.questions import Questions
from vda.errors import InputError
from vda.files import Stored
from vda.metrics.vqa import credit


@dataclass(frozen=True)
class Split(Stored):
    """Four parts, each an array of rows of the questions. No row is in two parts.

    Only `test` has questions on the images of the dialogs' test set, so that any model
    that is trained or chosen here may be transferred.
    """

    train: np.ndarray
    held_out: np.ndarray  # validation set with the priors of `train`; it chooses checkpoints
    shifted: np.ndarray  # validation set with other priors, for CP only; it chooses γ
    test: np.ndarray
    answers: list[str]
    votes: np.ndarray  # (N, annotators), rows of `answers`; len(answers) for one outside them

    @staticmethod
    def stem_for(folder: Path, seed: int) -> Path:
        """The path of a seed's split. A sweep's seeds take the versions in `folder` in turn."""
        return version_in(folder, seed % len([*folder.glob("split*.json")]))

    @classmethod
    def of_seed(cls, folder: Path, seed: int) -> Self:
        return cls.load(cls.stem_for(folder, seed))

    def credits(self, questions: Questions, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The accuracy that each annotator's answer earns, and how many annotators gave it.

        Both have the shape (rows, annotators).
        """
        votes = self.votes[rows]
        agreeing = (votes[:, :, None] == votes[:, None, :]).sum(axis=-1)
        people = (questions.answers[rows] >= 0).sum(axis=-1, keepdims=True)
        return credit(agreeing, people), agreeing


def version_in(folder: Path, version: int) -> Path:
    return folder / f"split{version or ''}"


def groups_of(questions: Questions) -> list[Group]:
    """Each question's type and answer, by which CP is split."""
    meanings = questions.meanings
    consensus = (meanings[answer] for answer in questions.consensus)
    return list(zip(questions.question_types, consensus, strict=True))


def make_split(
    questions: Questions,
    name: str,
    *,
    seed: int,
    crossover: float,
    held_out: float,
    shifted: float,
    min_answer_count: int,
) -> Split:
    """`name` is "v2" for the files' own split, or "cp" for changing priors, official or rebuilt."""
    meanings, groups = questions.meanings, groups_of(questions)
    official = name == "cp" and questions.in_cp_test.any()
    if official:
        in_test = questions.in_cp_test
    elif name == "cp":
        in_test = changing_priors(groups, seed, crossover)
    else:
        in_test = ~questions.in_train_file
    free, moved = ~questions.in_dialog_test, np.zeros(len(groups), bool)
    if not (free & ~in_test).any():
        raise InputError(
            f"Every training question of the {name} split is about an image of the validation "
            "dialogs, so pretraining would see their images. Add questions about other images, "
            "or validate the dialogs on others."
        )
    if name == "cp":  # the whole official test set is kept for testing
        source = np.flatnonzero(free & ~in_test if official else in_test)
        share = shifted * min(1, in_test.sum() / max(1, len(source)))
        among = [groups[row] for row in source]
        moved[source] = shifted_priors(among, share, seed, 0 if official else crossover)
    training_rows = np.flatnonzero(free & ~in_test & ~moved)
    chosen_on = questions.chosen_on if name == "v2" else None
    given = None if chosen_on is None else chosen_on[training_rows]
    held = hold_out([questions.pictures[row] for row in training_rows], held_out, seed, given)
    train = training_rows[~held]

    spellings = Counter(questions.consensus[train].tolist())
    counts: Counter[str] = Counter()
    written: dict[str, str] = {}  # the commonest spelling, since unanimous answers match exactly
    for answer, count in spellings.most_common():
        counts[meanings[answer]] += count
        written.setdefault(meanings[answer], questions.answer_texts[answer])
    kept = sorted(meaning for meaning, count in counts.items() if count >= min_answer_count)
    if not kept:
        raise InputError(
            f"No answer occurs {min_answer_count} times in the training part of the {name} split. "
            "Lower split.min_answer_count in params.yaml."
        )
    row_of = {meaning: row for row, meaning in enumerate(kept)}
    # The last entry serves the −1 that pads `questions.answers`.
    vote = np.array(
        [*(row_of.get(meaning, len(kept)) for meaning in meanings), len(kept)], np.int32
    )
    answers = [written[meaning] for meaning in kept]
    validation, test = np.flatnonzero(moved & free), np.flatnonzero(in_test & ~moved)
    return Split(train, training_rows[held], validation, test, answers, vote[questions.answers])

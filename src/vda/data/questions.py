"""All the VQA questions of a data set, as arrays."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from random import Random
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from vda.data.tokenizer import encode
from vda.datasets.dataset import Dataset
from vda.files import Stored


@dataclass(frozen=True)
class Questions(Stored):
    """N questions: those of the train file, then those of the val file."""

    ids: list[int]
    texts: list[str]
    pictures: list[str]
    question_types: list[str]
    answer_types: list[str]
    answer_texts: list[str]  # every distinct answer, as people wrote it
    tokens: np.ndarray  # (N, T)
    in_train_file: np.ndarray  # (N,)
    in_cp_test: np.ndarray  # (N,), by the official VQA-CP; all False without it
    consensus: np.ndarray  # (N,), rows of `answer_texts`
    answers: np.ndarray  # (N, people), rows of `answer_texts`; −1 where fewer people answered
    # (N,), whether the dialog tables report its picture. A corpus of ac85c3f does not say.
    in_dialog_test: np.ndarray | None = None

    def human_answers(self, row: int) -> list[str]:
        return [self.answer_texts[answer] for answer in self.answers[row] if answer >= 0]

    def with_shuffled_pictures(self, rows: np.ndarray) -> Self:
        """A control: each picture that `rows` ask about gives way to another of them."""
        other = another_picture(self.pictures[row] for row in rows)
        return replace(self, pictures=[other.get(picture, picture) for picture in self.pictures])


def another_picture(pictures: Iterable[str]) -> dict[str, str]:
    """For each of them, a fixed other one."""
    order = sorted(set(pictures))
    Random(0).shuffle(order)
    return dict(zip(order, order[1:] + order[:1], strict=True))


def tokenize_questions(
    data: Dataset, tokenizer: Tokenizer, reported: Container[str] = ()
) -> Questions:
    """`reported` are the pictures on which dialog models are tested."""
    train, val = data.questions["train"], data.questions["val"]
    questions = train.questions + val.questions
    pictures = data.pictures["questions", "train"] + data.pictures["questions", "val"]
    notes = [question.annotation for question in questions]
    texts = sorted({text for note in notes for text in (note.consensus, *note.answers)})
    row_of = {text: row for row, text in enumerate(texts)}
    answers = np.full((len(notes), max(len(note.answers) for note in notes)), -1, np.int32)
    for row, note in zip(answers, notes, strict=True):
        row[: len(note.answers)] = [row_of[text] for text in note.answers]
    return Questions(
        ids=[question.id for question in questions],
        texts=[question.text for question in questions],
        pictures=pictures,
        question_types=[note.question_type for note in notes],
        answer_types=[note.answer_type for note in notes],
        answer_texts=texts,
        tokens=encode(tokenizer, [question.text for question in questions]),
        in_train_file=np.arange(len(questions)) < len(train.questions),
        in_cp_test=np.array([question.id in data.cp_test for question in questions]),
        in_dialog_test=np.array([picture in reported for picture in pictures]),
        consensus=np.array([row_of[note.consensus] for note in notes], np.int32),
        answers=answers,
    )

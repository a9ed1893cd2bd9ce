"""All the VQA questions of a data set, as arrays."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Self

import numpy as np
from tokenizers import Tokenizer

from vda.data.tokenizer import encode
from vda.datasets.dataset import Dataset
from vda.datasets.tables import by_column
from vda.datasets.vqa import by_ten_people
from vda.files import Stored
from vda.metrics.vqa import normalize, plain


@dataclass(frozen=True)
class Questions(Stored):
    """N questions: those of the training split, then those of the test set."""

    ids: list[int]
    texts: list[str]
    pictures: list[str]
    question_types: list[str]
    answer_types: list[str]
    answer_texts: list[str]  # every distinct answer, as the annotators wrote it
    tokens: np.ndarray  # (N, T)
    in_train_file: np.ndarray  # (N,)
    in_cp_test: np.ndarray  # (N,), by the official VQA-CP; all False without it
    consensus: np.ndarray  # (N,), rows of `answer_texts`
    answers: np.ndarray  # (N, annotators), rows of `answer_texts`; −1 where fewer answered
    in_dialog_test: np.ndarray  # (N,), whether its image is in the dialogs' test set
    official: bool = True  # whether VQA's own normalization holds for the answers
    reported: str = "val"  # the data's name for the questions that are not `in_train_file`
    chosen_on: np.ndarray | None = None  # (N,), the validation questions, if the data marks them
    images: list[int | str | None] | None = None  # as a table names them
    categories: dict[str, list[str]] = field(default_factory=dict)  # by a table's column
    names: list[str] | None = None  # their ids in a table
    options: list[list[str]] | None = None  # where some are multiple-choice
    posed: list[str] | None = None  # the questions with their options and hints, if any

    @property
    def meanings(self) -> list[str]:
        """The normalized form of each of `answer_texts`. Answers with one form count as equal."""
        return [*map(normalize if self.official else plain, self.answer_texts)]

    def truth(self, row: int) -> str:
        return self.answer_texts[self.consensus[row]]

    def human_answers(self, row: int) -> list[str]:
        return [self.answer_texts[answer] for answer in self.answers[row] if answer >= 0]

    def with_shuffled_pictures(self, rows: np.ndarray) -> Self:
        """A control: each image that `rows` ask about is replaced by another of those images."""
        other = another_picture(self.pictures[row] for row in rows)
        return replace(self, pictures=[other.get(picture, picture) for picture in self.pictures])


def another_picture(pictures: Iterable[str]) -> dict[str, str]:
    """Map each image to a fixed other image."""
    order = sorted(set(pictures))
    Random(0).shuffle(order)
    return dict(zip(order, order[1:] + order[:1], strict=True))


def tokenize_questions(
    data: Dataset, tokenizer: Tokenizer, reported: Container[str] = ()
) -> Questions:
    """The questions as arrays. `reported` are the images on which dialog models are tested."""
    train, val = data.questions["train"], data.questions["val"]
    questions = train.questions + val.questions
    pictures = data.pictures["questions", "train"] + data.pictures["questions", "val"]
    notes = [question.annotation for question in questions]
    texts = sorted({text for note in notes for text in (note.consensus, *note.answers)})
    row_of = {text: row for row, text in enumerate(texts)}
    answers = np.full((len(notes), max(len(note.answers) for note in notes)), -1, np.int32)
    for row, note in zip(answers, notes, strict=True):
        row[: len(note.answers)] = [row_of[text] for text in note.answers]
    splits, rows = data.splits["questions"], np.arange(len(questions))
    in_tables = not data.layout.train_annotations
    return Questions(
        ids=[question.id for question in questions],
        texts=[question.text for question in questions],
        pictures=pictures,
        question_types=[note.question_type for note in notes],
        answer_types=[note.answer_type for note in notes],
        answer_texts=texts,
        tokens=encode(tokenizer, [question.text for question in questions]),
        in_train_file=rows < len(train.questions),
        in_cp_test=np.array([question.id in data.cp_test for question in questions]),
        in_dialog_test=np.array([picture in reported for picture in pictures]),
        consensus=np.array([row_of[note.consensus] for note in notes], np.int32),
        answers=answers,
        official=not in_tables and by_ten_people(notes),
        reported=splits.name,
        chosen_on=(len(splits.train) <= rows) & (rows < len(train.questions)),
        images=[question.image for question in questions] if in_tables else None,
        categories=by_column([question.row.categories for question in questions]),
        names=[q.row.id for q in questions] if in_tables else None,
        options=[[*q.row.options] for q in questions]
        if any(q.row.options for q in questions)
        else None,
        posed=[q.posed for q in questions] if any(q.row.is_posed for q in questions) else None,
    )

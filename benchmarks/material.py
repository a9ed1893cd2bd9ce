"""What the speed benchmark works on: the real samples, or generated ones like them.

Region features are random either way. Their values change no step's time.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer

from vda.data.candidates import with_candidates
from vda.data.dialogs import Dialogs, tokenize_dialogs
from vda.data.questions import Questions, tokenize_questions
from vda.data.split import Split
from vda.data.tokenizer import build_tokenizer
from vda.datasets.dataset import Dataset
from vda.datasets.dialogs import read_dialogs
from vda.datasets.discovery import discover
from vda.datasets.layout import Layout
from vda.datasets.pictures import list_pictures
from vda.datasets.splits import Splits
from vda.datasets.visdial import Dialog, DialogFile, Round
from vda.datasets.vqa import Annotation, Question, QuestionFile, read_questions
from vda.extractors.store import write_shard

WORDS, ANSWERS, REGIONS, FEATURES = 12_000, 3129, 36, 2048
VALIDATION_DIALOGS, PICTURES, PHOTOS = 2064, 4096, 48


class Scale(NamedTuple):
    """Of what is generated."""

    dialogs: int = VALIDATION_DIALOGS
    questions: int = 600
    words: int = WORDS
    answers: int = ANSWERS
    candidates: int = 40_000
    pictures: int = PICTURES
    features: int = FEATURES


FULL = Scale()


@dataclass(frozen=True)
class Material:
    train: Dialogs
    val: Dialogs
    questions: Questions  # with all the questions of each image
    split: Split
    store: Path
    photos: list[Path]
    tokenizer: Tokenizer


def prepare_material(data: Path | None, folder: Path, scale: Scale = FULL) -> Material:
    train, val, asked, photos = _real(data) if data else _generated(folder, scale)
    said = [text for dialog in val.dialogs for turn in dialog.rounds for text in turn[:2]]
    said += train.answers + val.answers + [question.text for question in asked.questions] * 2
    tokenizer = build_tokenizer(said, min_count=2, max_tokens=20)
    train_arrays, val_arrays = (
        tokenize_dialogs(file, [str(n) for n in range(len(file.dialogs))], tokenizer, {}, {})
        for file in (train, val)
    )
    _, picture = np.unique([question.image for question in asked.questions], return_inverse=True)
    both = Dataset(
        Layout(),
        splits={"questions": Splits(asked.questions, [], [])},
        questions={"train": asked, "val": asked._replace(questions=[])},
        pictures={("questions", "train"): [*map(str, picture)], ("questions", "val"): []},
    )
    questions, rows = tokenize_questions(both, tokenizer), np.arange(len(picture))
    split = Split(rows, rows, rows, rows, [""] * scale.answers, questions.answers % scale.answers)

    keys, store = [str(n) for n in range(scale.pictures)], folder / "regions.h5"
    few = [(torch.rand(REGIONS, scale.features).half(), torch.rand(REGIONS, 4)) for _ in range(32)]
    found = (few[n % len(few)] for n in range(scale.pictures))
    write_shard(store, keys, found, most=REGIONS, width=scale.features, extractor="random")
    return Material(train_arrays, val_arrays, questions, split, store, photos, tokenizer)


def with_a_picture_each(material: Material) -> Material:
    """The questions again and again, as a shuffled batch of the full data has them."""
    questions, rows = material.questions, np.arange(PICTURES)
    source = rows % len(questions.ids)
    each = replace(
        questions,
        pictures=[*map(str, rows)],
        tokens=questions.tokens[source],
        texts=[questions.texts[n] for n in source],
        answers=questions.answers[source],
        question_types=[questions.question_types[n] for n in source],
    )
    split = replace(material.split, train=rows, votes=material.split.votes[source])
    return replace(material, questions=each, split=split)


def _real(data: Path) -> tuple[DialogFile, DialogFile, QuestionFile, list[Path]]:
    """Training has the official dialogs and their candidates. Evaluation needs more of them."""
    text, photos = data / "text-only", data / "coco-mini"
    files = discover(text)
    many = read_dialogs(text / files.train_dialogs)
    return (
        read_dialogs(text / files.val_dialogs),
        with_candidates(many._replace(dialogs=many.dialogs[:VALIDATION_DIALOGS]), many, seed=0),
        read_questions(text / files.val_questions, text / files.val_annotations),
        [photos / key for key in list_pictures(photos, ["images"])[:PHOTOS]],
    )


def _generated(
    folder: Path, scale: Scale
) -> tuple[DialogFile, DialogFile, QuestionFile, list[Path]]:
    """Zipf's law for words and for answers. A round's options hold the 30 commonest answers."""
    random = np.random.default_rng(0)

    def zipf(size: int, count: int, power: float = 1) -> np.ndarray:
        return (size ** (random.random(count) ** power)).astype(int) - 1

    def sentence(mean: float) -> str:
        words = [*zipf(300, 1, 2), *zipf(scale.words // 2, random.poisson(mean - 1), 1.3)]
        return " ".join(f"w{word}" for word in words)

    said = (sentence(1.5 if n < 100 else 5) for n in range(scale.candidates))
    answers = list(dict.fromkeys(said))

    def turn() -> Round:
        drawn = [*range(30), *zipf(len(answers), 40), *random.choice(len(answers), 100, False)]
        options = np.array(list(dict.fromkeys(drawn))[:100], np.int32)
        true = int(zipf(100, 1)[0])
        return Round(sentence(5.5), answers[options[true]], options, true)

    def question(n: int) -> Question:
        """Its first word is its answer, so there is something to learn."""
        first = (text := sentence(6.2)).split()[0]
        return Question(n, int(n / 5.4), text, Annotation(first[:2], "other", first, (first,) * 10))

    dialogs = [Dialog(n, sentence(10.5), [turn() for _ in range(10)]) for n in range(scale.dialogs)]
    val = DialogFile(folder, "", answers, dialogs)
    questions = [question(n) for n in range(scale.questions)]
    photos = [folder / f"{n}.jpg" for n in range(PHOTOS)]
    for path in photos:
        coarse = Image.fromarray(random.integers(256, size=(60, 80, 3), dtype=np.uint8))
        coarse.resize((640, 480)).save(path)
    return val._replace(dialogs=dialogs[:97]), val, QuestionFile(folder, "", questions), photos

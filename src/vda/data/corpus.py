"""A data set's questions and dialogs, as the tokenizer and the arrays of a corpus folder."""

from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save
from tokenizers import Tokenizer

from vda.data.candidates import with_candidates
from vda.data.dialogs import Dialogs, tokenize_dialogs
from vda.data.questions import Questions, tokenize_questions
from vda.datasets.dataset import Dataset
from vda.datasets.glove import read_word_vectors
from vda.files import write_bytes
from vda.progress import say


def training_texts(data: Dataset) -> Iterator[str]:
    if data.questions:
        yield from (question.text for question in data.questions["train"].questions)
    if data.dialogs:
        for dialog in data.dialogs["train"].dialogs:
            yield dialog.caption
            for turn in dialog.rounds:
                yield from (turn.question, turn.answer)


def save_word_vectors(source: Path, tokenizer: Tokenizer, width: int, folder: Path) -> None:
    vocabulary = tokenizer.get_vocab()
    found = read_word_vectors(source, vocabulary, width)
    say(f"{source.name} has {len(found):,} of the {len(vocabulary):,} words")
    rows, vectors = np.array([vocabulary[word] for word in found]), np.stack([*found.values()])
    write_bytes(folder / "word_vectors.safetensors", save({"rows": rows, "vectors": vectors}))


def save_questions(
    data: Dataset, tokenizer: Tokenizer, reported: Container[str], folder: Path
) -> None:
    _save_corpus(tokenize_questions(data, tokenizer, reported), folder / "questions")


def save_dialogs(data: Dataset, tokenizer: Tokenizer, seed: int, folder: Path) -> None:
    train, splits = data.dialogs["train"], data.splits["dialogs"]
    for side, file in data.dialogs.items():
        complete = with_candidates(file, train, seed)
        pictures, relevance = data.pictures["dialogs", side], data.relevance.get(side, {})
        references = data.references.get(side, {})
        if side == "train" and "val" not in data.references:  # control-gate needs labels on both
            references = {}
        dialogs = tokenize_dialogs(complete, pictures, tokenizer, relevance, references)
        dialogs = replace(dialogs, candidates="given" if complete is file else "built")
        if side == "train":
            dialogs = replace(
                dialogs, side=side, chosen_on=np.arange(len(pictures)) >= len(splits.train)
            )
        else:
            dialogs = replace(dialogs, side=splits.name)
        _save_corpus(dialogs, folder / f"{side}_dialogs")


def _save_corpus(corpus: Questions | Dialogs, stem: Path) -> None:
    corpus.save(stem)
    if full := np.count_nonzero(corpus.tokens[:, -1]):
        say(f"{stem.name}: {full:,} sentences reach text.max_tokens, and are cut off there")

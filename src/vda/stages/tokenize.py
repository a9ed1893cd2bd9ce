"""`vda tokenize`: check the questions and dialogs, and turn them into arrays."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from vda.corpus.candidates import with_candidates
from vda.corpus.dialogs import Dialogs, tokenize_dialogs
from vda.corpus.questions import Questions, tokenize_questions
from vda.corpus.tokenizer import build_tokenizer, save_tokenizer
from vda.files import load_json, write_bytes
from vda.formats.copies import same_as
from vda.formats.dataset import Dataset, read_dataset
from vda.formats.glove import read_word_vectors
from vda.progress import say
from vda.stages.plan import PICTURES
from vda.stages.runner import Work


def run(work: Work) -> None:
    source, text = work.settings.data, work.settings.text
    data = read_dataset(Path(source.root), source.files, load_json(PICTURES / "keys.json"))
    data.require_sound()

    tokenizer = build_tokenizer(_training_texts(data), text.min_word_count, text.max_tokens)
    save_tokenizer(tokenizer, work.out / "tokenizer.json")
    if source.files.word_vectors:
        path, vocabulary = Path(source.root, source.files.word_vectors), tokenizer.get_vocab()
        found = read_word_vectors(path, vocabulary, work.settings.model.embedding)
        say(f"{path.name} has {len(found):,} of the {len(vocabulary):,} words")
        rows, vectors = np.array([vocabulary[word] for word in found]), np.stack([*found.values()])
        write_bytes(work.out / "word_vectors.safetensors", save({"rows": rows, "vectors": vectors}))
    if data.questions:
        reported = set(data.pictures.get(("dialogs", "val"), ()))
        if source.images and not work.plan.imported_stores:
            asked = {*data.pictures["questions", "train"], *data.pictures["questions", "val"]}
            reported = same_as(Path(source.root), reported, asked)
        _keep(tokenize_questions(data, tokenizer, reported), work.out / "questions")
    if data.dialogs:
        train, val = data.dialogs["train"], data.dialogs["val"]
        for side, sources, references in (
            ("train", [train], {}),
            ("val", [train, val], data.references),
        ):
            file, relevance = data.dialogs[side], data.relevance.get(side, {})
            complete = with_candidates(file, sources, text.seed)
            pictures = data.pictures["dialogs", side]
            dialogs = tokenize_dialogs(complete, pictures, tokenizer, relevance, references)
            _keep(dialogs, work.out / f"{side}_dialogs")


def _keep(corpus: Questions | Dialogs, stem: Path) -> None:
    corpus.save(stem)
    if full := np.count_nonzero(corpus.tokens[:, -1]):
        say(f"{stem.name}: {full:,} sentences reach text.max_tokens, and end there")


def _training_texts(data: Dataset) -> Iterator[str]:
    if data.questions:
        yield from (question.text for question in data.questions["train"].questions)
    if data.dialogs:
        for dialog in data.dialogs["train"].dialogs:
            yield dialog.caption
            for turn in dialog.rounds:
                yield from (turn.question, turn.answer)

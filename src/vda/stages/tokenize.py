"""`vda tokenize`: check the questions and dialogs, and turn them into arrays."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from vda.corpus.candidates import with_candidates
from vda.corpus.dialogs import tokenize_dialogs
from vda.corpus.questions import tokenize_questions
from vda.corpus.tokenizer import build_tokenizer
from vda.files import load_json
from vda.formats.dataset import Dataset, read_dataset
from vda.formats.glove import read_word_vectors
from vda.progress import say
from vda.stages.plan import PICTURES
from vda.stages.runner import Work


def run(work: Work) -> None:
    source, text = work.settings.data, work.settings.text
    keys = load_json(PICTURES / "keys.json") if source.images else None
    data = read_dataset(Path(source.root), source.files, keys)
    data.require_sound()

    tokenizer = build_tokenizer(_training_texts(data), text.min_word_count, text.max_tokens)
    tokenizer.save(str(work.out / "tokenizer.json"))
    if source.files.word_vectors:
        path, vocabulary = Path(source.root, source.files.word_vectors), tokenizer.get_vocab()
        found = read_word_vectors(path, vocabulary, work.settings.model.embedding)
        say(f"{path.name} has {len(found):,} of the {len(vocabulary):,} words")
        rows, vectors = np.array([vocabulary[word] for word in found]), np.stack([*found.values()])
        save_file({"rows": rows, "vectors": vectors}, work.out / "word_vectors.safetensors")
    if data.questions:
        tokenize_questions(data.questions, data.pictures, tokenizer).save(work.out / "questions")
    if data.dialogs:
        train, val = data.dialogs["train"], data.dialogs["val"]
        for side, sources, references in (
            ("train", [train], {}),
            ("val", [train, val], data.references),
        ):
            file, relevance = data.dialogs[side], data.relevance.get(side, {})
            complete, pictures = with_candidates(file, sources, text.seed), data.pictures[file.path]
            tokenize_dialogs(complete, pictures, tokenizer, relevance, references).save(
                work.out / f"{side}_dialogs"
            )


def _training_texts(data: Dataset) -> Iterator[str]:
    if data.questions:
        yield from (question.text for question in data.questions["train"].questions)
    if data.dialogs:
        for dialog in data.dialogs["train"].dialogs:
            yield dialog.caption
            for turn in dialog.rounds:
                yield from (turn.question, turn.answer)

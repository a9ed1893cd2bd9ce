"""`vda tokenize`: check the questions and dialogs, and turn them into arrays."""

from collections.abc import Iterator
from pathlib import Path

from vda.corpus.candidates import with_candidates
from vda.corpus.dialogs import tokenize_dialogs
from vda.corpus.questions import tokenize_questions
from vda.corpus.tokenizer import build_tokenizer
from vda.files import load_json
from vda.formats.dataset import Dataset, read_dataset
from vda.stages.plan import PICTURES
from vda.stages.runner import Work


def run(work: Work) -> None:
    source, text = work.settings.data, work.settings.text
    keys = load_json(PICTURES / "keys.json") if source.images else None
    data = read_dataset(Path(source.root), source.files, keys)
    data.require_sound()

    tokenizer = build_tokenizer(_training_texts(data), text.min_word_count, text.max_tokens)
    tokenizer.save(str(work.out / "tokenizer.json"))
    if data.questions:
        tokenize_questions(data.questions, data.pictures, tokenizer).save(work.out / "questions")
    if data.dialogs:
        train, val = data.dialogs["train"], data.dialogs["val"]
        for name, file, sources, relevance, references in (
            ("train_dialogs", train, [train], {}, {}),
            ("val_dialogs", val, [train, val], data.relevance, data.references),
        ):
            complete, pictures = with_candidates(file, sources, text.seed), data.pictures[file.path]
            tokenize_dialogs(complete, pictures, tokenizer, relevance, references).save(
                work.out / name
            )


def _training_texts(data: Dataset) -> Iterator[str]:
    if data.questions:
        yield from (question.text for question in data.questions["train"].questions)
    if data.dialogs:
        for dialog in data.dialogs["train"].dialogs:
            yield dialog.caption
            for turn in dialog.rounds:
                yield from (turn.question, turn.answer)

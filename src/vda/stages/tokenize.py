"""Check the questions and dialogs, and turn them into arrays."""

from pathlib import Path

from vda.data.corpus import save_dialogs, save_questions, save_word_vectors, training_texts
from vda.data.tokenizer import build_tokenizer, save_tokenizer
from vda.datasets.copies import originals
from vda.datasets.dataset import read_dataset
from vda.datasets.extra_files import report_instead
from vda.datasets.layout import Layout
from vda.datasets.roles import Options
from vda.files import load_json
from vda.progress import say
from vda.settings.schema import Companions, Text


def run(
    out: Path,
    root: Path,
    pictures: Path,
    files: Layout,
    options: Options,
    text: Text,
    vector_width: int | None,
    named: Companions,
) -> None:
    keys = load_json(pictures / "keys.json")
    data = read_dataset(root, files, keys, options)
    data.require_sound()
    if named.dialogs:
        say(report_instead(data, Path(named.dialogs), keys))
    for warning in data.warnings:
        say(f"warning: {warning}")
    tokenizer = build_tokenizer(training_texts(data), text.min_word_count, text.max_tokens)
    save_tokenizer(tokenizer, out / "tokenizer.json")
    if files.word_vectors and vector_width:
        save_word_vectors(root / files.word_vectors, tokenizer, vector_width, out)
    if data.questions:
        reported = {
            p for side in ("val", "beside") for p in data.pictures.get(("dialogs", side), ())
        }
        asked = {*data.pictures["questions", "train"], *data.pictures["questions", "val"]}
        same = originals(root, asked | reported) if named.dialogs else data.originals
        shown = {same[picture] for picture in reported}
        save_questions(data, tokenizer, {p for p in asked if same[p] in shown}, out)
    if data.dialogs:
        save_dialogs(data, tokenizer, text.seed, out)

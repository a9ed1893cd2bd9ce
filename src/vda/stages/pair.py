"""Turn captions or parallel text into arrays."""

from itertools import compress
from pathlib import Path

from vda.data.examples import Example, captions, translations
from vda.data.holdout import hold_out
from vda.data.pairs import build_subwords, tokenize_pairs
from vda.data.tokenizer import save_tokenizer
from vda.datasets.dataset import read_dataset
from vda.datasets.layout import Layout
from vda.datasets.roles import Options
from vda.files import load_json
from vda.settings.schema import Pairs


def run(
    out: Path, root: Path, pictures: Path, task: str, files: Layout, options: Options, pairs: Pairs
) -> None:
    data = read_dataset(root, files, load_json(pictures / "keys.json"), options)
    data.require_sound()
    translating = task == "translation"
    splits = translations(data) if translating else captions(data)
    if "held_out" not in splits:
        held = hold_out([e.source for e in splits["train"]], pairs.held_out)
        splits["held_out"] = list(compress(splits["train"], held))
        splits["train"] = list(compress(splits["train"], ~held))
    train = splits["train"] = [
        Example(e.source, [r]) for e in splits["train"] for r in e.references
    ]

    sizes = pairs.vocabulary, pairs.max_tokens
    target = build_subwords((e.references[0] for e in train), *sizes)
    save_tokenizer(target, out / "tokenizer.json")
    reader = build_subwords((e.source for e in train), *sizes) if translating else None
    if reader:
        save_tokenizer(reader, out / "source_tokenizer.json")
    for split, examples in splits.items():
        tokenize_pairs(examples, reader, target).save(out / split)

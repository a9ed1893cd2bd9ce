"""Corrupt the history of the validation dialogs."""

from functools import partial
from pathlib import Path

from tokenizers import Tokenizer

from vda.data.dialogs import Dialogs
from vda.data.noise import corrupt_history, swap_turns
from vda.settings.schema import Noise


def run(out: Path, corpus: Path, kind: str, noise: Noise) -> None:
    clean = Dialogs.load(corpus / "val_dialogs")
    tokenizer = Tokenizer.from_file(str(corpus / "tokenizer.json"))
    in_words = partial(corrupt_history, tokenizer=tokenizer, max_words=noise.max_words)
    corrupt = in_words if kind == "words" else swap_turns
    versions = {"val_dialogs": range(1, noise.max_rounds + 1)}
    versions |= {f"amount{n}": range(n, n + 1) for n in noise.amounts}
    for name, rounds in versions.items():
        corrupt(clean, seed=noise.seed, rounds=rounds).save(out / name)

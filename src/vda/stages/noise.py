"""Corrupt the history of the validation dialogs."""

from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from vda.data.dialogs import REPORTED, Dialogs, reported_sets
from vda.data.holdout import hold_out
from vda.data.noise import corrupt_history, garble_history, swap_turns
from vda.settings.schema import Noise


def run(out: Path, corpus: Path, kind: str, noise: Noise, held_out: float | None) -> None:
    """`held_out` is None if no claim needs the noise levels."""
    sets, tokenizer = reported_sets(corpus), Tokenizer.from_file(str(corpus / "tokenizer.json"))
    in_words = partial(corrupt_history, tokenizer=tokenizer, max_words=noise.max_words)
    corrupt = in_words if kind == "words" else swap_turns
    for name, clean in sets.items():
        corrupt(clean, seed=noise.seed, rounds=range(1, noise.max_rounds + 1)).save(out / name)
    for n in noise.amounts:
        corrupt(sets[REPORTED], seed=noise.seed, rounds=range(n, n + 1)).save(out / f"amount{n}")
    if kind == "words" and held_out:
        train = Dialogs.load(corpus / "train_dialogs")
        held = train.only(np.flatnonzero(hold_out(train.pictures, held_out, given=train.chosen_on)))
        held.save(out / "held_out")
        for level in noise.levels:
            for name, clean in ("level", sets[REPORTED]), ("held_out", held):
                garble_history(clean, tokenizer, noise.seed, level).save(out / f"{name}{level}")

"""`vda noise`: the validation dialogs with a corrupted history, and with set amounts of noise."""

from functools import partial

from tokenizers import Tokenizer

from vda.corpus.dialogs import Dialogs
from vda.corpus.noise import corrupt_history, swap_turns
from vda.stages.plan import CORPUS
from vda.stages.runner import Work


def run(work: Work) -> None:
    clean, noise = Dialogs.load(CORPUS / "val_dialogs"), work.settings.noise
    tokenizer = Tokenizer.from_file(str(CORPUS / "tokenizer.json"))
    corrupt = (
        partial(corrupt_history, tokenizer=tokenizer, max_words=noise.max_words)
        if work.job.folder.name == "words"
        else swap_turns
    )
    versions = {"val_dialogs": range(1, noise.max_rounds + 1)}
    versions |= {f"amount{n}": range(n, n + 1) for n in noise.amounts}
    for name, rounds in versions.items():
        corrupt(clean, seed=noise.seed, rounds=rounds).save(work.out / name)

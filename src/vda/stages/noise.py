"""`vda noise`: the validation dialogs with a corrupted history."""

from tokenizers import Tokenizer

from vda.corpus.dialogs import Dialogs
from vda.corpus.noise import corrupt_history
from vda.stages.plan import CORPUS
from vda.stages.runner import Work


def run(work: Work) -> None:
    clean = Dialogs.load(CORPUS / "val_dialogs")
    tokenizer = Tokenizer.from_file(str(CORPUS / "tokenizer.json"))
    noisy = corrupt_history(clean, tokenizer, **work.settings.noise.model_dump())
    noisy.save(work.out / "val_dialogs")

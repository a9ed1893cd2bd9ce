"""What the training and the evaluation of a captioner or a translator both read."""

import numpy as np
from tokenizers import Tokenizer

from vda.corpus.pairs import PairBatches, Pairs
from vda.stages.inputs import open_regions
from vda.stages.plan import PAIRS
from vda.stages.runner import Work

SOURCES_AT_ONCE = 64


def open_pairs(work: Work, side: str, size: int = SOURCES_AT_ONCE) -> PairBatches:
    pairs = Pairs.load(PAIRS / work.run.task / side)
    store = open_regions(work) if work.run.task == "captions" else None
    return PairBatches(np.arange(len(pairs.sources)), size, pairs, store)


def open_tokenizers(work: Work) -> tuple[Tokenizer, Tokenizer | None]:
    """That of the sentences to write, and that of the sources if they are sentences."""
    target, source = (PAIRS / work.run.task / f"{n}tokenizer.json" for n in ("", "source_"))
    reader = Tokenizer.from_file(str(source)) if work.run.task == "translation" else None
    return Tokenizer.from_file(str(target)), reader

"""BLEU, by sacrebleu's defaults: cased, with its 13a tokenizer."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from sacrebleu.metrics import BLEU

from vda.metrics.intervals import Sample

BLOCKS = 10


def bleu(written: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """Corpus BLEU in percent. Sentences may have different numbers of references."""
    return BLEU(force=True).corpus_score(written, list(zip_longest(*references))).score


def bleu_sample(written: Sequence[str], references: Sequence[Sequence[str]]) -> Sample:
    """A BLEU value for each sentence: the jackknife pseudo-value of its block.

    BLEU is not a mean over sentences, so a sentence has no score of its own.
    """
    whole, blocks = bleu(written, references), np.arange(len(written)) % BLOCKS
    if (count := min(BLOCKS, len(written))) < 2:
        return Sample(np.full(len(written), whole), blocks)
    others = (np.flatnonzero(blocks != block).tolist() for block in range(count))
    left_out = np.array([bleu([written[n] for n in r], [references[n] for n in r]) for r in others])
    values = (1 - count) * left_out[blocks]
    return Sample(values - values.mean() + whole, blocks)

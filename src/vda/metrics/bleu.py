"""BLEU, by sacrebleu's defaults: cased, with its 13a tokenizer."""

from collections.abc import Sequence
from itertools import zip_longest

from sacrebleu.metrics import BLEU


def bleu(written: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """In percent. Each sentence has its own number of references."""
    return BLEU(force=True).corpus_score(written, list(zip_longest(*references))).score

"""Target sentences, each paired with its source: another sentence, or an image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from vda.data.batches import Batches, SentenceTable
from vda.data.examples import Example
from vda.data.tokenizer import SPECIAL, encode
from vda.extractors.store import RegionSource
from vda.files import Stored
from vda.nn.batches import PairBatch

SORTED_AT_ONCE = 50  # batches, so that a batch holds sentences of similar length
SOURCES_AT_ONCE = 64  # in evaluation


@dataclass(frozen=True)
class Pairs(Stored):
    sources: list[str]
    references: list[list[str]]
    source_tokens: np.ndarray  # (N, S); S is 0 for images
    target_tokens: np.ndarray  # (N, T)


def build_subwords(texts: Iterable[str], size: int, max_tokens: int) -> Tokenizer:
    """Byte-pair encoding that keeps case and spacing, so that decoding gives plain text."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(), pre_tokenizers.Punctuation()]
    )
    tokenizer.decoder = decoders.Metaspace()
    trainer = trainers.BpeTrainer(
        vocab_size=size, min_frequency=2, special_tokens=list(SPECIAL), show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def tokenize_pairs(
    examples: Sequence[Example], source: Tokenizer | None, target: Tokenizer
) -> Pairs:
    sources, references = [e.source for e in examples], [e.references for e in examples]
    source_tokens = encode(source, sources) if source else np.zeros((len(sources), 0), np.int32)
    return Pairs(sources, references, source_tokens, encode(target, [r[0] for r in references]))


@dataclass
class PairBatches(Batches[PairBatch]):
    pairs: Pairs
    store: RegionSource | None  # None where the sources are sentences

    @classmethod
    def load(cls, stem: Path, store: RegionSource | None, size: int = SOURCES_AT_ONCE) -> Self:
        pairs = Pairs.load(stem)
        return cls(np.arange(len(pairs.sources)), size, pairs, store)

    def __post_init__(self) -> None:
        self.sources = SentenceTable(self.pairs.source_tokens)
        self.targets = SentenceTable(self.pairs.target_tokens)
        if self.store:
            self.picture = self.store.rows(self.pairs.sources)

    def epoch(self, random: np.random.Generator) -> list[np.ndarray]:
        rows = random.permutation(self.rows)
        lengths = np.count_nonzero(self.pairs.target_tokens[rows], axis=-1)
        pool = np.arange(len(rows)) // (SORTED_AT_ONCE * self.size)
        chunks = self._chunks(rows[np.lexsort((lengths, pool))])
        return [chunks[n] for n in random.permutation(len(chunks))]

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return np.count_nonzero(self.pairs.target_tokens[rows], axis=-1) + 1  # with the end token

    def batch(self, rows: np.ndarray, random: np.random.Generator | None) -> PairBatch:
        source = self.store.read(self.picture[rows]) if self.store else self.sources[rows]
        return PairBatch(source, self.targets[rows])


def load_tokenizers(folder: Path) -> tuple[Tokenizer, Tokenizer | None]:
    """The target tokenizer, and the source tokenizer if the sources are sentences."""
    target, source = folder / "tokenizer.json", folder / "source_tokenizer.json"
    reader = Tokenizer.from_file(str(source)) if source.exists() else None
    return Tokenizer.from_file(str(target)), reader

"""The word tokenizer that both stages of training share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from vda.datasets.words import WORD
from vda.files import write_bytes

PAD, UNKNOWN = 0, 1
SPECIAL = {"<pad>": PAD, "<unk>": UNKNOWN}
CHUNK = 10_000


def build_tokenizer(texts: Iterable[str], min_count: int, max_tokens: int) -> Tokenizer:
    """A tokenizer of lower-cased words and punctuation.

    "?" is dropped, because VQA's questions have one and VisDial's do not.
    """
    tokenizer = Tokenizer(models.WordLevel(SPECIAL, "<unk>"))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Replace("’", "'")]
    )
    pattern = Regex(rf"{WORD}|[^\w\s?]")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(pattern, "removed", invert=True)
    normalize, split = tokenizer.normalizer.normalize_str, tokenizer.pre_tokenizer.pre_tokenize_str
    counts: Counter[str] = Counter()
    for text, times in Counter(texts).items():
        for word, _ in split(normalize(text)):
            counts[word] += times
    words = sorted(word for word, count in counts.items() if count >= min_count)
    vocabulary = SPECIAL | {word: number for number, word in enumerate(words, len(SPECIAL))}
    tokenizer.model = models.WordLevel(vocabulary, "<unk>")
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def save_tokenizer(tokenizer: Tokenizer, path: Path) -> None:
    write_bytes(path, tokenizer.to_str().encode())


def encode(tokenizer: Tokenizer, texts: Sequence[str]) -> np.ndarray:
    """Token ids, (len(texts), max_tokens), padded at the end. An empty text is one unknown word."""
    assert tokenizer.truncation, "build_tokenizer sets the longest sentence"
    tokens = np.full((len(texts), tokenizer.truncation["max_length"]), PAD, np.int32)
    remaining = iter(texts)
    for start in range(0, len(texts), CHUNK):
        for row, encoding in enumerate(
            tokenizer.encode_batch(list(islice(remaining, CHUNK))), start
        ):
            ids = [word or UNKNOWN for word in encoding.ids or [PAD]]  # a text may spell "<pad>"
            tokens[row, : len(ids)] = ids
    return tokens
